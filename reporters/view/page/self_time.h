/*
 * Puts a traced call's self time in the slices where it was spent, between its callees, so that a
 * range of slices has just the part inside it. The call itself is counted where it returns.
 */
#pragma once

#include "reporters/model/timeline/timeline.h"
#include "reporters/view/page/cells.h"

/* A call that has returned while its caller has not, or several such within one slice. */
struct pk_returned_calls {
    uint64_t start_ns, end_ns;
    uint64_t spent_ns; /* the rest of that time is the caller's */
    uint32_t caller;   /* a path of the calls */
};

typedef PK_VEC(struct pk_returned_calls) pk_returned_calls_vec;

/* Zeroed, it is empty. Memory grows with the threads and the slices, not with the calls. */
struct pk_self_times {
    PK_VEC(pk_returned_calls_vec) threads;
    struct pk_rows thread_keys;
    pk_u32_vec thread_of_track;
};

void pk_self_times_deinit(struct pk_self_times *times);

/* Takes a timed call that has a time, and returned `end_ns` after the start of its run. */
void pk_self_times_add(struct pk_self_times *times, struct pk_flame_cells *cells,
                       const struct pk_timeline *timeline, const struct pk_timeline_sample *sample,
                       uint64_t end_ns);
