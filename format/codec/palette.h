/*
 * A palette gives a column's commonest stored values one byte each. Planes alone cannot see that
 * a few values of several bytes make up most rows, as hot stacks and a timer's jitter do.
 */
#pragma once

#include "format/support/memory.h"

enum {
    PK_PALETTE_ESCAPE = 255, /* the index of a value that is spelled out; also the largest size */
    PK_PALETTE_SLOTS = 4096,
};

struct pk_palette {
    uint64_t values[PK_PALETTE_ESCAPE + 1];
    size_t size;
    struct pk_palette_slot {
        uint32_t value;
        uint16_t votes, index;
    } slots[PK_PALETTE_SLOTS];
};

/* Fills the palette from a sample of the values. False when it would not repay its cost. */
bool pk_palette_choose(struct pk_palette *palette, const uint64_t *values, size_t count);

/* Writes an index for each value, and moves the escaped values to the front. Returns their count.
 */
size_t pk_palette_apply(const struct pk_palette *palette, uint64_t *values, size_t count,
                        uint8_t *indexes);
