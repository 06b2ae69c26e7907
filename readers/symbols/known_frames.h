/* The frames that one mapped file has in the open segment, by offset. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "format/support/vec.h"

enum {
    PK_KNOWN_PAGE_BYTES = 4096,
    PK_KNOWN_BLOCK_BYTES = 16, /* as functions are mostly aligned */
};

/* Zeroed, it is empty. Offsets are of a byte of the instruction: for a return address, the call. */
struct pk_known_frames {
    struct pk_map exact[2]; /* those of return addresses are in the second */

    /* Where one frame stands for many offsets. */
    uint32_t everywhere;
    PK_VEC(uint32_t *) pages; /* NULL, or a frame or 0 for each of its blocks */
    struct pk_arena arena;
};

void pk_known_frames_deinit(struct pk_known_frames *known);

/* Whole blocks of one page. */
struct pk_known_range {
    uint64_t start;
    uint32_t size;
};

/* The blocks around `offset` that lie within the function. Empty when its own does not, or is far
 * out. */
struct pk_known_range pk_known_range_at(uint64_t offset, uint64_t function_start,
                                        uint32_t function_size);

void pk_known_frames_fill(struct pk_known_frames *known, struct pk_known_range range,
                          uint32_t frame);

/* NULL when its page has no ranges. */
static inline const uint32_t *pk_known_block(const struct pk_known_frames *known, uint64_t offset)
{
    uint64_t number = offset / PK_KNOWN_PAGE_BYTES;
    const uint32_t *page = number < known->pages.count ? known->pages.items[number] : NULL;
    return page ? page + offset % PK_KNOWN_PAGE_BYTES / PK_KNOWN_BLOCK_BYTES : NULL;
}

/* Or 0. */
static inline uint32_t pk_known_frame(const struct pk_known_frames *known, uint64_t offset,
                                      bool is_return)
{
    const uint32_t *block = pk_known_block(known, offset);
    if (block && *block)
        return *block;
    return known->everywhere ?: (uint32_t)pk_map_get(&known->exact[is_return], offset);
}

/* Where pk_known_frame() will look first for an offset that is no return address, or NULL. */
static inline const void *pk_known_frame_home(const struct pk_known_frames *known, uint64_t offset)
{
    const struct pk_map *exact = &known->exact[0];
    const uint32_t *block = pk_known_block(known, offset);
    if (block || !exact->count)
        return block;
    return &exact->slots[pk_hash_u64(offset) & (exact->capacity - 1)];
}
