/* Waits: samples that stand for the stretch of time that ends at them. */
#pragma once

#include "filters/fields/dimensions.h"
#include "format/command/options.h"
#include "readers/foreign/units.h"

static inline bool pk_event_is_wait(const struct pk_event *event)
{
    bool named =
        !strcmp(event->name, PK_EVENT_OFF_CPU) || !strcmp(event->name, PK_PERF_OFF_CPU_EVENT);
    return named && strcmp(event->unit, "ns") == 0;
}

/* Where a wait, or a piece of one, begins. One without a time has none here either. */
static inline uint64_t pk_wait_start_ns(uint64_t time_ns, uint64_t period)
{
    return time_ns == PK_NO_TIME ? PK_NO_TIME : time_ns - PK_MIN(period, time_ns);
}

/* What a run's description says of its waits. Zeroed, there are none. */
struct pk_waits {
    pk_u8_vec is_wait;   /* by event */
    uint64_t longest_ns; /* of a piece: 0 in a run without waits, UINT64_MAX when it is unknown */
    bool has_states;     /* waits for a CPU have PK_SAMPLE_RUNNABLE */
};

void pk_waits_describe(struct pk_waits *waits, const struct pk_run *run);

/* Whether the sample is a wait. One that has no length or no time is like any other sample. */
static inline bool pk_waits_has(const struct pk_waits *waits, const struct pk_samples *samples,
                                size_t row)
{
    return waits->is_wait.items[samples->event[row]] && samples->period[row] &&
           samples->time_ns[row] != PK_NO_TIME;
}

/* Of a sample of this event, with these enum pk_record_flag. */
static inline enum pk_wait_state pk_waits_state(const struct pk_waits *waits, uint32_t event,
                                                uint32_t flags)
{
    if (!waits->is_wait.items[event])
        return PK_NOT_A_WAIT;
    return flags & PK_SAMPLE_RUNNABLE ? PK_WAIT_RUNNABLE
           : waits->has_states        ? PK_WAIT_SLEEPING
                                      : PK_WAIT_EITHER;
}

/* From `first` up to `last`. */
static inline struct pk_range pk_wait_stretch(const struct pk_samples *samples, size_t row)
{
    uint64_t end_ns = samples->time_ns[row];
    return (struct pk_range){pk_wait_start_ns(end_ns, samples->period[row]), end_ns};
}

/* The earliest time that a chunk's records can cover, as far as its header tells. */
static inline uint64_t pk_waits_reach_ns(const struct pk_waits *waits,
                                         const struct pk_extent *extent)
{
    return pk_wait_start_ns(extent->first_ns,
                            extent->counts[PK_RECORD_SAMPLE] ? waits->longest_ns : 0);
}

/* When the earliest wait among the samples begins, or PK_NO_TIME. Needs their times and costs. */
uint64_t pk_waits_earliest_ns(const struct pk_waits *waits, const struct pk_samples *samples);

/* Cuts waits to windows of time. Zeroed, it has none. */
struct pk_wait_cutter {
    pk_range_vec windows; /* from `first` up to `last`; in order, and apart from each other */
    pk_u32_vec copies;    /* for each sample of the batch in hand, the rows that it becomes */
    size_t added;         /* rows that the last batch gained */
    bool changed;         /* whether any of its waits was cut */
};

void pk_wait_cutter_deinit(struct pk_wait_cutter *cutter);

/*
 * Cuts each wait of the reader's batch to its part inside the windows, and gives it a row for each
 * further window that it crosses. A wait outside them all is left as it is.
 */
void pk_wait_cutter_cut(struct pk_wait_cutter *cutter, const struct pk_waits *waits,
                        struct pk_reader *reader, struct pk_batch *batch);

/* Sets `keep` for each wait to whether it is in a window. Other samples' marks stay. */
void pk_wait_cutter_mark(const struct pk_wait_cutter *cutter, const struct pk_waits *waits,
                         const struct pk_samples *samples, uint8_t *keep);
