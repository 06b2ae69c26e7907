#include "format/codec/palette.h"

#include <assert.h>
#include <string.h>

enum {
    FEWEST_ROWS = 512,
    MOST_SAMPLED = 6000,
    FEWEST_VOTES = 3,
    MOST_VOTES_TOLD_APART = 255,
};

static size_t slot_of(uint64_t value)
{
    return (uint32_t)value * 0x9e3779b1U >> 20;
}

/* Each slot elects the value that outnumbers the others that fall in it. */
static size_t vote(struct pk_palette *palette, const uint64_t *values, size_t count)
{
    /* An odd stride does not keep to one CPU where they take turns. */
    size_t stride = count / MOST_SAMPLED | 1;
    memset(palette->slots, 0, sizeof palette->slots);
    for (size_t i = 0; i < count; i += stride) {
        struct pk_palette_slot *slot = &palette->slots[slot_of(values[i])];
        uint32_t value = (uint32_t)values[i];
        uint32_t leader = value ^ ((value ^ slot->value) & -(uint32_t)(slot->votes != 0));
        slot->value = leader;
        slot->votes = (uint16_t)(slot->votes + 2 * (leader == value) - 1);
    }
    return (count + stride - 1) / stride;
}

static unsigned votes_to_qualify(const struct pk_palette *palette)
{
    uint16_t slots_with[MOST_VOTES_TOLD_APART + 1] = {0};
    for (size_t i = 0; i < PK_PALETTE_SLOTS; i++)
        if (palette->slots[i].votes >= FEWEST_VOTES)
            slots_with[PK_MIN(palette->slots[i].votes, MOST_VOTES_TOLD_APART)]++;
    unsigned votes = MOST_VOTES_TOLD_APART;
    for (unsigned taken = slots_with[votes];
         votes > FEWEST_VOTES && taken + slots_with[votes - 1] <= PK_PALETTE_ESCAPE;)
        taken += slots_with[--votes];
    return votes;
}

bool pk_palette_choose(struct pk_palette *palette, const uint64_t *values, size_t count)
{
    if (count < FEWEST_ROWS)
        return false;
    size_t sampled = vote(palette, values, count);
    unsigned needed = votes_to_qualify(palette);
    size_t covered = 0;
    palette->size = 0;
    for (struct pk_palette_slot *slot = palette->slots; slot < palette->slots + PK_PALETTE_SLOTS;
         slot++) {
        slot->index = PK_PALETTE_ESCAPE;
        if (slot->votes < needed || palette->size == PK_PALETTE_ESCAPE)
            continue;
        slot->index = (uint16_t)palette->size;
        palette->values[palette->size++] = slot->value;
        covered += slot->votes;
    }
    assert(palette->size <= PK_PALETTE_ESCAPE && covered <= sampled);
    return covered >= sampled / 4;
}

size_t pk_palette_apply(const struct pk_palette *palette, uint64_t *values, size_t count,
                        uint8_t *restrict indexes)
{
    size_t escaped = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        struct pk_palette_slot slot = palette->slots[slot_of(value)];
        /* No branch: which values are common cannot be predicted. */
        uint8_t index = (uint8_t)(slot.index | -(unsigned)(slot.value != value));
        indexes[i] = index;
        values[escaped] = value;
        escaped += index == PK_PALETTE_ESCAPE;
    }
    return escaped;
}
