/*
 * The checked way through input bytes. A read past the end yields zeros and sets `failed`, which
 * stays set: read a whole structure, then check once.
 */
#pragma once

#include <string.h>

#include "format/support/error.h"

struct pk_cursor {
    const uint8_t *at, *end;
    uint64_t end_offset; /* where `end` lies in the input */
    bool swap;           /* the input is big-endian */
    bool failed;
};

/* `offset` is where `data` lies in the input. */
static inline struct pk_cursor pk_cursor_over(const void *data, size_t size, uint64_t offset)
{
    const uint8_t *bytes = data ? data : "";
    return (struct pk_cursor){.at = bytes, .end = bytes + size, .end_offset = offset + size};
}

static inline size_t pk_cursor_left(const struct pk_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline uint64_t pk_cursor_offset(const struct pk_cursor *cursor)
{
    return cursor->end_offset - pk_cursor_left(cursor);
}

/* Fails the cursor where it stands. */
static inline void pk_cursor_fail(struct pk_cursor *cursor)
{
    cursor->end_offset = pk_cursor_offset(cursor);
    cursor->end = cursor->at;
    cursor->failed = true;
}

/* The next `size` bytes, or NULL. */
static inline const void *pk_cursor_take(struct pk_cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > pk_cursor_left(cursor), 0)) {
        pk_cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* The next `count` items, or NULL. They may be unaligned. */
static inline const void *pk_cursor_array(struct pk_cursor *cursor, uint64_t count, size_t size)
{
    uint64_t bytes;
    return pk_cursor_take(cursor, __builtin_mul_overflow(count, size, &bytes) ? UINT64_MAX : bytes);
}

/* A cursor over the next `size` bytes; a failed one when there are fewer. */
static inline struct pk_cursor pk_cursor_split(struct pk_cursor *cursor, uint64_t size)
{
    struct pk_cursor part = *cursor;
    if (!pk_cursor_take(cursor, size))
        return *cursor;
    part.end = cursor->at;
    part.end_offset = pk_cursor_offset(cursor);
    return part;
}

static inline uint8_t pk_cursor_u8(struct pk_cursor *cursor)
{
    const uint8_t *byte = pk_cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

#define PK_CURSOR_INTEGER(bits)                                              \
    static inline uint##bits##_t pk_cursor_u##bits(struct pk_cursor *cursor) \
    {                                                                        \
        uint##bits##_t value = 0;                                            \
        const void *bytes = pk_cursor_take(cursor, sizeof value);            \
        if (bytes)                                                           \
            memcpy(&value, bytes, sizeof value);                             \
        return cursor->swap ? __builtin_bswap##bits(value) : value;          \
    }
PK_CURSOR_INTEGER(16)
PK_CURSOR_INTEGER(32)
PK_CURSOR_INTEGER(64)

/* Unsigned LEB128 of at most ten bytes. */
static inline uint64_t pk_cursor_varint(struct pk_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = pk_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    pk_cursor_fail(cursor);
    return 0;
}

/* A NUL-terminated string; "" on failure. */
static inline const char *pk_cursor_text(struct pk_cursor *cursor)
{
    const uint8_t *nul = memchr(cursor->at, 0, pk_cursor_left(cursor));
    const char *text = pk_cursor_take(cursor, nul ? (uint64_t)(nul - cursor->at) + 1 : UINT64_MAX);
    return text ? text : "";
}

/* NULL, or a PK_DAMAGED error that says where `what` ran short. */
static inline struct pk_error *pk_cursor_check(const struct pk_cursor *cursor, const char *what)
{
    return cursor->failed ? pk_fail_damaged(pk_cursor_offset(cursor), "%s is malformed", what)
                          : NULL;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pk needs a little-endian host");
