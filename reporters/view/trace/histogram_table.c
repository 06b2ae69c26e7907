/* pktrace --histogram: one function's latencies, in buckets that double. */
#include <inttypes.h>

#include "filters/select/matcher.h"
#include "readers/elf/demangle.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/trace/views.h"

enum {
    BUCKETS = 63,
    BAR_WIDTH = 40,
};

struct histogram {
    const char *function;
    pk_u8_vec verdicts; /* enum pk_verdict, by function */
    struct pk_calls *calls;
    uint64_t buckets[BUCKETS]; /* N holds durations of N significant bits */
    uint64_t count, tallest, summed_ns, least_ns, most_ns;
    uint64_t untimed;
};

struct row {
    struct pk_row row;
    uint64_t from_ns, below_ns, calls;
    double percent;
    const char *bar;
};

static const struct pk_column COLUMNS[] = {
    {"from_ns", "From", PK_CELL(struct row, from_ns), .style = PK_STYLE_NS},
    {"below_ns", "Below", PK_CELL(struct row, below_ns), .style = PK_STYLE_NS},
    {"calls", "Calls", PK_CELL(struct row, calls)},
    {"percent", "Share", PK_CELL(struct row, percent), .style = PK_STYLE_PERCENT},
    {NULL, "Distribution", PK_CELL(struct row, bar)},
};

static void histogram_deinit(struct histogram *histogram)
{
    pk_vec_free(&histogram->verdicts);
}

static unsigned bucket_of(uint64_t duration_ns)
{
    return duration_ns ? PK_MIN(64U - (unsigned)__builtin_clzll(duration_ns), BUCKETS - 1U) : 0;
}

static bool is_wanted(struct histogram *histogram, uint32_t function)
{
    pk_vec_extend(&histogram->verdicts, function + (size_t)1);
    uint8_t *verdict = &histogram->verdicts.items[function];
    if (*verdict == PK_UNJUDGED)
        *verdict =
            pk_name_matches(pk_calls_function(histogram->calls, function), histogram->function)
                ? PK_MATCHES
                : PK_DIFFERS;
    return *verdict == PK_MATCHES;
}

static void count_call(void *context, const struct pk_call *call)
{
    struct histogram *histogram = context;
    if (!is_wanted(histogram, call->function))
        return;
    if (call->kind != PK_CALL_WHOLE) {
        histogram->untimed++;
        return;
    }
    uint64_t height = ++histogram->buckets[bucket_of(call->selected_ns)];
    histogram->tallest = PK_MAX(histogram->tallest, height);
    histogram->count++;
    histogram->summed_ns += call->selected_ns;
    histogram->least_ns = PK_MIN(histogram->least_ns, call->selected_ns);
    histogram->most_ns = PK_MAX(histogram->most_ns, call->selected_ns);
}

static const char *as_time(struct pk_table *table, uint64_t ns)
{
    return pk_table_number(table, (double)ns, PK_STYLE_NS, NULL);
}

static void fill(struct pk_table *table, const struct histogram *histogram)
{
    static const char bar[BAR_WIDTH + 1] = {[0 ... BAR_WIDTH - 1] = '#'};
    pk_table_add_columns(table, COLUMNS, PK_COUNT(COLUMNS));
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_section_note(table, section, "%s: %" PRIu64 " calls; least %s, mean %s, most %s",
                    histogram->function, histogram->count, as_time(table, histogram->least_ns),
                    as_time(table, histogram->summed_ns / histogram->count),
                    as_time(table, histogram->most_ns));
    if (histogram->untimed)
        pk_section_note(table, section, "Calls left out as their duration is unknown: %" PRIu64,
                        histogram->untimed);
    for (unsigned i = bucket_of(histogram->least_ns); i <= bucket_of(histogram->most_ns); i++) {
        uint64_t calls = histogram->buckets[i];
        struct row row = {
            .from_ns = (1ULL << i) / 2,
            .below_ns = 1ULL << i,
            .calls = calls,
            .percent = 100.0 * (double)calls / (double)histogram->count,
            .bar =
                bar + BAR_WIDTH - (calls * BAR_WIDTH + histogram->tallest - 1) / histogram->tallest,
        };
        row.row.share = row.percent;
        pk_section_add(table, section, &row, sizeof row);
    }
}

struct pk_error *pk_trace_histogram_table(struct pk_scan *scan, const char *function,
                                          struct pk_table *table)
{
    PK_CLEANUP(histogram_deinit)
    struct histogram histogram = {.function = function, .least_ns = UINT64_MAX};
    PK_CLEANUP(pk_calls_destroy_at)
    struct pk_calls *calls = pk_calls_create(count_call, &histogram);
    histogram.calls = calls;
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_calls_step(calls, &step);
    } while (step.kind != PK_STEP_END);
    if (histogram.untimed && !histogram.count)
        return pk_fail("no call of %s has both its entry and its return in the trace; "
                       "pkrec --ftrace function_graph records those",
                       function);
    if (!histogram.count)
        return pk_fail("the trace has no call of %s; --profile lists its functions", function);
    fill(table, &histogram);
    return NULL;
}
