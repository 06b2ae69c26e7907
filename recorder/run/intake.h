/* What becomes of each record on its way from a ring into the queue. */
#pragma once

#include "recorder/run/drain.h"

/* Zeroed but for `setup`, it has taken nothing. */
struct pk_intake {
    struct pk_drain_setup setup;
    pthread_mutex_t lock; /* for all but unwinding, while several threads empty rings */
    struct pk_drain_counts counts;

    /* Of the round. */
    bool is_last;      /* nothing more will be written to the rings */
    size_t copy_share; /* the bytes of stack copies that each ring may queue while it has room */
    uint64_t taken_ns; /* falls to before any sample that is left in its ring */
};

/* One for each thread. Zeroed, it is ready. */
struct pk_intake_scratch {
    struct pk_record_buffer wrapped;
    pk_unwound_vec frames;
};

/*
 * Empties the ring up to its mark, or to the copy that is past its share. Several threads may each
 * empty one, unless it is a tracking ring.
 */
void pk_intake_ring(struct pk_intake *intake, struct pk_ring *ring,
                    struct pk_intake_scratch *scratch);
