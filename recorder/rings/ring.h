/* One of the kernel's mapped buffers, which the events of one CPU write to. */
#pragma once

#include <linux/perf_event.h>

#include "format/support/vec.h"

/* Every CPU has one ring of each use that is needed. */
enum pk_ring_use {
    PK_RING_TRACKING,
    PK_RING_SAMPLES,
    PK_RING_STACKS, /* of traced events, which lose nothing else if it overflows */
    PK_RING_USES,
};

struct pk_ring {
    int fd; /* readable when the ring wants draining; events join it by SET_OUTPUT */
    uint32_t cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* a power of two */
    uint32_t wake_bytes;
    enum pk_ring_use use;
    uint64_t mark; /* how far it had been written at pk_ring_mark() */

    uint64_t event_id;      /* of an event that writes here, to which losses are put down */
    uint64_t kernel_lost;   /* what its events count as lost at the end */
    uint64_t reported_lost; /* those of them that LOST records have told of */
    uint64_t dropped;       /* records drained into a full queue, and not yet told of */
    uint64_t last_sample_ns;
    bool was_crowded; /* more than half full at some drain */
};

typedef PK_VEC(struct pk_ring) pk_ring_vec;

/* Adds a ring that wakes its reader once it holds `wake_bytes`. Returns 0 or an errno. */
int pk_rings_add(pk_ring_vec *rings, uint32_t cpu, size_t size, uint32_t wake_bytes);
void pk_rings_deinit(pk_ring_vec *rings);

/* Whether it is more than half full. Safe on any thread. */
bool pk_ring_is_crowded(const struct pk_ring *ring);

/* After a wake-up: whether it is still worth a round, or has just had one. */
bool pk_ring_wants_draining(const struct pk_ring *ring);

static inline void pk_ring_mark(struct pk_ring *ring)
{
    ring->mark = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Room for any record. */
struct pk_record_buffer {
    _Alignas(uint64_t) uint8_t bytes[UINT16_MAX];
};

/* Passes the record at `*position`, before the mark. One that wraps is joined in `scratch`. */
const struct perf_event_header *pk_ring_next(const struct pk_ring *ring, uint64_t *position,
                                             struct pk_record_buffer *scratch);

/* Gives the kernel what lies before `position`. */
static inline void pk_ring_release(struct pk_ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

typedef void pk_record_visitor(void *context, struct pk_ring *ring,
                               const struct perf_event_header *record);

/* Visits and releases what the ring holds now. */
void pk_ring_drain(struct pk_ring *ring, struct pk_record_buffer *scratch, pk_record_visitor *visit,
                   void *context);
