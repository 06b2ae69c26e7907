#include "reporters/diff/baseline.h"

#include "reporters/diff/rows.h"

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
    pk_task_start(&baseline->task, read_baseline, baseline);
    return NULL;
}

void pk_baseline_deinit(struct pk_baseline *baseline)
{
    pk_task_deinit(&baseline->task);
}
