#include "filters/during/span_finder.h"

#include <inttypes.h>

#include "filters/spans/waits.h"
#include "filters/where/span_condition.h"
#include "format/command/command.h"
#include "format/command/near_names.h"
#include "format/command/notes.h"
#include "readers/elf/demangle.h"

/* A thread's time on a CPU has its name, as its delays do, and would drown them. */
#define NAMED_KINDS (PK_ALL_SPANS & ~PK_SPAN_BIT(PK_SPAN_RUNNING))

enum name_verdict {
    UNJUDGED,
    OTHER_NAME,
    SAME_NAME,
};

struct search {
    const struct pk_span_rule *rule;
    struct pk_span_condition condition;
    pk_u8_vec names; /* enum name_verdict, by text */
    uint64_t named, matched, startless, longest_ns;
};

struct pk_span_finder {
    struct pk_spans *spans;
    PK_VEC(struct search) searches;

    /* For the run. */
    struct pk_windows *windows;
    struct pk_waits waits;
    uint64_t latest_ns, earliest_open_ns;
};

static bool has_name(const struct pk_span_finder *finder, struct search *search, uint32_t name)
{
    pk_vec_extend(&search->names, (size_t)name + 1);
    uint8_t *verdict = &search->names.items[name];
    if (*verdict == UNJUDGED) {
        const char *text = pk_spans_text(finder->spans, name);
        *verdict = !strcmp(text, search->rule->name) || pk_name_matches(text, search->rule->name)
                       ? SAME_NAME
                       : OTHER_NAME;
    }
    return *verdict == SAME_NAME;
}

/* By the time that a span without a start shows, the records before its end have gone on. */
static bool has_start(const struct pk_span *span)
{
    return span->start_ns != PK_NO_TIME && !span->lacks_start;
}

static void take_span(void *context, const struct pk_span *span)
{
    struct pk_span_finder *finder = context;
    pk_vec_each(search, &finder->searches) {
        if (!has_name(finder, search, span->name))
            continue;
        search->startless += !has_start(span);
        if (!has_start(span))
            continue;
        search->named++;
        search->longest_ns = PK_MAX(search->longest_ns, span->duration_ns);
        if (pk_span_condition_test(&search->condition, span) != PK_TRUE)
            continue;
        search->matched++;
        pk_windows_add(finder->windows, search->rule->use, span);
    }
}

static void note_open(void *context, const struct pk_span *span)
{
    struct pk_span_finder *finder = context;
    pk_vec_each(search, &finder->searches)
        if (has_start(span) && has_name(finder, search, span->name))
            finder->earliest_open_ns = PK_MIN(finder->earliest_open_ns, span->start_ns);
}

struct pk_span_finder *pk_span_finder_create(const pk_span_rule_vec *rules)
{
    struct pk_span_finder *finder = PK_NEW(struct pk_span_finder);
    struct pk_spans_options options = {
        .kinds = NAMED_KINDS, .handler = take_span, .context = finder};
    pk_vec_each(rule, rules)
        options.details |= pk_span_condition_details(&rule->condition);
    finder->spans = pk_spans_create(&options);
    pk_vec_extend(&finder->searches, rules->count);
    for (size_t i = 0; i < rules->count; i++) {
        struct search *search = &finder->searches.items[i];
        search->rule = &rules->items[i];
        pk_span_condition_init(&search->condition, &search->rule->condition, finder->spans);
    }
    return finder;
}

void pk_span_finder_destroy(struct pk_span_finder *finder)
{
    if (!finder)
        return;
    pk_vec_each(search, &finder->searches) {
        pk_span_condition_deinit(&search->condition);
        pk_vec_free(&search->names);
    }
    pk_vec_free(&finder->searches);
    pk_vec_free(&finder->waits.is_wait);
    pk_spans_destroy(finder->spans);
    free(finder);
}

const struct pk_spans *pk_span_finder_spans(const struct pk_span_finder *finder)
{
    return finder->spans;
}

uint32_t pk_span_finder_wants(const struct pk_span_finder *finder)
{
    return pk_spans_wants(finder->spans) | PK_WANT_TIME | PK_WANT_SIDEBAND;
}

void pk_span_finder_describe(struct pk_span_finder *finder, const struct pk_run *run,
                             uint64_t run_number, struct pk_windows *windows)
{
    finder->windows = windows;
    pk_waits_describe(&finder->waits, run);
    pk_vec_each(search, &finder->searches)
        pk_span_condition_describe(&search->condition, run, run_number);
}

static void note_time(struct pk_span_finder *finder, uint64_t time_ns)
{
    if (time_ns != PK_NO_TIME)
        finder->latest_ns = PK_MAX(finder->latest_ns, time_ns);
}

uint64_t pk_span_finder_add(struct pk_span_finder *finder, const struct pk_item *item,
                            const struct pk_gaps *gaps, const struct pk_batch *batch)
{
    pk_spans_add(finder->spans, item->run, item->dictionary, gaps, batch);
    note_time(finder, item->extent.last_ns);
    for (size_t i = 0; i < batch->sideband_count; i++)
        note_time(finder, batch->sideband[i].time_ns);
    /* A wait may show only once its first piece has ended. */
    finder->earliest_open_ns = pk_wait_start_ns(finder->latest_ns, finder->waits.longest_ns);
    pk_spans_each_open(finder->spans, note_open, finder);
    return finder->earliest_open_ns;
}

void pk_span_finder_end_segment(struct pk_span_finder *finder)
{
    pk_spans_end_segment(finder->spans);
}

void pk_span_finder_end_run(struct pk_span_finder *finder)
{
    pk_spans_end_run(finder->spans);
    finder->latest_ns = 0;
}

struct pk_error *pk_span_finder_check(const struct pk_span_finder *finder, const char *input)
{
    pk_vec_each(search, &finder->searches)
        PK_TRY(
            pk_span_condition_check(&search->condition, pk_span_rule_option(search->rule), input));
    return NULL;
}

static void explain_name(struct pk_output *out, const struct pk_span_finder *finder,
                         const struct search *search)
{
    if (pk_spans_shortfalls(finder->spans) & PK_LACKS_FIELDS) {
        pk_output_text(out, "lacks most spans: " PK_STRIPPED_REMEDY);
        return;
    }
    struct pk_near_names near = {.wanted = search->rule->name};
    for (uint32_t name = 1; name < search->names.count; name++)
        if (search->names.items[name] == OTHER_NAME)
            pk_near_names_offer(&near, pk_spans_text(finder->spans, name));
    if (!near.count) {
        pk_output_text(out, "has no spans; record with pkrec --probe FUNCTION, --syscalls, "
                            "--sched or --io");
        return;
    }
    pk_output_printf(out, "has no span named '%s'; the nearest names are ", search->rule->name);
    pk_near_names_print(&near, out);
    pk_output_text(out, ", and pklatency lists them all");
}

bool pk_span_finder_remark(const struct pk_span_finder *finder, const char *input)
{
    bool has_during = false, has_match = false;
    pk_vec_each(search, &finder->searches) {
        has_during |= search->rule->use == PK_DURING;
        has_match |= search->rule->use == PK_DURING && search->matched;
        if (search->matched)
            continue;
        PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
        if (search->named)
            pk_output_printf(&out,
                             "has %" PRIu64 " span%s of that name, up to %" PRIu64
                             " ns long, and the expression holds for none",
                             search->named, search->named == 1 ? "" : "s", search->longest_ns);
        else if (search->startless)
            pk_output_text(&out, "has spans of that name, but not their starts");
        else
            explain_name(&out, finder, search);
        pk_note("%s '%s' matches nothing: %s %s", pk_span_rule_option(search->rule),
                search->rule->text, input, pk_output_string(&out));
    }
    return has_during && !has_match;
}
