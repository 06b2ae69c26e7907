/*
 * Parts that --time made may each hold a different cut of one wait. This follows which stretches of
 * each thread's time the waits so far cover, so that none counts twice.
 */
#pragma once

#include "format/command/options.h"
#include "format/support/map.h"

/* Zeroed, it is empty. */
struct pk_covered {
    struct pk_map number_of_thread; /* in `threads`, from 1 */
    PK_VEC(pk_range_vec) threads;   /* stretches in order, apart from each other */
    PK_VEC(struct pk_uncovered {
        struct pk_range stretch;
        bool continues; /* it begins where a covered one ends */
    })
    fresh;
};

void pk_covered_deinit(struct pk_covered *covered);

/*
 * Covers a stretch, and sets `fresh` to the parts of it that were not covered before. Stretches
 * come in the order of their ends, and none is longer than `longest_ns`.
 */
void pk_covered_add(struct pk_covered *covered, int32_t tid, struct pk_range stretch,
                    uint64_t longest_ns);
