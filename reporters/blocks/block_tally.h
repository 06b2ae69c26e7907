/* One event's block costs within a segment, in arrays indexed by the segment's ids. */
#pragma once

#include "format/support/vec.h"

/* What blocks are made from, from the least telling to the most. */
enum pk_block_basis {
    PK_BASIS_SAMPLES, /* cost is the period of the samples in a basic block; count is samples */
    PK_BASIS_COUNTS,  /* branch records without cycles: cost and count are executions */
    PK_BASIS_CYCLES,  /* branch records: cost is cycles; count is executions */
};

/* The block that a jump ends, with a copy of the jump's ends so that counting reads no more. */
struct pk_jump_tally {
    uint64_t cost, count;
    uint64_t start_offset; /* the lowest seen; the jump's own offset until there is one */
    uint64_t to_offset;
    uint32_t start_frame; /* or 0 */
    uint32_t to_frame;
    uint32_t from_symbol, to_symbol;
};

struct pk_frame_tally {
    uint64_t period, samples;
};

/* Zeroed, it is empty. */
struct pk_block_tally {
    PK_VEC(struct pk_jump_tally) jumps;
    PK_VEC(struct pk_frame_tally) frames;
};

void pk_block_tally_deinit(struct pk_block_tally *tally);

static inline void pk_block_tally_clear(struct pk_block_tally *tally)
{
    tally->jumps.count = tally->frames.count = 0;
}

/* One sample's branch records, newest first. */
struct pk_branch_stack {
    const uint32_t *jumps;
    const uint32_t *cycles; /* NULL to count executions */
    size_t count;
    bool unbroken; /* every branch type was recorded, so no other was taken between two */
};

void pk_block_tally_add_branches(struct pk_block_tally *tally,
                                 const struct pk_dictionary *dictionary,
                                 const struct pk_branch_stack *stack);

static inline void pk_block_tally_add_sample(struct pk_block_tally *tally, uint32_t frame,
                                             uint64_t period)
{
    pk_vec_extend(&tally->frames, (size_t)frame + 1);
    tally->frames.items[frame].period += period;
    tally->frames.items[frame].samples++;
}
