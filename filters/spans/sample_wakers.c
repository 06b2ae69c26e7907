#include "filters/spans/sample_wakers.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

#include "format/support/map.h"

/* Other tickets are ids of names. */
#define PROMISE (1U << 31)
#define STILL_OPEN UINT32_MAX

struct known_wait {
    uint64_t start_ns;
    uint32_t ticket;
};

/* In order: those of the latest batch, and the one before them. */
typedef PK_VEC(struct known_wait) known_wait_vec;

struct pk_wakers {
    struct pk_spans *spans;
    struct pk_strings names;
    pk_u32_vec promises;         /* the name of each, or STILL_OPEN */
    struct pk_map thread_of_tid; /* index in `threads`, plus 1 */
    PK_VEC(known_wait_vec) threads;
};

void pk_waker_name(const struct pk_spans *spans, const struct pk_waker *waker, char *name,
                   size_t size)
{
    if (waker->interrupt)
        snprintf(name, size, "[%s]", pk_spans_text(spans, waker->interrupt));
    else
        snprintf(name, size, "%s", pk_spans_text(spans, waker->thread.comm));
}

static known_wait_vec *waits_of(struct pk_wakers *wakers, int32_t tid)
{
    uint64_t number = pk_map_get(&wakers->thread_of_tid, (uint32_t)tid);
    if (!number) {
        pk_vec_extend(&wakers->threads, number = wakers->threads.count + 1);
        pk_map_put(&wakers->thread_of_tid, (uint32_t)tid, number);
    }
    return &wakers->threads.items[number - 1];
}

/* The thread's latest wait if that is open, else NULL. */
static struct known_wait *open_wait(const struct pk_wakers *wakers, const known_wait_vec *waits)
{
    struct known_wait *last = waits->count ? &waits->items[waits->count - 1] : NULL;
    return last && pk_wakers_is_open(wakers, last->ticket) ? last : NULL;
}

static void take_ended(void *context, const struct pk_span *span)
{
    struct pk_wakers *wakers = context;
    char text[NAME_MAX] = "";
    if (span->waker)
        pk_waker_name(wakers->spans, span->waker, text, sizeof text);
    uint32_t name = pk_strings_intern_text(&wakers->names, text);
    known_wait_vec *waits = waits_of(wakers, span->thread.tid);
    struct known_wait *open = open_wait(wakers, waits);
    if (open) {
        wakers->promises.items[open->ticket & ~PROMISE] = name;
        waits->count--;
    }
    pk_vec_push(waits, {span->start_ns, name});
}

static void take_open(void *context, const struct pk_span *span)
{
    struct pk_wakers *wakers = context;
    known_wait_vec *waits = waits_of(wakers, span->thread.tid);
    if (open_wait(wakers, waits))
        return;
    pk_vec_push(waits, {span->start_ns, PROMISE | (uint32_t)wakers->promises.count});
    pk_vec_push(&wakers->promises, STILL_OPEN);
}

struct pk_wakers *pk_wakers_create(void)
{
    struct pk_wakers *wakers = PK_NEW(struct pk_wakers);
    wakers->spans = pk_spans_create(&(struct pk_spans_options){
        .kinds = PK_SPAN_BIT(PK_SPAN_WAIT),
        .details = PK_DETAIL_WAKERS,
        .handler = take_ended,
        .context = wakers,
    });
    return wakers;
}

static void forget_threads(struct pk_wakers *wakers)
{
    pk_vec_each(waits, &wakers->threads) {
        struct known_wait *open = open_wait(wakers, waits);
        if (open)
            wakers->promises.items[open->ticket & ~PROMISE] = 0;
        pk_vec_free(waits);
    }
    pk_vec_free(&wakers->threads);
    pk_map_clear(&wakers->thread_of_tid);
}

void pk_wakers_destroy(struct pk_wakers *wakers)
{
    if (!wakers)
        return;
    forget_threads(wakers);
    pk_map_deinit(&wakers->thread_of_tid);
    pk_spans_destroy(wakers->spans);
    pk_strings_deinit(&wakers->names);
    pk_vec_free(&wakers->promises);
    free(wakers);
}

uint32_t pk_wakers_wants(const struct pk_wakers *wakers)
{
    return pk_spans_wants(wakers->spans);
}

void pk_wakers_add(struct pk_wakers *wakers, const struct pk_run *run,
                   const struct pk_dictionary *dictionary, const struct pk_batch *batch)
{
    static const struct pk_gaps no_gaps; /* the pairing keeps the pointer */
    pk_vec_each(waits, &wakers->threads) {
        if (waits->count > 1) {
            waits->items[0] = waits->items[waits->count - 1];
            waits->count = 1;
        }
    }
    pk_spans_add(wakers->spans, run, dictionary, &no_gaps, batch);
    pk_spans_each_open(wakers->spans, take_open, wakers);
}

void pk_wakers_end_segment(struct pk_wakers *wakers)
{
    pk_spans_end_segment(wakers->spans);
}

void pk_wakers_end_run(struct pk_wakers *wakers)
{
    pk_spans_end_run(wakers->spans);
    forget_threads(wakers);
}

uint32_t pk_wakers_find(const struct pk_wakers *wakers, int32_t tid, uint64_t time_ns)
{
    uint64_t number = pk_map_get(&wakers->thread_of_tid, (uint32_t)tid);
    if (!number)
        return 0;
    const known_wait_vec *waits = &wakers->threads.items[number - 1];
    size_t low = 0, high = waits->count; /* around the first that starts at that time or later */
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (waits->items[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? waits->items[low - 1].ticket : 0;
}

bool pk_wakers_is_open(const struct pk_wakers *wakers, uint32_t ticket)
{
    return ticket & PROMISE && wakers->promises.items[ticket & ~PROMISE] == STILL_OPEN;
}

const char *pk_wakers_name(const struct pk_wakers *wakers, uint32_t ticket)
{
    assert(!pk_wakers_is_open(wakers, ticket));
    uint32_t name = ticket & PROMISE ? wakers->promises.items[ticket & ~PROMISE] : ticket;
    return pk_strings_get(&wakers->names, name).data;
}
