/* Memory that never moves and is freed all at once. A zeroed arena is empty. */
#pragma once

#include "format/support/memory.h"

struct pk_arena {
    struct pk_arena_block *newest;
    char *next;
    size_t left;
    size_t used; /* bytes handed out */
};

void pk_arena_deinit(struct pk_arena *arena);

/* Takes back all that was handed out, keeping one block for reuse. */
void pk_arena_clear(struct pk_arena *arena);

/* Uninitialised and 8-byte aligned. */
void *pk_arena_try_alloc(struct pk_arena *arena, size_t size);
void *pk_arena_alloc(struct pk_arena *arena, size_t size);

/* A copy with a NUL after it. */
char *pk_arena_try_copy(struct pk_arena *arena, const void *data, size_t size);
char *pk_arena_copy(struct pk_arena *arena, const void *data, size_t size);
char *pk_arena_strdup(struct pk_arena *arena, const char *text);
