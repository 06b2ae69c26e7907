/* pktrace --histogram: one function's latencies, in buckets that double. */
#include <inttypes.h>

#include "filters/select/matcher.h"
#include "readers/elf/demangle.h"
#include "reporters/view/latency/histogram_table.h"
#include "reporters/view/trace/views.h"

struct histogram {
    const char *function;
    pk_u8_vec verdicts; /* enum pk_verdict, by function */
    struct pk_spans *spans;
    struct pk_durations durations;
    uint64_t untimed;
};

static void histogram_deinit(struct histogram *histogram)
{
    pk_vec_free(&histogram->verdicts);
    pk_durations_deinit(&histogram->durations);
}

static bool is_wanted(struct histogram *histogram, uint32_t function)
{
    pk_vec_extend(&histogram->verdicts, function + (size_t)1);
    uint8_t *verdict = &histogram->verdicts.items[function];
    if (*verdict == PK_UNJUDGED)
        *verdict = pk_name_matches(pk_spans_text(histogram->spans, function), histogram->function)
                       ? PK_MATCHES
                       : PK_DIFFERS;
    return *verdict == PK_MATCHES;
}

static void count_call(void *context, const struct pk_span *span)
{
    struct histogram *histogram = context;
    if (!is_wanted(histogram, span->name))
        return;
    if (span->is_partial) {
        histogram->untimed++;
        return;
    }
    pk_durations_add(&histogram->durations, pk_call_span_selected_ns(span));
}

struct pk_error *pk_trace_histogram_table(struct pk_scan *scan, const char *function,
                                          struct pk_table *table)
{
    PK_CLEANUP(histogram_deinit)
    struct histogram histogram = {.function = function};
    PK_CLEANUP(pk_spans_destroy_at)
    struct pk_spans *spans = pk_spans_create(&(struct pk_spans_options){
        .kinds = PK_SPAN_BIT(PK_SPAN_CALL), .handler = count_call, .context = &histogram});
    histogram.spans = spans;
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_spans_step(spans, &step);
    } while (step.kind != PK_STEP_END);
    if (histogram.untimed && !histogram.durations.count)
        return pk_fail("no call of %s has both its entry and its return in the trace; "
                       "pkrec --ftrace function_graph records those",
                       function);
    if (!histogram.durations.count)
        return pk_fail("the trace has no call of %s; --profile lists its functions", function);
    struct pk_section *section =
        pk_table_add_histogram(table, NULL, function, "calls", &histogram.durations);
    if (histogram.untimed)
        pk_section_note(table, section, "Calls left out as their duration is unknown: %" PRIu64,
                        histogram.untimed);
    return NULL;
}
