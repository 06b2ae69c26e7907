/*
 * The kernel tells of a loss only with the next record in that ring, which may come late or never.
 * But perf copies each ring in one piece, so a run of rising times that just fits a power of two
 * shows when a ring was full.
 */
#pragma once

#include <linux/perf_event.h>

#include "format/support/vec.h"

struct pk_perf_full_ring {
    uint64_t time_ns; /* just after its last record */
    bool is_evident;  /* it needs no report of a loss to be believed */
};

/* Zeroed but for `due_ns`, which is UINT64_MAX, it has seen nothing. */
struct pk_perf_full_rings {
    /* The run so far. */
    uint64_t last_ns;
    size_t bytes, last_size;
    size_t ring_bytes;    /* the least power of two that could hold it */
    size_t mapping_bytes; /* where its last mapping record ends, or 0 */

    uint64_t reported_ns;                   /* of the latest record that tells of a loss */
    PK_VEC(struct pk_perf_full_ring) found; /* not yet passed, latest first */
    uint64_t due_ns;                        /* of the earliest of those, or UINT64_MAX */
    uint64_t passed_ns;                     /* of the last that was believed, or 0 */
};

/* The rare half of the next function. */
void pk_perf_full_rings_examine(struct pk_perf_full_rings *rings, uint32_t type, uint64_t time_ns,
                                size_t size);

/* Takes each record that has a time, in the order of the file. */
static inline void pk_perf_full_rings_follow(struct pk_perf_full_rings *rings, uint32_t type,
                                             uint64_t time_ns, size_t size)
{
    if (type != PERF_RECORD_SAMPLE || time_ns < rings->last_ns ||
        rings->bytes + size >= rings->ring_bytes)
        pk_perf_full_rings_examine(rings, type, time_ns, size);
    rings->last_ns = time_ns;
    rings->last_size = size;
    rings->bytes += size;
}

/* Call it at the end of a round. */
void pk_perf_full_rings_end_run(struct pk_perf_full_rings *rings);

/* Passes the ring that is due. Returns whether it is believed to have lost records. */
bool pk_perf_full_rings_pass(struct pk_perf_full_rings *rings);
