#include "reporters/blocks/block_tally.h"

void pk_block_tally_deinit(struct pk_block_tally *tally)
{
    pk_vec_free(&tally->jumps);
    pk_vec_free(&tally->frames);
}

static void add_new_jumps(struct pk_block_tally *tally, const struct pk_dictionary *dictionary)
{
    while (tally->jumps.count < dictionary->jump_count) {
        struct pk_jump jump = dictionary->jumps[tally->jumps.count];
        struct pk_frame from = dictionary->frames[jump.from];
        struct pk_frame to = dictionary->frames[jump.to];
        pk_vec_push(&tally->jumps, {.start_offset = from.offset,
                                    .to_offset = to.offset,
                                    .to_frame = jump.to,
                                    .from_symbol = from.symbol,
                                    .to_symbol = to.symbol});
    }
}

void pk_block_tally_add_branches(struct pk_block_tally *tally,
                                 const struct pk_dictionary *dictionary,
                                 const struct pk_branch_stack *stack)
{
    add_new_jumps(tally, dictionary);
    static const struct pk_jump_tally nowhere = {.to_offset = UINT64_MAX};
    const struct pk_branch_stack entries = *stack;
    struct pk_jump_tally *jumps = tally->jumps.items;
    const struct pk_jump_tally *previous = &nowhere;
    for (size_t i = entries.count; i-- > 0;) {
        struct pk_jump_tally *block = &jumps[entries.jumps[i]];
        uint32_t cost = entries.cycles ? entries.cycles[i] : 1;
        block->cost += cost;
        block->count += cost != 0;
        /* Each test alone is hard to predict; all three soon stop holding together. */
        bool starts_lower = (previous->to_offset < block->start_offset) &
                            (previous->to_symbol == block->from_symbol) & (cost != 0);
        if (__builtin_expect(starts_lower, 0) && entries.unbroken) {
            block->start_offset = previous->to_offset;
            block->start_frame = previous->to_frame;
        }
        previous = block;
    }
}
