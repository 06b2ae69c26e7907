#include "format/support/intern.h"

#include <assert.h>

#include "format/support/hash.h"
#include "format/support/map.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static bool resize_index(struct pk_intern_index *index, size_t capacity)
{
    assert(index->count < capacity && !(capacity & (capacity - 1)));
    uint64_t *slots = pk_try_alloc_slots(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < index->capacity; i++) {
        if (!index->slots[i])
            continue;
        size_t at = (index->slots[i] >> 32) & (capacity - 1);
        while (slots[at])
            at = (at + 1) & (capacity - 1);
        slots[at] = index->slots[i];
    }
    free(index->slots);
    *index = (struct pk_intern_index){slots, index->count, capacity};
    return true;
}

static bool grow_index(struct pk_intern_index *index)
{
    /* While it is small, moving the entries costs more than the room to spare. */
    return resize_index(index, PK_MAX(index->capacity * (index->capacity < 1U << 12 ? 8 : 2), 64U));
}

void pk_rows_expect(struct pk_rows *rows, size_t count, size_t size)
{
    size_t capacity = 64;
    while (capacity * 5 <= count * 8)
        capacity *= 2;
    pk_must(capacity <= rows->index.capacity || resize_index(&rows->index, capacity));
    pk_must(count < rows->capacity || pk_grow(&rows->items, &rows->capacity, count + 1, size));
}

/* Makes room for one more row, and adds row 0 to a new table. */
static bool make_room(struct pk_rows *rows, size_t size)
{
    assert(rows->count <= rows->capacity && rows->index.count <= rows->count);
    if (rows->count >= INT32_MAX)
        return false;
    if (rows->count + 2 > rows->capacity &&
        !pk_grow(&rows->items, &rows->capacity, rows->count + 2, size))
        return false;
    if (!rows->count) {
        memset(rows->items, 0, size);
        rows->count = 1;
    }
    return rows->index.count * 8 < rows->index.capacity * 5 || grow_index(&rows->index);
}

ALWAYS_INLINE bool has_room(const struct pk_rows *rows)
{
    return rows->count && rows->count < rows->capacity &&
           rows->index.count * 8 < rows->index.capacity * 5;
}

/* The slot whose row `same` accepts, or the free one where it belongs. */
ALWAYS_INLINE uint64_t *
find(const struct pk_rows *rows, uint32_t hash, const void *value, size_t size,
     bool (*same)(const void *items, uint32_t id, const void *value, size_t size))
{
    size_t mask = rows->index.capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint64_t *slot = &rows->index.slots[at];
        if (!*slot || (*slot >> 32 == hash && same(rows->items, (uint32_t)*slot, value, size)))
            return slot;
    }
}

ALWAYS_INLINE uint32_t add(struct pk_rows *rows, uint64_t *slot, uint32_t hash, const void *row,
                           size_t size)
{
    uint32_t id = (uint32_t)rows->count++;
    memcpy((char *)rows->items + id * size, row, size);
    *slot = pk_pair(hash, id);
    rows->index.count++;
    return id;
}

ALWAYS_INLINE bool same_row(const void *items, uint32_t id, const void *row, size_t size)
{
    return memcmp((const char *)items + id * size, row, size) == 0;
}

ALWAYS_INLINE uint32_t intern_row(struct pk_rows *rows, const void *row, size_t size)
{
    if (!has_room(rows) && !make_room(rows, size))
        return PK_INTERN_FAILED;
    uint32_t hash = (uint32_t)XXH3_64bits(row, size);
    uint64_t *slot = find(rows, hash, row, size, same_row);
    if (*slot || same_row(rows->items, 0, row, size))
        return (uint32_t)*slot;
    return add(rows, slot, hash, row, size);
}

uint32_t pk_rows_try_intern(struct pk_rows *rows, const void *row, size_t size)
{
    /* Stacks and frames are the hot rows: a constant size inlines their hash and comparison. */
    if (size == 8)
        return intern_row(rows, row, 8);
    return size == 16 ? intern_row(rows, row, 16) : intern_row(rows, row, size);
}

uint32_t pk_rows_try_append(struct pk_rows *rows, const void *row, size_t size)
{
    if (!has_room(rows) && !make_room(rows, size))
        return PK_INTERN_FAILED;
    memcpy((char *)rows->items + rows->count * size, row, size);
    return (uint32_t)rows->count++;
}

void pk_rows_clear(struct pk_rows *rows)
{
    if (rows->index.slots)
        memset(rows->index.slots, 0, rows->index.capacity * sizeof *rows->index.slots);
    rows->index.count = 0;
    rows->count = PK_MIN(rows->count, 1U);
}

void pk_rows_deinit(struct pk_rows *rows)
{
    free(rows->items);
    free(rows->index.slots);
    *rows = (struct pk_rows){0};
}

ALWAYS_INLINE bool same_string(const void *items, uint32_t id, const void *data, size_t size)
{
    const struct pk_bytes *string = (const struct pk_bytes *)items + id;
    return string->size == size && memcmp(string->data, data, size) == 0;
}

uint32_t pk_strings_try_intern(struct pk_strings *strings, const void *data, size_t size)
{
    struct pk_rows *rows = &strings->rows;
    if (!has_room(rows)) {
        if (!make_room(rows, sizeof(struct pk_bytes)))
            return PK_INTERN_FAILED;
        ((struct pk_bytes *)rows->items)->data = "";
    }
    if (!size)
        return 0;
    uint32_t hash = (uint32_t)XXH3_64bits(data, size);
    uint64_t *slot = find(rows, hash, data, size, same_string);
    if (*slot)
        return (uint32_t)*slot;
    struct pk_bytes copy = {pk_arena_try_copy(&strings->arena, data, size), size};
    return copy.data ? add(rows, slot, hash, &copy, sizeof copy) : PK_INTERN_FAILED;
}

void pk_strings_clear(struct pk_strings *strings)
{
    pk_rows_clear(&strings->rows);
    pk_arena_clear(&strings->arena);
}

void pk_strings_deinit(struct pk_strings *strings)
{
    pk_rows_deinit(&strings->rows);
    pk_arena_deinit(&strings->arena);
}
