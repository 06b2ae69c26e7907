#include "filters/spans/waits.h"

#include "format/stream.h"
#include "format/support/scanner.h"

void pk_waits_describe(struct pk_waits *waits, const struct pk_run *run)
{
    bool any = false;
    waits->is_wait.count = 0;
    for (size_t i = 0; i < run->event_count; i++) {
        pk_vec_push(&waits->is_wait, pk_event_is_wait(&run->events[i]));
        any |= waits->is_wait.items[i];
    }
    const char *limit = pk_run_fact(run, PK_FACT_WAIT_PIECE);
    waits->has_states = limit;
    if (!any)
        waits->longest_ns = 0;
    else if (!limit || !pk_text_decimal(pk_text_of(limit), &waits->longest_ns) ||
             !waits->longest_ns)
        waits->longest_ns = UINT64_MAX;
}

uint64_t pk_waits_earliest_ns(const struct pk_waits *waits, const struct pk_samples *samples)
{
    uint64_t earliest_ns = PK_NO_TIME;
    for (size_t row = 0; row < samples->count; row++)
        if (pk_waits_has(waits, samples, row) && samples->period[row] <= samples->time_ns[row])
            earliest_ns = PK_MIN(earliest_ns, pk_wait_stretch(samples, row).first);
    return earliest_ns;
}

void pk_wait_cutter_deinit(struct pk_wait_cutter *cutter)
{
    pk_vec_free(&cutter->windows);
    pk_vec_free(&cutter->copies);
}

struct crossed {
    size_t first, count; /* of the windows */
};

static struct crossed find_crossed(const pk_range_vec *windows, struct pk_range stretch)
{
    struct crossed crossed = {0};
    for (size_t end = windows->count; crossed.first < end;) {
        size_t middle = (crossed.first + end) / 2;
        if (windows->items[middle].last <= stretch.first)
            crossed.first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = crossed.first; i < windows->count && windows->items[i].first < stretch.last;
         i++)
        crossed.count++;
    return crossed;
}

static void cut_row(struct pk_wait_cutter *cutter, struct pk_samples *samples, size_t row,
                    size_t window_index)
{
    struct pk_range window = cutter->windows.items[window_index];
    struct pk_range whole = pk_wait_stretch(samples, row);
    uint32_t flags = samples->flags[row];
    /* What went before is outside, so the wait now begins here. */
    if (whole.first <= window.first)
        flags &= ~(uint32_t)PK_SAMPLE_CONTINUED;
    /* The row stays in its place, which may be after records of a later window. */
    if (whole.last > window.last)
        flags = (flags & ~(uint32_t)PK_RECORD_LATE) |
                (window_index + 1 < cutter->windows.count ? PK_RECORD_LATE : 0U);
    uint64_t end_ns = PK_MIN(whole.last, window.last);
    uint64_t period = end_ns - PK_MAX(whole.first, window.first);
    cutter->changed |= flags != samples->flags[row] || period != samples->period[row];
    samples->time_ns[row] = end_ns;
    samples->period[row] = period;
    samples->flags[row] = flags;
}

static void count_copies(struct pk_wait_cutter *cutter, const struct pk_waits *waits,
                         const struct pk_samples *samples)
{
    pk_vec_reserve(&cutter->copies, samples->count);
    for (size_t row = 0; row < samples->count; row++) {
        size_t count = pk_waits_has(waits, samples, row)
                           ? find_crossed(&cutter->windows, pk_wait_stretch(samples, row)).count
                           : 0;
        cutter->copies.items[row] = (uint32_t)PK_MAX(count, 1U);
        cutter->added += cutter->copies.items[row] - 1;
    }
}

void pk_wait_cutter_cut(struct pk_wait_cutter *cutter, const struct pk_waits *waits,
                        struct pk_reader *reader, struct pk_batch *batch)
{
    struct pk_samples *samples = &batch->samples;
    if (cutter->windows.count > 1)
        count_copies(cutter, waits, samples);
    if (cutter->added)
        pk_must(pk_reader_repeat_samples(reader, cutter->copies.items));
    for (size_t row = 0; row < samples->count;) {
        struct crossed crossed = {0};
        if (pk_waits_has(waits, samples, row))
            crossed = find_crossed(&cutter->windows, pk_wait_stretch(samples, row));
        for (size_t i = 0; i < crossed.count; i++)
            cut_row(cutter, samples, row + i, crossed.first + i);
        row += PK_MAX(crossed.count, 1U);
    }
}

void pk_wait_cutter_mark(const struct pk_wait_cutter *cutter, const struct pk_waits *waits,
                         const struct pk_samples *samples, uint8_t *keep)
{
    for (size_t row = 0; row < samples->count; row++)
        if (pk_waits_has(waits, samples, row))
            keep[row] = find_crossed(&cutter->windows, pk_wait_stretch(samples, row)).count != 0;
}
