/* Reads a diff's baseline on a thread, beside the first new input. */
#pragma once

#include "format/command/thread.h"
#include "reporters/view/diff/diff.h"

struct pk_baseline {
    struct pk_error *(*read)(void *figures, struct pk_scan *scan);
    void *figures; /* the caller's; the thread's alone until `worker` is waited for */

    struct pk_scan *scan;
    struct pk_worker worker;
};

/* Opens input 0 and starts to read it. The caller sets `read` and `figures`. */
struct pk_error *pk_baseline_start(struct pk_baseline *baseline, struct pk_diff *diff,
                                   uint32_t want);

void pk_baseline_deinit(struct pk_baseline *baseline);
