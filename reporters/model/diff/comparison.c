#include "reporters/model/diff/comparison.h"

#include <inttypes.h>
#include <math.h>

#include "format/command/output.h"
#include "format/stream.h"
#include "reporters/model/summary/bursts.h"
#include "reporters/model/summary/events.h"
#include "reporters/model/summary/runs.h"

/* A side that lost more of its records than this could be taken for a faster one. */
#define TOLERATED_LOSS 0.03

/* Runs that were stopped from outside, and whose lengths differ by more, did not do the same work.
 */
#define TOLERATED_LENGTH_CHANGE 0.03

#define SPACE_FLAGS (PK_EVENT_NO_KERNEL | PK_EVENT_NO_USER)

static bool has_cost(const struct pk_event_summary *event)
{
    return pk_event_records(event) || event->unsampled_ns;
}

static bool has_records(const struct pk_summary *summary)
{
    return summary->samples || summary->counted_traces;
}

static bool is_sampled(const struct pk_event_summary *event)
{
    return pk_event_records(event) ||
           !(event->trace_records || (event->event.flags & PK_EVENT_DUMMY));
}

/* How well two events stand for one another, from not at all to best. */
enum likeness {
    UNLIKE,
    OTHER_MODIFIERS,
    SAME_SPACES, /* user or kernel, with other modifiers besides */
    SAME_NAME,
};

static enum likeness likeness_of(const struct pk_event *first, const struct pk_event *second)
{
    if (!pk_event_names_match(first->name, second->name) ||
        pk_event_lacks_periods(first) != pk_event_lacks_periods(second))
        return UNLIKE;
    if (strcmp(first->name, second->name) == 0)
        return SAME_NAME;
    return (first->flags ^ second->flags) & SPACE_FLAGS ? OTHER_MODIFIERS : SAME_SPACES;
}

struct match {
    uint32_t event;
    enum likeness likeness;
};

static struct match best_match(const struct pk_summary *summary, const struct pk_event *wanted)
{
    struct match best = {PK_NO_EVENT, UNLIKE};
    for (uint32_t i = 0; i < summary->events.count && best.likeness != SAME_NAME; i++) {
        const struct pk_event_summary *event = &summary->events.items[i];
        enum likeness likeness = is_sampled(event) ? likeness_of(&event->event, wanted) : UNLIKE;
        if (likeness > best.likeness)
            best = (struct match){i, likeness};
    }
    return best;
}

/* PK_NO_EVENT when there is none, or another event of the baseline has a better claim to it. */
static uint32_t find_partner(const struct pk_summary *base, const struct pk_summary *newer,
                             const struct pk_event *event)
{
    struct match match = best_match(newer, event);
    bool is_taken =
        match.likeness != UNLIKE && match.likeness != SAME_NAME &&
        best_match(base, &newer->events.items[match.event].event).likeness > match.likeness;
    return is_taken ? PK_NO_EVENT : match.event;
}

static const char *list_events(struct pk_output *list, const struct pk_summary *summary)
{
    pk_vec_each(event, &summary->events)
        if (is_sampled(event))
            pk_output_printf(list, "%s%s", list->text.count ? ", " : "", event->event.name);
    return list->text.count ? pk_output_string(list) : "no sampled event";
}

static void add_pairs(const struct pk_summary *base, const struct pk_summary *newer,
                      pk_event_pair_vec *pairs)
{
    bool is_empty = !has_records(base) && !has_records(newer);
    for (uint32_t i = 0; i < base->events.count; i++) {
        const struct pk_event_summary *event = &base->events.items[i];
        uint32_t partner =
            is_sampled(event) ? find_partner(base, newer, &event->event) : PK_NO_EVENT;
        if (partner == PK_NO_EVENT)
            continue;
        const struct pk_event_summary *other = &newer->events.items[partner];
        bool is_redundant =
            pk_event_is_redundant(base, event) && pk_event_is_redundant(newer, other);
        if (!is_redundant && (is_empty || has_cost(event) || has_cost(other)))
            pk_vec_push(pairs, (struct pk_event_pair){i, partner});
    }
}

/* The reasons for having no pair that lie with one side and not with the choice of events. */
static struct pk_error *blame_side(const struct pk_summary *summary, const struct pk_summary *other)
{
    if (!summary->runs.count && summary->complete)
        return pk_fail("the selection leaves no run of %s; check --run and --host", summary->name);
    pk_vec_each(event, &summary->events) {
        pk_vec_each(namesake, &other->events)
            if (pk_event_lacks_periods(&event->event) && namesake->samples &&
                pk_event_names_match(event->event.name, namesake->event.name))
                return pk_fail(
                    "%s has no periods for %s, so its counts of samples cannot be "
                    "compared with %s; give the perf.data, or text with the field period",
                    summary->name, event->event.name, other->name);
    }
    return NULL;
}

struct pk_error *pk_pair_events(const struct pk_summary *base, const struct pk_summary *newer,
                                pk_event_pair_vec *pairs)
{
    size_t before = pairs->count;
    add_pairs(base, newer, pairs);
    if (pairs->count > before || (!has_records(base) && !has_records(newer)))
        return NULL;
    PK_TRY(blame_side(base, newer));
    PK_TRY(blame_side(newer, base));
    PK_CLEANUP(pk_output_deinit) struct pk_output of_base = PK_OUTPUT_IN_MEMORY;
    PK_CLEANUP(pk_output_deinit) struct pk_output of_new = PK_OUTPUT_IN_MEMORY;
    return pk_fail("the events differ: %s has %s, but %s has %s; record both with the same -e",
                   base->name, list_events(&of_base, base), newer->name,
                   list_events(&of_new, newer));
}

static bool is_option(const char *filter, const char *option)
{
    size_t length = strlen(option);
    return strncmp(filter, option, length) == 0 && filter[length] == ' ';
}

/* Whether a filter from number `first` on is --time. */
static bool is_cut_in_time(const struct pk_summary *summary, size_t first)
{
    for (size_t i = first; i < summary->filters.count; i++)
        if (is_option(summary->filters.items[i], "--time"))
            return true;
    return false;
}

/* Taking out whole runs or events leaves the mean of each event that remains as it was. */
static bool keeps_means(const char *filter)
{
    return is_option(filter, "--run") || is_option(filter, "--event");
}

/* The first filter that `summary` came with and that `other` lacks, or NULL. */
static const char *filter_only_in(const struct pk_summary *summary, const struct pk_summary *other)
{
    for (size_t i = 0; i < summary->carried_filters; i++) {
        const char *filter = summary->filters.items[i];
        bool is_shared = false;
        pk_vec_each(candidate, &other->filters)
            is_shared = is_shared || strcmp(filter, *candidate) == 0;
        bool is_per_span = other->is_of_spans && is_option(filter, "--during");
        if (!is_shared && !keeps_means(filter) && !is_per_span)
            return filter;
    }
    return NULL;
}

/* Our own selection is the same for every input, but for --time, which may leave one whole. */
static char *one_sided_filter(const struct pk_summary *summary, const struct pk_summary *other)
{
    uint64_t removed_earlier = 0;
    pk_vec_each(run, &summary->runs)
        removed_earlier += pk_run_removed(&run->run);
    const char *filter = removed_earlier ? filter_only_in(summary, other) : NULL;
    if (filter)
        return pk_format("only %s was filtered with %s; give such options to pkdiff, which "
                         "applies them alike to every input",
                         summary->name, filter);
    if (summary->removed > removed_earlier && is_cut_in_time(summary, summary->carried_filters) &&
        !is_cut_in_time(other, 0))
        return pk_format("--time has a range for %s but none for %s", summary->name, other->name);
    return NULL;
}

static char *one_sided_gap(const struct pk_summary *summary, const struct pk_summary *other,
                           uint32_t own_event_flags)
{
    char *reason = one_sided_filter(summary, other);
    if (reason)
        return reason;
    if (!summary->complete)
        return pk_format("%s is incomplete", summary->name);
    if (own_event_flags & PK_EVENT_STACKS)
        return pk_format("only %s has callers", summary->name);
    if (own_event_flags & SPACE_FLAGS)
        return pk_format("only %s lacks %s time", summary->name,
                         own_event_flags & PK_EVENT_NO_KERNEL ? "kernel" : "user");
    uint64_t records = summary->samples + summary->trace_records + summary->removed;
    if ((double)summary->lost > TOLERATED_LOSS * (double)records)
        return pk_format("%s lost more than %g%% of its records", summary->name,
                         100 * TOLERATED_LOSS);
    return NULL;
}

/* 0 when the run has no such fact. */
static uint64_t number_fact(const struct pk_run *run, const char *key)
{
    uint64_t value = pk_run_number(run, key);
    return value == PK_UNKNOWN_U64 ? 0 : value;
}

static double mean_delay_ms(const struct pk_summary *summary)
{
    double sum_ns = 0;
    pk_vec_each(run, &summary->runs)
        sum_ns += (double)number_fact(&run->run, PK_FACT_DELAY);
    return summary->runs.count ? sum_ns / (double)summary->runs.count / 1e6 : 0;
}

/* A run, with the input that it is of. */
struct named_run {
    const struct pk_summary *summary;
    const struct pk_run_summary *run;
};

static void name_run(struct pk_output *out, struct named_run named)
{
    if (named.summary->runs.count > 1)
        pk_output_printf(out, "run %" PRIu64 " of ", named.run->number);
    pk_output_printf(out, "%s ", named.summary->name);
}

static bool was_killed(const struct pk_run *first, const struct pk_run *run)
{
    (void)first;
    return pk_run_signal(run) != PK_UNKNOWN_U64;
}

static bool status_differs(const struct pk_run *first, const struct pk_run *run)
{
    return pk_run_status(first) != pk_run_status(run);
}

static bool end_differs(const struct pk_run *first, const struct pk_run *run)
{
    return pk_run_fact(first, PK_FACT_ENDED_BY) && pk_run_fact(run, PK_FACT_ENDED_BY) &&
           pk_run_ended_with_command(first) != pk_run_ended_with_command(run);
}

static void describe_end(struct pk_output *out, const struct pk_run *run)
{
    pk_output_text(out, pk_run_ended_with_command(run) ? "lasted until its command exited"
                                                       : "was stopped before that");
}

/* Why some run did not do the work of the others, or NULL. */
static char *unlike_ending(const struct pk_summary *base, const struct pk_summary *newer)
{
    static const struct {
        bool (*holds)(const struct pk_run *first, const struct pk_run *run);
        void (*describe)(struct pk_output *out, const struct pk_run *run);
        const char *lead; /* NULL when the one run is reason enough */
    } tests[] = {
        {was_killed, pk_run_describe_exit, NULL},
        {status_differs, pk_run_describe_exit, "the exit statuses differ: "},
        {end_differs, describe_end, "the runs ended differently: "},
    };
    PK_CLEANUP(pk_vec_free) PK_VEC(struct named_run) runs = {0};
    pk_vec_each(run, &base->runs)
        pk_vec_push(&runs, {base, run});
    pk_vec_each(run, &newer->runs)
        pk_vec_push(&runs, {newer, run});
    for (size_t i = 0; i < PK_COUNT(tests); i++) {
        pk_vec_each(named, &runs) {
            if (!tests[i].holds(&runs.items[0].run->run, &named->run->run))
                continue;
            PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
            if (tests[i].lead) {
                pk_output_text(&out, tests[i].lead);
                name_run(&out, runs.items[0]);
                tests[i].describe(&out, &runs.items[0].run->run);
                pk_output_text(&out, ", and ");
            }
            name_run(&out, *named);
            tests[i].describe(&out, &named->run->run);
            return pk_strdup(pk_output_string(&out));
        }
    }
    return NULL;
}

static bool was_stopped(const struct pk_summary *summary)
{
    pk_vec_each(run, &summary->runs) {
        const char *cause = pk_run_fact(&run->run, PK_FACT_ENDED_BY);
        if (!cause || (strcmp(cause, "duration") != 0 && strcmp(cause, "signal") != 0))
            return false;
    }
    return true;
}

static char *unlike_length(const struct pk_summary *base, const struct pk_summary *newer)
{
    double base_ns = pk_mean_wall_ns(base), new_ns = pk_mean_wall_ns(newer);
    if (was_stopped(base) && was_stopped(newer) &&
        fabs(new_ns - base_ns) > TOLERATED_LENGTH_CHANGE * base_ns + PK_START_JITTER_NS)
        return pk_format("recording was stopped after %.3f s in %s and after %.3f s in %s; "
                         "compare equal stretches with --time",
                         base_ns / 1e9, base->name, new_ns / 1e9, newer->name);
    return NULL;
}

char *pk_unlike_work_because(const struct pk_summary *base, const struct pk_summary *newer)
{
    return unlike_ending(base, newer) ?: one_sided_gap(newer, base, 0) ?: one_sided_gap(base, newer, 0);
}

char *pk_incomparable_because(const struct pk_summary *base, const struct pk_summary *newer,
                              bool uses_callers)
{
    char *reason = unlike_ending(base, newer);
    if (reason)
        return reason;
    double base_ms = mean_delay_ms(base), new_ms = mean_delay_ms(newer);
    /* The cost of a span does not depend on how long the recording was. */
    bool is_per_span = base->is_of_spans && newer->is_of_spans;
    if (base_ms != new_ms && !is_per_span)
        return pk_format("the delays differ: %g ms in %s, %g ms in %s", base_ms, base->name, new_ms,
                         newer->name);
    PK_CLEANUP(pk_vec_free) pk_event_pair_vec pairs = {0};
    add_pairs(base, newer, &pairs);
    uint32_t only_base = 0, only_new = 0;
    pk_vec_each(pair, &pairs) {
        uint32_t base_flags = base->events.items[pair->base].event.flags;
        uint32_t new_flags = newer->events.items[pair->newer].event.flags;
        only_base |= base_flags & ~new_flags;
        only_new |= new_flags & ~base_flags;
    }
    uint32_t telling = SPACE_FLAGS | (uses_callers ? PK_EVENT_STACKS : 0U);
    reason = one_sided_gap(newer, base, only_new & telling);
    reason = reason ? reason : one_sided_gap(base, newer, only_base & telling);
    return reason || is_per_span ? reason : unlike_length(base, newer);
}

double pk_mean_wall_ns(const struct pk_summary *summary)
{
    if (is_cut_in_time(summary, 0))
        return NAN;
    double sum_ns = 0;
    size_t count = 0;
    pk_vec_each(run, &summary->runs) {
        uint64_t wall_ns = number_fact(&run->run, PK_FACT_DURATION);
        if (!wall_ns && !summary->removed && run->first_ns != PK_NO_TIME)
            wall_ns = run->last_ns - run->first_ns;
        sum_ns += (double)wall_ns;
        count += wall_ns != 0;
    }
    return count ? sum_ns / (double)count : NAN;
}

bool pk_command_wall_times(const struct pk_summary *summary, struct pk_series *wall_ns)
{
    pk_vec_each(run, &summary->runs) {
        uint64_t ns = number_fact(&run->run, PK_FACT_DURATION);
        if (!ns || !pk_run_ended_with_command(&run->run))
            return false;
        pk_series_add_run(wall_ns, (double)ns, 0);
    }
    return summary->runs.count && !is_cut_in_time(summary, 0);
}
