/* How large the rings are, and mapping them within the memory that this user may lock. */
#pragma once

#include "recorder/events/plan.h"
#include "recorder/rings/ring.h"

/* Of each CPU's rings. */
struct pk_ring_sizes {
    size_t tracking, samples;
    size_t stacks; /* or 0 */
    bool may_grow; /* this user could lock the next larger ones */
};

/*
 * `sample_bytes` is the user's choice. With 0, these are the sizes that suit the plan, or failing
 * that the largest that this user may lock.
 */
struct pk_ring_sizes pk_ring_sizes_choose(const struct pk_plan *plan, size_t cpu_count,
                                          size_t sample_bytes);

/* The most that may wait for the decoder, which may be working through as much again. */
size_t pk_queue_size_wanted(const struct pk_plan *plan, size_t cpu_count);

/*
 * Maps a tracking ring for each CPU, which wakes at every record, then a sample ring for each, and
 * then, if the plan needs them, those for the stacks of traced events.
 * They are as pk_ring_sizes_choose() says, or smaller where other recordings hold the memory. Fits
 * the plan's stack copies to them.
 */
struct pk_error *pk_rings_map(pk_ring_vec *rings, struct pk_plan *plan, const pk_u32_vec *cpus,
                              size_t sample_bytes, struct pk_ring_sizes *sizes);

/* size_t: a number of pages, or of bytes with K, M or G after it; rounded up to a power of two. */
pk_option_parser pk_parse_ring_size;
