#include "format/support/arena.h"

#include <assert.h>
#include <string.h>

enum {
    SMALLEST_BLOCK = 4096,
    LARGEST_BLOCK = 4 << 20,
    STRETCH = 64 << 10, /* prefaulted at a time */
};

struct pk_arena_block {
    struct pk_arena_block *older;
    size_t size;
    char data[];
};

static void free_blocks(struct pk_arena_block *block)
{
    while (block) {
        struct pk_arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void pk_arena_deinit(struct pk_arena *arena)
{
    free_blocks(arena->newest);
    *arena = (struct pk_arena){0};
}

void pk_arena_clear(struct pk_arena *arena)
{
    struct pk_arena_block *kept = arena->newest;
    if (!kept)
        return;
    free_blocks(PK_TAKE(kept->older));
    assert(arena->next + arena->left == kept->data + kept->size);
    *arena = (struct pk_arena){.newest = kept, .next = kept->data, .left = kept->size};
}

static bool add_block(struct pk_arena *arena, size_t needed)
{
    size_t doubled = arena->newest ? 2 * arena->newest->size : SMALLEST_BLOCK;
    size_t size = PK_MAX(needed, PK_MIN(doubled, (size_t)LARGEST_BLOCK));
    struct pk_arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return false;
    block->older = arena->newest;
    block->size = size;
    *arena = (struct pk_arena){block, block->data, size, arena->used};
    return true;
}

void *pk_arena_try_alloc(struct pk_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + 7) & ~(size_t)7;
    if ((size > arena->left || !arena->newest) && !add_block(arena, size))
        return NULL;
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    arena->used += size;
    if ((uintptr_t)memory / STRETCH != (uintptr_t)arena->next / STRETCH)
        pk_prefault(arena->next, PK_MIN(arena->left, (size_t)STRETCH));
    return memory;
}

void *pk_arena_alloc(struct pk_arena *arena, size_t size)
{
    void *memory = pk_arena_try_alloc(arena, size);
    pk_must(memory);
    return memory;
}

char *pk_arena_try_copy(struct pk_arena *arena, const void *data, size_t size)
{
    char *copy = pk_arena_try_alloc(arena, size + 1);
    if (copy && size)
        memcpy(copy, data, size);
    if (copy)
        copy[size] = '\0';
    return copy;
}

char *pk_arena_copy(struct pk_arena *arena, const void *data, size_t size)
{
    char *copy = pk_arena_try_copy(arena, data, size);
    pk_must(copy);
    return copy;
}

char *pk_arena_strdup(struct pk_arena *arena, const char *text)
{
    return pk_arena_copy(arena, text, strlen(text));
}
