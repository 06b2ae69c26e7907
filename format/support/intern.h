/*
 * Interning: equal values get one dense id, counted from 1 in order of arrival. Id 0 is always
 * the row of zeros, or the empty string. A zeroed table is empty.
 */
#pragma once

#include "format/support/arena.h"
#include "format/support/vec.h"

#define PK_INTERN_FAILED UINT32_MAX

struct pk_intern_index {
    uint64_t *slots; /* the hash's high half above the id; 0 when free */
    size_t count, capacity;
};

/* Rows of one size, a multiple of 4, without padding. Adding a row may move the others. */
struct pk_rows {
    void *items;
    size_t count, capacity; /* count includes row 0 once any call has been made */
    struct pk_intern_index index;
};

uint32_t pk_rows_try_intern(struct pk_rows *rows, const void *row, size_t size);

/* Adds a row that interning will not find. */
uint32_t pk_rows_try_append(struct pk_rows *rows, const void *row, size_t size);

/* Spares a table the steps of growing to `count` rows in all. */
void pk_rows_expect(struct pk_rows *rows, size_t count, size_t size);

void pk_rows_clear(struct pk_rows *rows);
void pk_rows_deinit(struct pk_rows *rows);

static inline uint32_t pk_rows_intern(struct pk_rows *rows, const void *row, size_t size)
{
    uint32_t id = pk_rows_try_intern(rows, row, size);
    pk_must(id != PK_INTERN_FAILED);
    return id;
}

/* Byte strings. The bytes never move, and end in a NUL. */
struct pk_strings {
    struct pk_rows rows; /* of struct pk_bytes */
    struct pk_arena arena;
};

uint32_t pk_strings_try_intern(struct pk_strings *strings, const void *data, size_t size);
void pk_strings_clear(struct pk_strings *strings);
void pk_strings_deinit(struct pk_strings *strings);

static inline uint32_t pk_strings_intern(struct pk_strings *strings, const void *data, size_t size)
{
    uint32_t id = pk_strings_try_intern(strings, data, size);
    pk_must(id != PK_INTERN_FAILED);
    return id;
}

static inline uint32_t pk_strings_intern_text(struct pk_strings *strings, const char *text)
{
    return pk_strings_intern(strings, text, strlen(text));
}

static inline struct pk_bytes pk_strings_get(const struct pk_strings *strings, uint32_t id)
{
    return id ? ((const struct pk_bytes *)strings->rows.items)[id] : (struct pk_bytes){"", 0};
}
