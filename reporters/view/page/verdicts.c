#include "reporters/view/page/verdicts.h"

#include <math.h>

#include "reporters/view/diff/rows.h"
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

void pk_flame_verdicts_deinit(struct pk_flame_verdicts *verdicts)
{
    pk_vec_free(&verdicts->list);
    pk_map_deinit(&verdicts->rows);
}

static uint64_t key_of(uint32_t event, uint32_t function, bool children)
{
    return pk_pair(2 * event + children, function);
}

const struct pk_flame_verdict *pk_flame_verdicts_find(const struct pk_flame_verdicts *verdicts,
                                                      uint32_t event, uint32_t function,
                                                      bool children)
{
    uint64_t row = pk_map_get(&verdicts->rows, key_of(event, function, children));
    return row ? &verdicts->list.items[row - 1] : NULL;
}

int pk_flame_verdict_direction(const struct pk_flame_verdict *verdict)
{
    enum pk_tone tone = verdict ? pk_verdict_styles[verdict->verdict].tone : PK_TONE_PLAIN;
    return (tone == PK_TONE_BAD) - (tone == PK_TONE_GOOD);
}

static void add_row(struct pk_flame_verdicts *verdicts, struct pk_flame_verdict verdict,
                    const struct pk_row *row)
{
    const struct pk_diff_row *judged = (const struct pk_diff_row *)row;
    verdict.verdict = judged->verdict;
    verdict.low = judged->has_interval ? judged->low : NAN;
    verdict.high = judged->has_interval ? judged->high : NAN;
    pk_vec_push(&verdicts->list, verdict);
    pk_map_put(&verdicts->rows, key_of(verdict.event, verdict.function, verdict.children),
               verdicts->list.count);
}

/* pkdiff goes by the baseline's names of events. */
static bool is_about(const struct pk_section *section, const struct pk_flame_event *event,
                     const struct pk_diff_options *options)
{
    if (event->traced || options->calls)
        return event->traced && options->calls && strcmp(section->unit, event->event->unit) == 0;
    return strcmp(section->event, event->base_name) == 0;
}

static void add_section(struct pk_flame *flame, const struct pk_section *section,
                        struct pk_flame_verdict verdict)
{
    add_row(&flame->verdicts, verdict, section->total);
    /* Without --children, pkdiff gives a wait to the function that made the call. */
    if (pk_event_is_wait(flame->events.items[verdict.event].event) && !verdict.children)
        return;
    pk_vec_each(row, &section->rows)
        if ((verdict.function =
                 pk_flame_functions_find(&flame->functions, (*row)->dso, (*row)->symbol)))
            add_row(&flame->verdicts, verdict, *row);
}

static void add_note(struct pk_header *notes, const char *note)
{
    pk_vec_each(known, &notes->lines)
        if (strcmp(*known, note) == 0)
            return;
    pk_vec_push(&notes->lines, pk_arena_strdup(&notes->arena, note));
}

static struct pk_error *judge(struct pk_flame *flame, const pk_input_options_vec *inputs,
                              bool calls, bool children)
{
    struct pk_diff_options options = {.weight = flame->options.weight,
                                      .fail_above = NAN,
                                      .children = children,
                                      .no_inline = flame->options.no_inline,
                                      .absolute = true,
                                      .calls = calls};
    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    PK_CLEANUP(pk_diff_deinit)
    struct pk_diff diff = {.options = &options,
                           .inputs = inputs,
                           .selection = flame->options.selection,
                           .table = &table};
    PK_TRY(pk_diff_make(&diff));
    pk_vec_each(section, &table.sections)
        for (uint32_t event = 0; event < flame->events.count; event++)
            if (is_about(*section, &flame->events.items[event], &options))
                add_section(flame, *section,
                            (struct pk_flame_verdict){.event = event, .children = children});
    if (!flame->by_share)
        pk_vec_each(note, &table.notes)
            add_note(&flame->notes, *note);
    return NULL;
}

/* Whether the baseline and the recording both have calls, or else both samples. */
static bool can_compare(const struct pk_flame *flame, bool calls)
{
    pk_vec_each(event, &flame->events)
        if (event->traced == calls && (!calls || event->is_on_both_sides))
            return calls || flame->sides[PK_FLAME_BASE].summary->samples ||
                   flame->sides[PK_FLAME_NEW].summary->samples;
    return false;
}

struct pk_error *pk_flame_judge(struct pk_flame *flame, const pk_input_options_vec *inputs)
{
    for (int calls = 0; calls < 2; calls++)
        for (int children = 0; children < 2 && can_compare(flame, calls); children++)
            PK_TRY(judge(flame, inputs, calls, children));
    return NULL;
}

static void write_bound(struct pk_output *out, const char *key, double bound)
{
    pk_json_key(out, key);
    if (isfinite(bound))
        pk_output_printf(out, "%.7g", bound);
    else
        pk_json_null(out);
}

static void write_verdict(struct pk_output *out, const struct pk_flame_verdict *verdict)
{
    pk_output_u64(pk_json_begin_item(out, true, "event"), verdict->event);
    pk_json_u64_member(out, "func", verdict->function);
    pk_json_word(pk_json_key(out, "of"), verdict->children ? "total" : "self");
    pk_json_word(pk_json_key(out, "name"), pk_verdict_styles[verdict->verdict].name);
    pk_output_signed(pk_json_key(out, "direction"), pk_flame_verdict_direction(verdict), 0);
    write_bound(out, "low", verdict->low);
    write_bound(out, "high", verdict->high);
    pk_output_char(out, '}');
}

void pk_flame_verdicts_write(const struct pk_flame_verdicts *verdicts, struct pk_output *out)
{
    pk_section_begin_json(out, "verdicts");
    PK_JSON_ARRAY(out, ",", verdicts->list.count, i, write_verdict(out, &verdicts->list.items[i]));
    pk_section_end(out);
}
