#include "reporters/commands/live.h"

#include <poll.h>

#include "reporters/view/browser/browser.h"
#include "reporters/view/table/cell.h"

enum {
    EPOCHS_PER_WINDOW = 5,
    NS_PER_MS = 1000000,
    MAX_WAIT_MS = 1000,
};

struct live {
    const struct pk_live_options *options;
    const struct pk_table_options *table_options;
    struct pk_report *report;
    struct pk_browser *browser; /* or NULL, to write to `out` */
    struct pk_output out;
    struct pk_table tables[2]; /* the browser holds one while the next is made */
    uint64_t drawn_count;
    uint64_t start_ms, drawn_ms;
    uint32_t first_epoch; /* the oldest that the profile has */
    bool changed;
};

static void live_deinit(struct live *live)
{
    pk_browser_close(live->browser);
    pk_table_deinit(&live->tables[0]);
    pk_table_deinit(&live->tables[1]);
    pk_output_deinit(&live->out);
    pk_report_destroy(live->report);
}

static uint64_t now_ms(void)
{
    return pk_monotonic_ns() / NS_PER_MS;
}

static uint32_t current_epoch(const struct live *live)
{
    if (!live->options->window_ms)
        return 1;
    uint64_t epoch_ms = (live->options->window_ms - 1) / EPOCHS_PER_WINDOW + 1;
    return 1 + (uint32_t)((now_ms() - live->start_ms) / epoch_ms);
}

static struct pk_error *draw(struct live *live)
{
    struct pk_table *table = &live->tables[live->drawn_count++ % 2];
    pk_table_deinit(table);
    pk_report_tabulate(live->report, table);
    if (live->first_epoch > 1)
        pk_table_note(table, "Live: the samples of the last %s",
                      pk_table_number(table, (double)live->options->window_ms * NS_PER_MS,
                                      PK_STYLE_NS, NULL));
    live->changed = false;
    if (live->browser) {
        pk_browser_show(live->browser, table);
        return NULL;
    }
    if (live->drawn_count > 1)
        pk_output_char(&live->out, '\n');
    pk_table_write(&live->out, table, live->table_options);
    return pk_output_flush(&live->out);
}

static struct pk_error *draw_if_changed(struct live *live)
{
    uint32_t epoch = current_epoch(live);
    struct pk_profile *profile = &live->report->profile;
    if (epoch <= live->first_epoch + EPOCHS_PER_WINDOW || !profile->contexts.count)
        return live->changed ? draw(live) : NULL;
    /* The table on show points into the old profile until it is replaced. */
    PK_CLEANUP(pk_profile_deinit) struct pk_profile old = *profile;
    live->first_epoch = epoch - EPOCHS_PER_WINDOW;
    pk_profile_init_recent(profile, &old, live->first_epoch);
    return draw(live);
}

/* The interval starts afterwards, so a table that is slow to make leaves time for the input. */
static struct pk_error *refresh(struct live *live)
{
    PK_TRY(draw_if_changed(live));
    live->drawn_ms = now_ms();
    return NULL;
}

static int ms_until_due(const struct live *live)
{
    uint64_t passed_ms = now_ms() - live->drawn_ms, interval_ms = live->options->interval_ms;
    return (int)PK_MIN(interval_ms - PK_MIN(passed_ms, interval_ms), (uint64_t)MAX_WAIT_MS);
}

static struct pk_error *wait_for_input(void *context)
{
    struct live *live = context;
    struct pollfd input = {pk_input_fd(pk_scan_input(live->report->scan)), POLLIN, 0};
    for (;;) {
        if (!ms_until_due(live))
            PK_TRY(refresh(live));
        if (live->browser)
            PK_TRY(pk_browser_serve(live->browser, input.fd, ms_until_due(live)));
        if (poll(&input, 1, live->browser ? 0 : ms_until_due(live)) > 0)
            return NULL;
    }
}

static struct pk_error *follow(struct live *live)
{
    struct pk_profile *profile = &live->report->profile;
    pk_input_on_idle(pk_scan_input(live->report->scan), wait_for_input, live);
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(live->report->scan, &step));
        profile->grouping.epoch = current_epoch(live);
        pk_profile_add(profile, &step);
        if (step.kind != PK_STEP_BATCH)
            continue;
        pk_profile_resolve(profile, &step);
        live->changed = true;
        if (!ms_until_due(live))
            PK_TRY(refresh(live));
        if (live->browser)
            PK_TRY(pk_browser_serve(live->browser, -1, 0));
    }
    PK_TRY(pk_profile_check(profile, live->report->scan));
    return draw(live);
}

static struct pk_error *follow_in_browser(struct live *live)
{
    struct pk_browser_options options = {.percent_limit = live->report->options.percent_limit};
    PK_TRY(pk_browser_open(&options, &live->browser));
    struct pk_error *error = draw(live);
    error = error ? error : follow(live);
    if (!error)
        pk_error_free(pk_browser_serve(live->browser, -1, -1));
    pk_browser_close(PK_TAKE(live->browser));
    return error ? error : pk_scan_finish(live->report->scan);
}

struct pk_error *pk_report_live(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *report_options,
                                const struct pk_live_options *options,
                                const struct pk_table_options *table_options,
                                struct pk_destination *destination)
{
    PK_CLEANUP(live_deinit)
    struct live live = {.options = options, .table_options = table_options, .first_epoch = 1};
    struct pk_scan_options settled = *scan_options;
    settled.want |= PK_WANT_SETTLED;
    PK_TRY(pk_report_create(&settled, report_options, &live.report));
    live.start_ms = live.drawn_ms = now_ms();
    if (pk_table_wants_browser(table_options, destination))
        return follow_in_browser(&live);
    PK_TRY(pk_destination_open(destination, PK_CONTENT_TEXT));
    live.out.fd = destination->fd;
    PK_TRY(pk_destination_close(destination, follow(&live)));
    return pk_scan_finish(live.report->scan);
}
