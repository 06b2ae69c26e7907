#include "reporters/view/table/print.h"

#include "reporters/view/table/formats.h"
#include "reporters/view/table/header.h"

static struct pk_error *parse_format(const char *text, void *field)
{
    static const char *const names[] = {"text", "csv", "json", "markdown", NULL};
    int index;
    PK_TRY(pk_parse_choice(text, names, &index));
    *(enum pk_table_format *)field = (enum pk_table_format)index;
    return NULL;
}

struct pk_error *pk_parse_percentage(const char *text, void *field)
{
    static const char *const names[] = {"relative", "absolute", NULL};
    int index;
    PK_TRY(pk_parse_choice(text, names, &index));
    *(bool *)field = index;
    return NULL;
}

#define FIELD(member) offsetof(struct pk_table_options, member)

const struct pk_option pk_table_option_table[] = {
    {"format", 0, "FORMAT", "text, csv, json or markdown", parse_format, FIELD(format)},
    {"sort", 's', "FIELDS", "order the rows by these fields", pk_parse_text, FIELD(sort)},
    {"percent-limit", 0, "PCT", "leave out rows below this share", pk_parse_percent,
     FIELD(percent_limit)},
    {"raw", 0, NULL, "in CSV, put no ' before text that looks like a formula", pk_parse_flag,
     FIELD(raw)},
    {"full-names", 0, NULL, "do not shorten long C++ and Rust names", pk_parse_flag,
     FIELD(full_names)},
    {0},
};

const struct pk_option pk_browser_option_table[] = {
    {"stdio", 0, NULL, "print text, even on a terminal", pk_parse_flag, FIELD(stdio)},
    {"tui", 0, NULL, "open the browser, even when the output is no terminal", pk_parse_flag,
     FIELD(tui)},
    {0},
};

/* The option that rules out the browser, or NULL. */
static const char *printing_option(const struct pk_table_options *options,
                                   const struct pk_destination *destination)
{
    if (destination->path && strcmp(destination->path, "-") != 0)
        return "-o";
    return options->stdio ? "--stdio" : options->format != PK_FORMAT_TEXT ? "--format" : NULL;
}

struct pk_error *pk_table_check_options(const struct pk_table_options *options,
                                        const struct pk_destination *destination)
{
    const char *other = options->tui ? printing_option(options, destination) : NULL;
    return other ? pk_fail_usage("--tui opens the browser, but %s prints; give only one", other)
                 : NULL;
}

bool pk_table_wants_browser(const struct pk_table_options *options,
                            const struct pk_destination *destination)
{
    if (options->tui)
        return true;
    const char *terminal = getenv("TERM");
    return !printing_option(options, destination) && isatty(STDOUT_FILENO) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

/* CSV has no place for them, and they may change what the figures mean. */
static void say_caveats(const struct pk_table *table)
{
    pk_vec_each(input, &table->inputs) {
        PK_CLEANUP(pk_header_deinit)
        struct pk_header header = {.is_for_spans = table->is_for_spans};
        pk_header_add_caveats(&header, input->summary);
        pk_vec_each(line, &header.lines)
            pk_note("%s: %s", input->summary->name, *line);
    }
    pk_vec_each(note, &table->notes)
        pk_note("%s", *note);
}

void pk_table_write(struct pk_output *out, const struct pk_table *table,
                    const struct pk_table_options *options)
{
    PK_CLEANUP(pk_short_names_deinit) struct pk_short_names names = {0};
    bool is_for_people = options->format == PK_FORMAT_TEXT || options->format == PK_FORMAT_MARKDOWN;
    if (is_for_people && !options->full_names)
        pk_short_names_init(&names, table);
    switch (options->format) {
    case PK_FORMAT_TEXT:
        pk_table_write_text(out, table, &names, pk_command_use_color(out->fd));
        break;
    case PK_FORMAT_CSV:
        say_caveats(table);
        pk_table_write_csv(out, table, options->raw);
        break;
    case PK_FORMAT_JSON:
        pk_table_write_json(out, table);
        break;
    case PK_FORMAT_MARKDOWN:
        pk_table_write_markdown(out, table, &names);
        break;
    }
}

struct pk_error *pk_table_print(const struct pk_table *table,
                                const struct pk_table_options *options,
                                struct pk_destination *destination)
{
    PK_TRY(pk_destination_open(destination, options->content));
    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = destination->fd};
    pk_table_write(&out, table, options);
    return pk_destination_close(destination, pk_output_flush(&out));
}
