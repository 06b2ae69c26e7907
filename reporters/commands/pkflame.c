#include "format/command/command.h"
#include "reporters/view/page/flame.h"

enum format {
    FORMAT_BY_NAME = -1,
    FORMAT_HTML,
    FORMAT_SVG,
};

struct settings {
    struct pk_input_options input;
    struct pk_selection selection;
    struct pk_destination destination;
    struct pk_flame_options flame;
    const char *base_path;
    int format; /* enum format */
};

static struct pk_error *parse_format(const char *text, void *field)
{
    return pk_parse_choice(text, (const char *const[]){"html", "svg", NULL}, field);
}

static const struct pk_option own_options[] = {
    {"format", 0, "html|svg", "a page (the default), or a still picture (-o NAME.svg)",
     parse_format, offsetof(struct settings, format)},
    {"diff", 0, "BASE", "colour by the change since the recording BASE", pk_parse_text,
     offsetof(struct settings, base_path)},
    {"inverted", 0, NULL, "start from the functions that were running", pk_parse_flag,
     offsetof(struct settings, flame.inverted)},
    {"title", 0, "TEXT", "the heading; by default, the recorded program", pk_parse_text,
     offsetof(struct settings, flame.title)},
    {"no-inline", 0, NULL, "count inlined functions as part of their callers", pk_parse_flag,
     offsetof(struct settings, flame.no_inline)},
    {"blocks", 0, NULL, "list hot blocks even for over 100,000 samples", pk_parse_flag,
     offsetof(struct settings, flame.blocks)},
    {"source", 0, NULL, "put the source text of the sampled lines in the page", pk_parse_flag,
     offsetof(struct settings, flame.source)},
    {"source-dir", 0, "DIR", "with --source, look for source files in DIR first", pk_parse_text,
     offsetof(struct settings, flame.source_dir)},
    {"newer-source", 0, NULL, "with --source, take files that changed after the recording too",
     pk_parse_flag, offsetof(struct settings, flame.newer_source)},
    {0},
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Draws a flame graph, as one HTML page that needs no network or as SVG.",
    .examples = "  pkrec -- ./cmd | pkflame > flame.html\n"
                "  pkflame --diff base.pkd run.pkd -o change.html\n"
                "  pkflame --time +1,+2 --inverted run.pkd -o flame.svg\n",
};

static enum format choose_format(const struct settings *settings)
{
    if (settings->format != FORMAT_BY_NAME)
        return settings->format;
    const char *suffix =
        settings->destination.path ? strrchr(settings->destination.path, '.') : NULL;
    return suffix && strcmp(suffix, ".svg") == 0 ? FORMAT_SVG : FORMAT_HTML;
}

static void release_inputs(pk_input_options_vec *inputs)
{
    pk_vec_each(input, inputs)
        pk_input_unpin(input);
    pk_vec_free(inputs);
}

/* The baseline comes first among the inputs, and in --time, as in pkdiff. */
static struct pk_error *read_sides(const struct settings *settings, pk_input_options_vec *inputs,
                                   struct pk_flame *flame)
{
    if (settings->base_path) {
        pk_vec_push(inputs, settings->input);
        inputs->items[0].path = settings->base_path;
    }
    pk_vec_push(inputs, settings->input);
    for (size_t i = inputs->count; i-- > 0;) {
        /* The verdicts come from further readings. */
        if (settings->base_path)
            PK_TRY(pk_input_pin(&inputs->items[i]));
        struct pk_scan_options options = {.input = inputs->items[i],
                                          .selection = &settings->selection,
                                          .input_index = i,
                                          .input_count = settings->base_path ? inputs->count : 0,
                                          .weight = settings->flame.weight};
        PK_TRY(pk_flame_read(flame, &options));
    }
    return NULL;
}

static struct pk_error *draw(const struct settings *settings)
{
    enum format format = choose_format(settings);
    PK_CLEANUP(pk_flame_deinit) struct pk_flame flame = {.options = settings->flame};
    flame.options.is_page = format == FORMAT_HTML;
    flame.options.selection = &settings->selection;
    flame.options.symfs = settings->input.naming.symfs;
    PK_CLEANUP(release_inputs) pk_input_options_vec inputs = {0};
    PK_TRY(read_sides(settings, &inputs, &flame));
    PK_TRY(pk_flame_prepare(&flame));
    if (settings->base_path)
        PK_TRY(pk_flame_judge(&flame, &inputs));

    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = settings->destination.fd};
    (format == FORMAT_HTML ? pk_flame_write_page : pk_flame_write_svg)(&flame, &out);
    PK_TRY(pk_output_flush(&out));
    if (format == FORMAT_SVG && flame.events.count > 1)
        pk_note("drew %s; --event picks another", flame.events.items[0].event->name);
    struct pk_error *damage = NULL;
    for (size_t side = 0; side < flame.side_count; side++)
        damage = pk_error_worst(damage, pk_scan_finish(flame.sides[side].scan));
    return damage;
}

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    const struct pk_flame_options *flame = &settings->flame;
    if (!flame->source && (flame->source_dir || flame->newer_source))
        return pk_fail_usage("only --source puts source text in the page; add it");
    if (flame->source && choose_format(settings) == FORMAT_SVG)
        return pk_fail_usage("a still picture has no source text; leave out --source");
    PK_TRY(pk_input_take_operand(&settings->input, operands));
    PK_TRY(pk_destination_open(&settings->destination, PK_CONTENT_TEXT));
    if (isatty(settings->destination.fd))
        return pk_fail_usage("the output is a picture and this is a terminal; add `-o flame.%s`",
                             choose_format(settings) == FORMAT_SVG ? "svg" : "html");
    return draw(settings);
}

int main(int argc, char **argv)
{
    struct settings settings = {.format = FORMAT_BY_NAME};
    const struct pk_option_group groups[] = {
        {"Picture", own_options, &settings},
        {NULL, pk_weight_option_table, &settings.flame.weight},
        {"Input", pk_input_option_table, &settings.input},
        {"Output", pk_destination_options, &settings.destination},
        {"Selection", pk_selection_option_table, &settings.selection},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_selection_deinit(&settings.selection);
    return pk_command_status(pk_destination_close(&settings.destination, error));
}
