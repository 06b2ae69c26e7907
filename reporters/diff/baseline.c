#include "reporters/diff/baseline.h"

#include "format/support/command.h"
#include "reporters/diff/rows.h"

static void *read_baseline(void *context)
{
    struct pk_baseline *baseline = context;
    baseline->outcome = baseline->read(baseline->figures, baseline->scan);
    return NULL;
}

struct pk_error *pk_baseline_start(struct pk_baseline *baseline, struct pk_diff *diff,
                                   uint32_t want)
{
    PK_TRY(pk_diff_open_scan(diff, 0, want));
    baseline->scan = diff->scans.items[0];
    int errnum = pk_command_start_thread(&baseline->thread, read_baseline, baseline);
    baseline->is_reading = !errnum;
    return errnum ? pk_fail_errno(errnum, "cannot start a thread") : NULL;
}

struct pk_error *pk_baseline_await(struct pk_baseline *baseline)
{
    if (baseline->is_reading)
        pthread_join(baseline->thread, NULL);
    baseline->is_reading = false;
    return PK_TAKE(baseline->outcome);
}

void pk_baseline_deinit(struct pk_baseline *baseline)
{
    pk_error_free(pk_baseline_await(baseline));
}
