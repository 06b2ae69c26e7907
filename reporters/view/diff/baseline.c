#include "reporters/view/diff/baseline.h"

#include <errno.h>

#include "reporters/view/diff/rows.h"

static struct pk_error *read_baseline(void *context)
{
    struct pk_baseline *baseline = context;
    return baseline->read(baseline->figures, baseline->scan);
}

struct pk_error *pk_baseline_start(struct pk_baseline *baseline, struct pk_diff *diff,
                                   uint32_t want)
{
    PK_TRY(pk_diff_open_scan(diff, 0, want));
    baseline->scan = diff->scans.items[0];
    /* Read one after the other, two pipes from one producer would wait for ever. */
    return pk_task_try_start(&baseline->task, read_baseline, baseline)
               ? NULL
               : pk_fail_errno(EAGAIN, "cannot start a thread");
}

void pk_baseline_deinit(struct pk_baseline *baseline)
{
    pk_task_deinit(&baseline->task);
}
