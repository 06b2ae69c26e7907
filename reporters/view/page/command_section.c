/* The options that the page was made with, from which it builds the command for its view. */
#include "filters/select/time_ranges.h"
#include "format/command/library.h"
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

struct options {
    struct pk_output *out;
    size_t count;
};

static void add(struct options *options, const char *name, const char *value)
{
    pk_json_word(pk_json_begin_item(options->out, !options->count++, "name"), name);
    pk_section_raw(pk_json_key(options->out, "value"), value);
    pk_output_char(options->out, '}');
}

static void add_each(struct options *options, const char *name, const pk_text_vec *values)
{
    pk_vec_each(value, values)
        add(options, name, *value);
}

/* The options of numbers are described as they can be given. */
static void add_numbers(struct options *options, const struct pk_selection *selection)
{
    struct pk_selection numbers = {.cpus = selection->cpus,
                                   .pids = selection->pids,
                                   .tids = selection->tids,
                                   .runs = selection->runs};
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) pk_text_vec described = {0};
    pk_selection_describe(&numbers, "", &arena, &described);
    pk_vec_each(text, &described) {
        size_t length = strcspn(*text, " ");
        add(options, pk_arena_copy(&arena, *text, length), *text + length + 1);
    }
}

static void write_selection(struct pk_output *out, const struct pk_selection *selection)
{
    struct options options = {.out = out};
    pk_output_char(out, '[');
    add_numbers(&options, selection);
    add_each(&options, "--host", &selection->hosts);
    add_each(&options, "--event", &selection->events);
    add_each(&options, "--comm", &selection->comms);
    add_each(&options, "--dso", &selection->dsos);
    add_each(&options, "--symbol", &selection->symbols);
    add_each(&options, "--where", &selection->where.texts);
    add_each(&options, "--focus", &selection->focus);
    add_each(&options, "--ignore", &selection->ignore);
    add_each(&options, "--hide", &selection->hide);
    pk_vec_each(rule, &selection->span_rules)
        add(&options, pk_span_rule_option(rule), rule->text);
    if (selection->time)
        add(&options, "--time", selection->time);
    pk_output_char(out, ']');
}

/* Whether every instant from the first that is selected to the last is selected too. */
static bool time_is_one_stretch(const struct pk_flame *flame)
{
    const char *time = flame->options.selection->time;
    return !time || (flame->side_count == 1 && flame->sides[0].summary->runs.count == 1 &&
                     !strpbrk(time, " \t@"));
}

static void write_input(struct pk_output *out, const struct pk_flame *flame, size_t side)
{
    const char *time = "";
    /* The scan has accepted the same text. */
    pk_error_ignore(pk_selection_time(flame->options.selection, flame->side_count - 1 - side,
                                      flame->side_count, &time));
    PK_AUTO_FREE char *part = pk_format("%.*s", (int)pk_time_part_length(time), time);
    pk_section_raw(pk_json_begin_item(out, true, "path"), flame->sides[side].path);
    pk_section_raw(pk_json_key(out, "time"), part);
    pk_output_char(out, '}');
}

void pk_flame_write_command(const struct pk_flame *flame, struct pk_output *out)
{
    const struct pk_flame_side *side = &flame->sides[PK_FLAME_NEW];
    pk_section_begin_json(out, "command");
    write_selection(pk_json_begin_item(out, true, "options"), flame->options.selection);
    pk_section_raw(pk_json_key(out, "weight"), flame->options.weight);
    PK_JSON_COLUMN(out, "inputs", flame->side_count, i, write_input(out, flame, i));
    PK_JSON_COLUMN(out, "events", side->summary->events.count, i,
                   pk_section_raw(out, side->summary->events.items[i].event.name));
    bool has_stretch = time_is_one_stretch(flame) && side->cells.first_ns <= side->cells.last_ns;
    pk_json_u64_member(out, "firstNs", has_stretch ? side->cells.first_ns : UINT64_MAX);
    pk_json_u64_member(out, "lastNs", has_stretch ? side->cells.last_ns : UINT64_MAX);
    pk_output_char(out, '}');
    pk_section_end(out);
}
