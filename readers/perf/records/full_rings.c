#include "readers/perf/records/full_rings.h"

#include <assert.h>

enum {
    SMALLEST_RING_BYTES = 4096,
    USUAL_RING_BYTES = 512 << 10,
    MAPPING_RECORD_BYTES = 256, /* with a path of ordinary length */
    MOST_FOUND = 1024,
    /* A sample that interrupts the writing of another record gets into the ring before it. */
    NESTING_NS = 500000,
};

static bool ends_in_mappings(const struct pk_perf_full_rings *rings)
{
    return rings->mapping_bytes && rings->bytes - rings->mapping_bytes < MAPPING_RECORD_BYTES;
}

static void add_found(struct pk_perf_full_rings *rings)
{
    if (rings->found.count == MOST_FOUND)
        return;
    struct pk_perf_full_ring ring = {rings->last_ns + 1, ends_in_mappings(rings) &&
                                                             rings->ring_bytes >= USUAL_RING_BYTES};
    size_t at = rings->found.count;
    pk_vec_push(&rings->found, ring);
    for (; at && rings->found.items[at - 1].time_ns < ring.time_ns; at--)
        rings->found.items[at] = rings->found.items[at - 1];
    rings->found.items[at] = ring;
    rings->due_ns = PK_MIN(rings->due_ns, ring.time_ns);
}

void pk_perf_full_rings_end_run(struct pk_perf_full_rings *rings)
{
    size_t next_size = ends_in_mappings(rings) ? MAPPING_RECORD_BYTES : rings->last_size;
    if (rings->bytes && rings->bytes + next_size >= rings->ring_bytes)
        add_found(rings);
    rings->bytes = rings->mapping_bytes = rings->ring_bytes = 0;
}

void pk_perf_full_rings_examine(struct pk_perf_full_rings *rings, uint32_t type, uint64_t time_ns,
                                size_t size)
{
    bool is_mapping = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
    /* It is the first that a ring gets after it has been emptied. */
    if (type == PERF_RECORD_LOST) {
        rings->reported_ns = PK_MAX(rings->reported_ns, time_ns);
        pk_perf_full_rings_end_run(rings);
    }
    if (time_ns + NESTING_NS < rings->last_ns)
        pk_perf_full_rings_end_run(rings);
    rings->ring_bytes = PK_MAX(rings->ring_bytes, (size_t)SMALLEST_RING_BYTES);
    /* When the process has moved to the next ring's CPU, times go on rising. */
    if (rings->bytes + size >= rings->ring_bytes && ends_in_mappings(rings) && !is_mapping)
        add_found(rings);
    while (rings->bytes + size >= rings->ring_bytes)
        rings->ring_bytes *= 2;
    if (is_mapping)
        rings->mapping_bytes = rings->bytes + size;
}

bool pk_perf_full_rings_pass(struct pk_perf_full_rings *rings)
{
    assert(rings->found.count);
    struct pk_perf_full_ring ring = rings->found.items[--rings->found.count];
    rings->due_ns =
        rings->found.count ? rings->found.items[rings->found.count - 1].time_ns : UINT64_MAX;
    bool is_believed = ring.is_evident || rings->reported_ns >= ring.time_ns;
    if (is_believed)
        rings->passed_ns = ring.time_ns;
    return is_believed;
}
