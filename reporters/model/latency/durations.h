/*
 * A distribution of durations, in bounded memory. The first few are kept as they are; then each
 * doubling has 64 buckets, so that a bucket's middle is within 0.8% of all that it holds.
 */
#pragma once

#include "format/support/vec.h"

enum {
    PK_EXACT_DURATIONS = 256, /* up to this many, percentiles are exact */
    PK_BUCKET_BITS = 6,
    PK_DOUBLINGS = 64,
};

/* Zeroed, it is empty. */
struct pk_durations {
    uint64_t count;
    uint64_t total_ns; /* it stops short of UINT64_MAX */
    uint64_t least_ns, most_ns;
    double squares; /* of the durations, summed */

    pk_u64_vec exact;   /* until there are too many */
    pk_u64_vec buckets; /* from then on: counts, from `first_bucket` up */
    uint32_t first_bucket;
};

void pk_durations_deinit(struct pk_durations *durations);

void pk_durations_add(struct pk_durations *durations, uint64_t duration_ns);
void pk_durations_merge(struct pk_durations *durations, const struct pk_durations *more);

/* These need at least one duration. Ranks count from 1, the shortest. */
uint64_t pk_durations_at_rank(struct pk_durations *durations, uint64_t rank);

/* The shortest duration that at least this percentage of them do not exceed. */
uint64_t pk_durations_percentile(struct pk_durations *durations, unsigned percent);

static inline uint64_t pk_durations_mean(const struct pk_durations *durations)
{
    return durations->total_ns / durations->count;
}

/* The number of significant bits; the last doubling also has what is longer still. */
static inline unsigned pk_doubling_of(uint64_t duration_ns)
{
    return duration_ns ? PK_MIN(64U - (unsigned)__builtin_clzll(duration_ns), PK_DOUBLINGS - 1U)
                       : 0;
}

/* Adds the exact count of each doubling to `counts`. */
void pk_durations_count_doublings(const struct pk_durations *durations,
                                  uint64_t counts[PK_DOUBLINGS]);
