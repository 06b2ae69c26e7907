#include "reporters/commands/live_report.h"

struct live_report {
    struct pk_report *report;
    struct pk_profile old; /* the table on show may point into it */
};

static void live_report_deinit(struct live_report *live)
{
    pk_profile_deinit(&live->old);
    pk_report_destroy(live->report);
}

static struct pk_error *add(void *context, const struct pk_step *step, uint32_t epoch)
{
    struct pk_report *report = ((struct live_report *)context)->report;
    report->profile.grouping.epoch = epoch;
    pk_profile_add(&report->profile, step);
    if (step->kind == PK_STEP_BATCH)
        pk_profile_resolve(&report->profile, step);
    return step->kind == PK_STEP_END ? pk_profile_check(&report->profile, report->scan) : NULL;
}

static bool forget(void *context, uint32_t epoch)
{
    struct live_report *live = context;
    struct pk_profile *profile = &live->report->profile;
    if (!profile->contexts.count)
        return false;
    pk_profile_deinit(&live->old);
    live->old = *profile;
    pk_profile_init_recent(profile, &live->old, epoch);
    return true;
}

static void tabulate(void *context, struct pk_table *table)
{
    pk_report_tabulate(((struct live_report *)context)->report, table);
}

struct pk_error *pk_report_live(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *report_options,
                                const struct pk_live_options *options,
                                const struct pk_table_options *table_options,
                                struct pk_destination *destination)
{
    PK_CLEANUP(live_report_deinit) struct live_report live = {0};
    struct pk_scan_options settled = *scan_options;
    settled.want |= PK_WANT_SETTLED;
    PK_TRY(pk_report_create(&settled, report_options, &live.report));
    if (pk_keys_have(&live.report->keys, "waker"))
        return pk_fail_usage("a waker is known only at the end of a wait; use pklatency --live");
    struct pk_live_source source = {.scan = live.report->scan,
                                    .noun = "samples",
                                    .browser.percent_limit = live.report->options.percent_limit,
                                    .context = &live,
                                    .add = add,
                                    .forget = forget,
                                    .tabulate = tabulate};
    return pk_live_show(&source, options, table_options, destination);
}
