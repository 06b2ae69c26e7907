/* How a reporter reads: any input, through the selection, with a summary of what went by. */
#pragma once

#include "filters/select/gaps.h"
#include "filters/select/selection.h"
#include "filters/select/summary.h"
#include "filters/select/weigher.h"
#include "filters/spans/sample_wakers.h"
#include "filters/spans/spans.h"
#include "filters/spans/waits.h"
#include "readers/input/input.h"

/*
 * For a caller that pairs the function tracers' records into calls, so they are not counted as
 * events too. A batch has its order where it has both trace records and losses.
 */
#define PK_WANT_CALLS (1U << 25)

#define PK_CALLS_WANTS (PK_TRACE_DECODER_WANTS | PK_WANT_TRACES | PK_WANT_CALLS)

struct pk_scan_options {
    struct pk_input_options input;
    const struct pk_selection *selection; /* or NULL */
    uint32_t want; /* enum pk_want; the scan adds what the selection and the summary need */
    size_t input_index, input_count; /* of several, for --time; else both 0 */
    const char *weight;              /* the field that takes the place of the period, or NULL */
    enum pk_trace_counting traces;
    bool selects_spans; /* the caller applies the rest of the selection, with a pk_span_selector */
    bool keeps_whole; /* the caller does both: it takes records, and spans from a step's `whole` */
    uint32_t span_want; /* if not 0, the columns that it needs only once the input may have spans */
};

enum pk_step_kind {
    PK_STEP_RUN_BEGIN, /* also for a run of which nothing is selected, unless by --host or --run */
    PK_STEP_BATCH,
    PK_STEP_SEGMENT_END, /* name the ids counted so far: they lapse. Only after a batch. */
    PK_STEP_RUN_END,
    PK_STEP_END,
};

struct pk_step {
    enum pk_step_kind kind;
    const struct pk_run *run;     /* until the next step; events and facts can grow until RUN_END */
    size_t run_index;             /* in the summary's runs */
    uint64_t run_number;          /* in the input, from 1 */
    const uint32_t *events;       /* for each event of the run, its index in the summary's events */
    const struct pk_gaps *gaps;   /* in the run */
    const struct pk_waits *waits; /* of the run; if it has any, samples have their threads */
    const struct pk_wakers *wakers; /* with PK_WANT_WAKERS; else NULL */
    const struct pk_dictionary *dictionary;
    const struct pk_batch *batch;    /* BATCH: the selected records, perhaps none */
    const struct pk_samples *traces; /* BATCH: the trace records that count, as rows; or NULL */
    bool takes_back_traces;          /* BATCH: those of earlier steps do not count after all */
    /* BATCH: for the pairing of calls, its traces, losses and order, with flagged records too. */
    const struct pk_batch *calls;
    /*
     * BATCH, with `keeps_whole`: the records and gaps that pk_selection_before_spans() leaves.
     * NULL until the columns of `span_want` are read.
     */
    const struct pk_batch *whole;
    const struct pk_gaps *whole_gaps;
    bool has_unsampled; /* BATCH: if it may have unsampled time, its samples have threads too */
};

/* Give it every step of a scan that has pk_spans_wants(). */
static inline void pk_spans_step(struct pk_spans *spans, const struct pk_step *step)
{
    if (step->kind == PK_STEP_BATCH)
        pk_spans_add(spans, step->run, step->dictionary, step->gaps, step->calls);
    else if (step->kind == PK_STEP_SEGMENT_END)
        pk_spans_end_segment(spans);
    else if (step->kind == PK_STEP_RUN_END)
        pk_spans_end_run(spans);
}

/* Likewise, of a scan that has PK_CALLS_WANTS. */
static inline void pk_calls_step(struct pk_calls *calls, const struct pk_step *step)
{
    if (step->kind == PK_STEP_BATCH)
        pk_calls_add(calls, step->run, step->dictionary, step->gaps, step->calls);
    else if (step->kind == PK_STEP_SEGMENT_END)
        pk_calls_end_segment(calls);
    else if (step->kind == PK_STEP_RUN_END)
        pk_calls_end_run(calls);
}

struct pk_scan;

struct pk_error *pk_scan_open(const struct pk_scan_options *options, struct pk_scan **scan);
void pk_scan_close(struct pk_scan *scan);
PK_DEFINE_CLEANUP(struct pk_scan, pk_scan_close)

struct pk_error *pk_scan_next(struct pk_scan *scan, struct pk_step *step);

/* For pk_input_on_idle(), through which a streaming reporter flushes or redraws. */
struct pk_input *pk_scan_input(struct pk_scan *scan);

/* Of the selected records so far. It is the scan's. */
const struct pk_summary *pk_scan_summary(const struct pk_scan *scan);

/*
 * Call it after END, once the report is written. Says on standard error what the user should know
 * (warnings, losses, a selection that matched nothing), and returns NULL or the PK_DAMAGED error.
 */
struct pk_error *pk_scan_finish(struct pk_scan *scan);
