/*
 * The scheduler's events each name two threads. A selection by thread blanks the one that it leaves
 * out. It also keeps, blanked and flagged as excluded, the records of others that wake a selected
 * thread or switch to it: without them a wait could not be told from the delay after it.
 */
#pragma once

#include "filters/select/selector.h"
#include "readers/ftrace/events/values.h"

/* Zeroed but for `selector`, which is of a private selection, it is ready. */
struct pk_neighbours {
    struct pk_selector *selector;
    struct pk_trace_decoder *decoder;
    pk_u8_vec roles;          /* of the run's events */
    bool has_events;          /* that have one */
    bool keeps_others;        /* in this run */
    struct pk_map ids_of_tid; /* from the kernel's tid to the pid and tid that records have */
    uint32_t known_threads;   /* rows of the segment that are in that map */
    struct pk_arena payloads; /* the changed ones, of the latest batch */
};

void pk_neighbours_deinit(struct pk_neighbours *neighbours);

/* With each description of a run, once `writer` has the selection's facts. Adds one of its own. */
void pk_neighbours_describe(struct pk_neighbours *neighbours, const struct pk_run *run,
                            struct pk_writer *writer);

void pk_neighbours_end_segment(struct pk_neighbours *neighbours);

/* After pk_selector_mark(): changes records, which have all their columns, and adds to the marks.
 */
void pk_neighbours_blank(struct pk_neighbours *neighbours, const struct pk_item *item,
                         struct pk_batch *batch);
