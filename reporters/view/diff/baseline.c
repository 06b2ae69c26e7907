#include "reporters/view/diff/baseline.h"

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
    int errnum = pk_worker_start(&baseline->worker, read_baseline, baseline);
    return errnum ? pk_fail_errno(errnum, "cannot start a thread") : NULL;
}

void pk_baseline_deinit(struct pk_baseline *baseline)
{
    pk_worker_stop(&baseline->worker);
}
