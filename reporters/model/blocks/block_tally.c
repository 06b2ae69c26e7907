#include "reporters/model/blocks/block_tally.h"

enum {
    FIRST_SLOT_BITS = 8,
    SLOTS_A_PAIR = 4, /* so sparse that a search seldom takes a second step */
};

void pk_block_tally_deinit(struct pk_block_tally *tally)
{
    pk_vec_free(&tally->pairs);
    pk_vec_free(&tally->frames);
}

void pk_block_tally_clear(struct pk_block_tally *tally)
{
    tally->pairs.count = tally->pair_count = tally->frames.count = 0;
}

static size_t first_slot(uint64_t jumps, unsigned shift)
{
    return (size_t)(jumps * 0x9e3779b97f4a7c15U >> shift);
}

static struct pk_jump_pair *find_slot(const struct pk_block_tally *tally, uint64_t jumps)
{
    struct pk_jump_pair *slots = tally->pairs.items;
    size_t at = first_slot(jumps, tally->shift);
    while (slots[at].jumps && slots[at].jumps != jumps)
        at = (at + 1) & (tally->pairs.count - 1);
    return &slots[at];
}

static void grow(struct pk_block_tally *tally)
{
    PK_CLEANUP(pk_vec_free) pk_jump_pair_vec old = tally->pairs;
    tally->shift = old.count ? tally->shift - 1 : 64 - FIRST_SLOT_BITS;
    size_t count = (size_t)1 << (64 - tally->shift);
    tally->pairs = (pk_jump_pair_vec){pk_alloc(count, sizeof *old.items), count, count};
    pk_vec_each(pair, &old)
        if (pair->jumps)
            *find_slot(tally, pair->jumps) = *pair;
}

__attribute__((noinline)) static struct pk_jump_pair *find_or_add(struct pk_block_tally *tally,
                                                                  uint64_t jumps)
{
    if (tally->pair_count * SLOTS_A_PAIR >= tally->pairs.count)
        grow(tally);
    struct pk_jump_pair *pair = find_slot(tally, jumps);
    if (!pair->jumps) {
        *pair = (struct pk_jump_pair){.jumps = jumps};
        tally->pair_count += jumps != 0;
    }
    return pair;
}

void pk_block_tally_add_branches(struct pk_block_tally *tally, const struct pk_branch_stack *stack)
{
    if (!tally->pairs.count)
        grow(tally);
    const struct pk_branch_stack entries = *stack;
    struct pk_jump_pair *slots = tally->pairs.items;
    unsigned shift = tally->shift;
    uint64_t jumps = 0, mask = entries.unbroken ? UINT64_MAX : 0;
    for (size_t i = entries.count; i-- > 0;) {
        jumps = (jumps << 32 & mask) | entries.jumps[i];
        struct pk_jump_pair *pair = &slots[first_slot(jumps, shift)];
        if (__builtin_expect(pair->jumps != jumps, 0)) {
            pair = find_or_add(tally, jumps);
            slots = tally->pairs.items;
            shift = tally->shift;
        }
        uint32_t cost = entries.cycles ? entries.cycles[i] : 1;
        pair->cost += cost;
        pair->count += cost != 0;
    }
}
