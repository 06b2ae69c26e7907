/* How large the rings are, and mapping them within the memory that this user may lock. */
#pragma once

#include "recorder/events/plan.h"
#include "recorder/rings/ring.h"

/* The size of ring that would suit the plan on a machine with this many CPUs. */
size_t pk_ring_size_wanted(const struct pk_plan *plan, size_t cpu_count);

/* The most that may wait for the decoder, which may be working through as much again. */
size_t pk_queue_size_wanted(const struct pk_plan *plan, size_t cpu_count);

/*
 * Maps a tracking ring for each CPU, which wakes at every record, then a sample ring for each, and
 * then, if the plan needs them, those for the stacks of traced events.
 * A `sample_bytes` of 0 asks for the size wanted, or failing that the largest that fits. Fits the
 * plan's stack copies to the result.
 */
struct pk_error *pk_rings_map(pk_ring_vec *rings, struct pk_plan *plan, const pk_u32_vec *cpus,
                              size_t sample_bytes);

/* size_t: a number of pages, or of bytes with K, M or G after it; rounded up to a power of two. */
pk_option_parser pk_parse_ring_size;
