#include "recorder/run/drain.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "readers/perf/decode/decoder.h"
#include "readers/runtimes/hotspot/hotspot.h"
#include "recorder/rings/layout.h"
#include "recorder/rings/overflow.h"
#include "recorder/system/threads.h"

enum {
    WAKE_BATCH = 64,
    /* A record this large may have had its stack copy shortened to fit. */
    FULL_RECORD_SIZE = UINT16_MAX & ~7,
};

struct pk_drain {
    struct pk_drain_setup setup;
    struct pk_worker worker;
    int epoll_fd, stop_fd;
    atomic_bool stopping;
    struct pk_drain_counts counts;
    struct pk_record_buffer scratch;
};

/* A copy is its size, that many bytes, and the length that the kernel could really read. */
static bool add_sample(const struct pk_drain *drain, const struct perf_event_header *record,
                       struct pk_sample_head *head, enum pk_priority priority)
{
    const struct pk_stack_copies *copies = &drain->setup.copies;
    const char *bytes = (const char *)record;
    size_t tail_size = sizeof(uint64_t) + copies->after_size;
    size_t span = sizeof(uint64_t) + copies->size + tail_size;
    bool has_copy = copies->size && record->size > span && record->size < FULL_RECORD_SIZE &&
                    *(const uint64_t *)(bytes + record->size - span) == copies->size;
    if (!has_copy) {
        size_t head_size = PK_MIN(sizeof *head, record->size);
        const struct pk_bytes parts[] = {{(const char *)head, head_size},
                                         {bytes + head_size, record->size - head_size}};
        return pk_queue_add(drain->setup.queue, priority, parts, PK_COUNT(parts));
    }

    const char *size_field = bytes + record->size - span, *tail = bytes + record->size - tail_size;
    /* At least a word stays, since a copy of size 0 has no length field. */
    uint64_t kept = PK_MIN((*(const uint64_t *)tail | 7) + 1, copies->size);
    size_t head_size = PK_MIN(sizeof *head, (size_t)(size_field - bytes));
    head->header.size -= (uint16_t)(copies->size - kept);
    const struct pk_bytes parts[] = {
        {(const char *)head, head_size},
        {bytes + head_size, (size_t)(size_field - bytes) - head_size},
        {(const char *)&kept, sizeof kept},
        {size_field + sizeof kept, kept},
        {tail, tail_size},
    };
    return pk_queue_add(drain->setup.queue, priority, parts, PK_COUNT(parts));
}

static bool add_sideband(const struct pk_drain *drain, const struct perf_event_header *record)
{
    struct pk_mapped_file file;
    if (drain->setup.namer && pk_perf_mapped_file(record, &file)) {
        file.time_ns = pk_record_trailer(record)->time_ns;
        pk_namer_pin(drain->setup.namer, &file);
        /* A JVM may be gone before its first sample would be decoded. */
        if (drain->setup.copies.size && pk_is_jvm_library(file.path))
            pk_queue_hurry(drain->setup.queue, file.time_ns);
    }
    return pk_queue_add(drain->setup.queue, PK_PRIORITY_SIDEBAND,
                        &(struct pk_bytes){(const char *)record, record->size}, 1);
}

static void take_sample(struct pk_drain *drain, struct pk_ring *ring,
                        const struct perf_event_header *record)
{
    struct pk_sample_head head = {0};
    memcpy(&head, record, PK_MIN(sizeof head, record->size));
    ring->last_sample_ns = head.time_ns;
    if (ring->use == PK_RING_STACKS) {
        drain->counts.lost_stacks += !add_sample(drain, record, &head, PK_PRIORITY_STACK);
        return;
    }
    bool is_replaced = pk_interpreters_replace(drain->setup.interpreters, &head);
    drain->counts.samples += is_replaced;
    if (drain->setup.meter && !pk_meter_take_sample(drain->setup.meter, &head, is_replaced))
        return;
    drain->counts.samples++;
    ring->dropped += !add_sample(drain, record, &head, PK_PRIORITY_SAMPLE);
}

static void take_record(void *context, struct pk_ring *ring, const struct perf_event_header *record)
{
    struct pk_drain *drain = context;
    struct pk_meter *meter = drain->setup.meter;
    if (!pk_dedup_keep(drain->setup.dedup, record))
        return;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(drain, ring, record);
        return;
    }
    if (ring->use == PK_RING_STACKS) /* its losses are read at the end */
        return;
    if (meter && !pk_meter_take_sideband(meter, ring, record))
        return;
    pk_interpreters_note(drain->setup.interpreters, record);
    bool queued = add_sideband(drain, record);
    if (record->type != PERF_RECORD_LOST) {
        ring->dropped += !queued;
        return;
    }
    uint64_t count = ((const struct pk_lost_record *)record)->count;
    ring->reported_lost += count;
    *(queued ? &drain->counts.lost : &ring->dropped) += count;
}

static void report_dropped(struct pk_drain *drain, struct pk_ring *ring, enum pk_priority priority)
{
    struct pk_lost_record record = {
        .header = {.type = PERF_RECORD_LOST, .size = sizeof record},
        .id = ring->event_id,
        .count = ring->dropped,
        .trailer = {.time_ns = pk_monotonic_ns(), .cpu = ring->cpu, .id = ring->event_id},
    };
    if (pk_queue_add(drain->setup.queue, priority,
                     &(struct pk_bytes){(const char *)&record, sizeof record}, 1)) {
        drain->counts.lost += ring->dropped;
        ring->dropped = 0;
    }
}

/*
 * The kernel tells of an overflow with the next record, and there will be none. Its count also
 * holds samples that were never taken, such as late ticks of a timer: all of it, if the ring never
 * filled, or if a strobe filled it with samples that were spare.
 */
static void count_untold_losses(struct pk_drain *drain, struct pk_ring *ring)
{
    const struct pk_meter *meter = drain->setup.meter;
    bool overflowed = ring->was_crowded && !(meter && pk_meter_strobes_into(meter, ring));
    if (ring->use == PK_RING_STACKS)
        drain->counts.lost_stacks += ring->kernel_lost;
    else if (ring->kernel_lost > ring->reported_lost)
        *(overflowed ? &ring->dropped : &drain->counts.missed) +=
            ring->kernel_lost - ring->reported_lost;
}

static void drain_rings(struct pk_drain *drain, bool last)
{
    uint64_t time_ns = pk_monotonic_ns();
    PK_LOCKED(&drain->setup.dedup->lock);
    pk_dedup_age(drain->setup.dedup, time_ns);
    drain->setup.rings->items->dropped += pk_interpreters_take_lost(drain->setup.interpreters);
    pk_vec_each(ring, drain->setup.rings) {
        /* The tracking rings come first, so the meter knows of each task before its samples. */
        if (drain->setup.meter && ring->use == PK_RING_SAMPLES && ring[-1].use == PK_RING_TRACKING)
            pk_meter_advance(drain->setup.meter, time_ns);
        if (ring->use != PK_RING_STACKS)
            pk_report_if_full(ring, drain->setup.queue);
        pk_ring_drain(ring, &drain->scratch, take_record, drain);
        if (last)
            count_untold_losses(drain, ring);
        if (ring->dropped)
            report_dropped(drain, ring, last ? PK_PRIORITY_FINAL : PK_PRIORITY_SAMPLE);
    }
    if (drain->setup.syscalls)
        drain->counts.lost +=
            pk_syscall_rings_drain(drain->setup.syscalls, drain->setup.queue, last);
    pk_interpreters_end_round(drain->setup.interpreters);
    pk_queue_end_round(drain->setup.queue, time_ns);
}

static struct pk_error *drain_until_stopped(void *context)
{
    struct pk_drain *drain = context;
    pk_favor_this_thread();
    for (bool last = false; !last;) {
        struct epoll_event woken[WAKE_BATCH];
        bool hurried =
            drain->setup.syscalls || pk_queue_is_hurried(drain->setup.queue, pk_monotonic_ns());
        epoll_wait(drain->epoll_fd, woken, WAKE_BATCH,
                   hurried ? PK_HURRIED_INTERVAL_MS : PK_ROUND_INTERVAL_MS);
        last = drain->stopping;
        drain_rings(drain, last);
    }
    return NULL;
}

static bool watch(const struct pk_drain *drain, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0;
}

static void destroy(struct pk_drain *drain)
{
    pk_close_at(&drain->epoll_fd);
    pk_close_at(&drain->stop_fd);
    free(drain);
}

struct pk_error *pk_drain_start(const struct pk_drain_setup *setup, struct pk_drain **drain)
{
    struct pk_drain *made = PK_NEW(struct pk_drain);
    made->setup = *setup;
    made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    made->stop_fd = eventfd(0, EFD_CLOEXEC);
    bool watching = made->epoll_fd >= 0 && made->stop_fd >= 0 && watch(made, made->stop_fd);
    pk_vec_each(ring, setup->rings)
        watching = watching && watch(made, ring->fd);
    int errnum = watching ? pk_worker_start(&made->worker, drain_until_stopped, made) : errno;
    if (errnum) {
        destroy(made);
        return pk_fail_errno(errnum, "cannot start to drain the rings");
    }
    *drain = made;
    return NULL;
}

struct pk_drain_counts pk_drain_finish(struct pk_drain *drain)
{
    if (!drain)
        return (struct pk_drain_counts){0};
    drain->stopping = true;
    eventfd_write(drain->stop_fd, 1);
    pk_worker_stop(&drain->worker);
    struct pk_drain_counts counts = drain->counts;
    destroy(drain);
    return counts;
}
