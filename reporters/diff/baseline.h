/* Reads a diff's baseline on a thread, beside the first new input. */
#pragma once

#include <pthread.h>

#include "reporters/diff/diff.h"

struct pk_baseline {
    struct pk_error *(*read)(void *figures, struct pk_scan *scan);
    void *figures; /* the caller's; the thread's alone until pk_baseline_await() */

    struct pk_scan *scan;
    pthread_t thread;
    bool is_reading;
    struct pk_error *outcome;
};

/* Opens input 0 and starts to read it. The caller sets `read` and `figures`. */
struct pk_error *pk_baseline_start(struct pk_baseline *baseline, struct pk_diff *diff,
                                   uint32_t want);

/* Waits for the reading to end. Only the first call returns its failure. */
struct pk_error *pk_baseline_await(struct pk_baseline *baseline);

void pk_baseline_deinit(struct pk_baseline *baseline);
