/* One event's block costs within a segment, by the segment's ids. */
#pragma once

#include "format/support/vec.h"

/* What blocks are made from, from the least telling to the most. */
enum pk_block_basis {
    PK_BASIS_SAMPLES, /* cost is the period of the samples in a basic block; count is samples */
    PK_BASIS_COUNTS,  /* branch records without cycles: cost and count are executions */
    PK_BASIS_CYCLES,  /* branch records: cost is cycles; count is executions */
};

/* What ran between two jumps that were taken one after the other. */
struct pk_jump_pair {
    uint64_t jumps; /* their ids, the earlier one's in the upper half; 0 for one that is unknown */
    uint64_t cost, count;
};
typedef PK_VEC(struct pk_jump_pair) pk_jump_pair_vec;

static inline uint32_t pk_earlier_jump(const struct pk_jump_pair *pair)
{
    return (uint32_t)(pair->jumps >> 32);
}

static inline uint32_t pk_later_jump(const struct pk_jump_pair *pair)
{
    return (uint32_t)pair->jumps;
}

struct pk_frame_tally {
    uint64_t period, samples;
};

/* Zeroed, it is empty. */
struct pk_block_tally {
    pk_jump_pair_vec pairs; /* a hash table, in which a free slot has no jumps */
    size_t pair_count;
    unsigned shift; /* from a hash to a slot */
    PK_VEC(struct pk_frame_tally) frames;
};

void pk_block_tally_deinit(struct pk_block_tally *tally);
void pk_block_tally_clear(struct pk_block_tally *tally);

/* One sample's branch records, newest first. */
struct pk_branch_stack {
    const uint32_t *jumps;
    const uint32_t *cycles; /* NULL to count executions */
    size_t count;
    bool unbroken; /* every branch type was recorded, so no other was taken between two */
};

void pk_block_tally_add_branches(struct pk_block_tally *tally, const struct pk_branch_stack *stack);

static inline void pk_block_tally_add_sample(struct pk_block_tally *tally, uint32_t frame,
                                             uint64_t period)
{
    pk_vec_extend(&tally->frames, (size_t)frame + 1);
    tally->frames.items[frame].period += period;
    tally->frames.items[frame].samples++;
}
