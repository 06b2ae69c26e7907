#include "readers/symbols/known_frames.h"

enum {
    PAGE = PK_KNOWN_PAGE_BYTES,
    BLOCK = PK_KNOWN_BLOCK_BYTES,
    FARTHEST = 1 << 30, /* bounds the list of pages */
};

void pk_known_frames_deinit(struct pk_known_frames *known)
{
    pk_map_deinit(&known->exact[0]);
    pk_map_deinit(&known->exact[1]);
    pk_vec_free(&known->pages);
    pk_arena_deinit(&known->arena);
    *known = (struct pk_known_frames){0};
}

struct pk_known_range pk_known_range_at(uint64_t offset, uint64_t function_start,
                                        uint32_t function_size)
{
    uint64_t at = offset % PAGE;
    uint64_t before = offset - function_start;
    if (before >= function_size || offset >= FARTHEST)
        return (struct pk_known_range){0};
    uint64_t first = (at - PK_MIN(at, before) + BLOCK - 1) / BLOCK * BLOCK;
    uint64_t end = PK_MIN(at + function_size - before, (uint64_t)PAGE) / BLOCK * BLOCK;
    if (at < first || at >= end)
        return (struct pk_known_range){0};
    return (struct pk_known_range){offset - at + first, (uint32_t)(end - first)};
}

void pk_known_frames_fill(struct pk_known_frames *known, struct pk_known_range range,
                          uint32_t frame)
{
    pk_vec_extend(&known->pages, range.start / PAGE + 1);
    uint32_t **page = &known->pages.items[range.start / PAGE];
    size_t size = PAGE / BLOCK * sizeof **page;
    if (!*page)
        *page = memset(pk_arena_alloc(&known->arena, size), 0, size);
    for (size_t i = 0; i < range.size / BLOCK; i++)
        (*page)[range.start % PAGE / BLOCK + i] = frame;
}
