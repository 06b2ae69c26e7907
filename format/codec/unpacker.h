/* Takes a column's stored values out of its raw bytes: planes, perhaps behind a palette. */
#pragma once

#include "format/codec/coding.h"
#include "format/codec/palette.h"

struct pk_unpacker {
    const uint8_t *planes;
    size_t listed, width, next; /* the planes hold `listed` values */
    const uint8_t *indexes;     /* NULL without a palette */
    size_t palette_size;
    uint64_t values[PK_PALETTE_ESCAPE + PK_CODING_BLOCK]; /* the palette, then a block's escapes */
};

/* False when the entry's raw bytes cannot hold `rows` values. */
bool pk_unpacker_init(struct pk_unpacker *unpacker, const struct pk_entry *entry,
                      const uint8_t *raw, size_t rows);

/* Whether the next `count` values are plainly all the same; if so, gives it. Takes none. */
bool pk_unpacker_repeats(const struct pk_unpacker *unpacker, size_t count, uint64_t *value);

/* Passes values that pk_unpacker_repeats() has shown. */
void pk_unpacker_skip(struct pk_unpacker *unpacker, size_t count);

/* Takes at most PK_CODING_BLOCK values. False when an index is past its values. */
bool pk_unpacker_take(struct pk_unpacker *unpacker, uint64_t *block, size_t count);

static inline bool pk_unpacker_is_spent(const struct pk_unpacker *unpacker)
{
    return unpacker->next == unpacker->listed;
}
