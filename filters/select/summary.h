/* What an input holds and how good it is, counted after the selection. */
#pragma once

#include "filters/spans/calls.h"
#include "format/support/intern.h"
#include "format/support/map.h"

/* Whether the event's periods are only counts of samples, as in text that has no periods. */
static inline bool pk_event_lacks_periods(const struct pk_event *event)
{
    return strcmp(event->unit, "samples") == 0;
}

/* Events of one name, in any run, are one event here, unless only some of them have periods. */
struct pk_event_summary {
    struct pk_event event; /* as first described, with the flags of every run */
    bool is_wait;
    bool is_for_spans;        /* recorded to be paired, as by --sched */
    uint64_t samples, period; /* a wait in pieces is one sample */
    uint64_t unsampled_ns;    /* the part of the period that no sample stands for */
    uint64_t trace_records;
    uint64_t counted_traces;   /* those that the report counts; their weights are in the period */
    uint64_t truncated_period; /* of the samples whose stacks are truncated */
    uint64_t period_all_names; /* before --comm, --dso and --symbol: for --percentage absolute */
    double span_squares;       /* of its cost in each span; see pk_summary_add_span_costs() */
    size_t run_count;          /* of the runs that recorded it, with or without samples */
    size_t last_run;           /* of those, counted from 1 */
};

/* The records that make up the event's period. */
static inline uint64_t pk_event_records(const struct pk_event_summary *event)
{
    return event->samples + event->counted_traces;
}

/* The spans that --during selected, here or in an earlier command. */
struct pk_span_summary {
    uint64_t count, partial;
    double ns, ns_squares; /* of their durations */
};

struct pk_run_summary {
    struct pk_run run; /* a copy, with events and facts, filled in at the run's end */
    uint64_t number;   /* in the input, from 1, as --run takes it */
    bool complete;
    uint64_t samples, trace_records, lost, throttles;
    uint64_t unsampled_ns;
    uint64_t unsampled_left_out_ns; /* besides, by --comm, --dso and --symbol */
    uint64_t first_ns, last_ns;
    struct pk_span_summary spans;

    /* Only with PK_WANT_SIDEBAND. */
    uint64_t task_exits;
    bool names_init, names_kthreadd; /* pids 1 and 2, as tasks that were there already */
};

/* No fact says so, but only a recording of whole CPUs names the machine's first tasks. */
static inline bool pk_run_is_system_wide(const struct pk_run_summary *run)
{
    return run->names_init && run->names_kthreadd;
}

struct pk_undecoded {
    const char *what;
    uint64_t count;
};

/* What became of --weight. */
struct pk_weight_summary {
    const char *field; /* NULL without it; else it is the unit of every event */
    uint64_t lacking;  /* records that were left out, as they have no number there */
    uint64_t negative; /* records that count as 0 */
    uint64_t sum;      /* of all events */
    bool overflowed;
};

struct pk_summary {
    const char *name; /* the path, or "standard input" */
    bool complete;
    uint64_t samples, branches, trace_records, truncated_stacks;
    uint64_t truncated_by[PK_TRUNCATION_MACHINE + 1]; /* by enum pk_truncation */
    uint64_t counted_traces;
    struct pk_weight_summary weight;
    uint64_t lost;  /* records, samples and trace events; a loss of unknown size counts 1 */
    bool lost_more; /* there is such a loss, so `lost` is a lower bound */
    uint64_t throttles;
    uint64_t unsampled_ns;
    uint64_t late;
    uint64_t first_ns, last_ns; /* PK_NO_TIME when there are no timed records */
    bool is_of_spans;           /* some run went through --during */
    struct pk_span_summary spans;
    const char *tracking_event; /* or NULL */
    PK_VEC(struct pk_event_summary) events;
    PK_VEC(struct pk_run_summary) runs;
    PK_VEC(struct pk_undecoded) undecoded;
    pk_text_vec filters;    /* those the input carries, then the scan's own: "--cpu 0,1" */
    size_t carried_filters; /* how many of them the input carries */
    uint64_t removed;       /* samples and trace records that they all took out */
    pk_text_vec warnings;

    struct pk_arena arena;
    struct pk_strings event_names, undecoded_names, remarks;
    struct pk_map span_costs; /* by tid and event of the run: in the thread's latest span */
    pk_u32_vec run_events;    /* for each event of the open run, its index in `events` */
};

void pk_summary_init(struct pk_summary *summary, const char *name, const pk_text_vec *own_filters);
void pk_summary_deinit(struct pk_summary *summary);

void pk_summary_begin_run(struct pk_summary *summary, const struct pk_run *run, uint64_t number);

/* Takes in the events, filters and warnings that are new. */
void pk_summary_update_run(struct pk_summary *summary, const struct pk_run *run);
void pk_summary_end_run(struct pk_summary *summary, const struct pk_run *run, bool complete);

/* Counts the samples that only --comm, --dso or --symbol left out towards period_all_names. */
void pk_summary_add_all_names(struct pk_summary *summary, const struct pk_samples *samples,
                              const uint8_t *before_names, const uint8_t *selected);

/* Takes trace records as rows with an event and a weight. The second undoes it, for weights of 1.
 */
void pk_summary_count_traces(struct pk_summary *summary, const struct pk_samples *traces);
void pk_summary_uncount_traces(struct pk_summary *summary);

/* Takes a batch before its selection. */
void pk_summary_add_task_names(struct pk_summary *summary, const struct pk_dictionary *dictionary,
                               const struct pk_batch *batch);

/* Takes a window mark that begins a span. */
void pk_summary_add_span(struct pk_summary *summary, const struct pk_sideband *mark);

/* Takes the selected records with their window marks, and needs their order and threads. */
void pk_summary_add_span_costs(struct pk_summary *summary, const struct pk_dictionary *dictionary,
                               const struct pk_batch *batch);

/* Moves the start of the span back to `time_ns`, where a wait began. */
void pk_summary_begin_by(struct pk_summary *summary, uint64_t time_ns);

/* `whole` is the chunk's extent if the batch is all of it; else the batch needs times. */
void pk_summary_add(struct pk_summary *summary, const struct pk_batch *batch,
                    const struct pk_extent *whole);
