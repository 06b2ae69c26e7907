#include "reporters/commands/live.h"

#include <poll.h>

#include "reporters/view/table/cell.h"

enum {
    EPOCHS_PER_WINDOW = 5,
    NS_PER_MS = 1000000,
    MAX_WAIT_MS = 1000,
};

static struct pk_error *parse_interval(const char *text, void *field)
{
    PK_TRY(pk_parse_u64(text, field));
    return *(uint64_t *)field ? NULL : pk_fail_usage("give at least 1 millisecond");
}

#define FIELD(member) offsetof(struct pk_live_options, member)

const struct pk_option pk_live_option_table[] = {
    {"live", 0, NULL, "keep showing the latest part of a stream", pk_parse_flag, FIELD(is_on)},
    {"interval", 0, "MS", "with --live, time between tables (1000)", parse_interval,
     FIELD(interval_ms)},
    {"window", 0, "MS", "with --live, how long a record counts (30000; 0 for ever)", pk_parse_u64,
     FIELD(window_ms)},
    {0},
};

struct live {
    const struct pk_live_options *options;
    const struct pk_table_options *table_options;
    const struct pk_live_source *source;
    struct pk_browser *browser; /* or NULL, to write to `out` */
    struct pk_output out;
    struct pk_table tables[2]; /* the browser holds one while the next is made */
    uint64_t drawn_count;
    uint64_t start_ms, drawn_ms;
    uint32_t first_epoch; /* the oldest that the source has */
    bool changed;
};

static void live_deinit(struct live *live)
{
    pk_browser_close(live->browser);
    pk_table_deinit(&live->tables[0]);
    pk_table_deinit(&live->tables[1]);
    pk_output_deinit(&live->out);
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
    live->source->tabulate(live->source->context, table);
    if (live->first_epoch > 1)
        pk_table_note(table, "Live: the %s of the last %s", live->source->noun,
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
    if (epoch > live->first_epoch + EPOCHS_PER_WINDOW &&
        live->source->forget(live->source->context, epoch - EPOCHS_PER_WINDOW)) {
        live->first_epoch = epoch - EPOCHS_PER_WINDOW;
        live->changed = true;
    }
    return live->changed ? draw(live) : NULL;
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
    struct pollfd input = {pk_input_fd(pk_scan_input(live->source->scan)), POLLIN, 0};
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
    pk_input_on_idle(pk_scan_input(live->source->scan), wait_for_input, live);
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(live->source->scan, &step));
        PK_TRY(live->source->add(live->source->context, &step, current_epoch(live)));
        if (step.kind != PK_STEP_BATCH)
            continue;
        live->changed = true;
        if (!ms_until_due(live))
            PK_TRY(refresh(live));
        if (live->browser)
            PK_TRY(pk_browser_serve(live->browser, -1, 0));
    }
    return draw(live);
}

static struct pk_error *follow_in_browser(struct live *live)
{
    PK_TRY(pk_browser_open(&live->source->browser, &live->browser));
    struct pk_error *error = draw(live);
    error = error ? error : follow(live);
    if (!error)
        pk_error_free(pk_browser_serve(live->browser, -1, -1));
    pk_browser_close(PK_TAKE(live->browser));
    return error ? error : pk_scan_finish(live->source->scan);
}

struct pk_error *pk_live_show(const struct pk_live_source *source,
                              const struct pk_live_options *options,
                              const struct pk_table_options *table_options,
                              struct pk_destination *destination)
{
    PK_CLEANUP(live_deinit)
    struct live live = {
        .options = options, .table_options = table_options, .source = source, .first_epoch = 1};
    live.start_ms = live.drawn_ms = now_ms();
    if (pk_table_wants_browser(table_options, destination))
        return follow_in_browser(&live);
    PK_TRY(pk_destination_open(destination, table_options->content));
    live.out.fd = destination->fd;
    PK_TRY(pk_destination_close(destination, follow(&live)));
    return pk_scan_finish(source->scan);
}
