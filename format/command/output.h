/*
 * Buffered text output. A write failure is sticky, and pk_output_flush() reports it. With an fd
 * of -1 the text gathers in memory.
 */
#pragma once

#include "format/support/vec.h"

struct pk_output {
    int fd; /* the caller's */
    int errnum;
    PK_VEC(char) text;
};

#define PK_OUTPUT_IN_MEMORY ((struct pk_output){.fd = -1})

void pk_output_deinit(struct pk_output *out);
struct pk_error *pk_output_flush(struct pk_output *out);

/* What an in-memory output holds, NUL-terminated, until the next write. */
const char *pk_output_string(struct pk_output *out);

/* Moves what an in-memory output holds to the end of `out`. */
void pk_output_take(struct pk_output *out, struct pk_output *gathered);

void pk_output_make_room(struct pk_output *out, size_t size);

/* The next `size` bytes, for the caller to fill. */
static inline char *pk_output_claim(struct pk_output *out, size_t size)
{
    if (__builtin_expect(size >= out->text.capacity - out->text.count, 0))
        pk_output_make_room(out, size);
    out->text.count += size;
    return out->text.items + out->text.count - size;
}

static inline void pk_output_bytes(struct pk_output *out, const void *data, size_t size)
{
    memcpy(pk_output_claim(out, size), data, size);
}

/* Our own text. Users' text goes through the functions of escape.h. */
static inline void pk_output_text(struct pk_output *out, const char *text)
{
    pk_output_bytes(out, text, strlen(text));
}

static inline void pk_output_char(struct pk_output *out, char character)
{
    *pk_output_claim(out, 1) = character;
}

static inline void pk_output_repeat(struct pk_output *out, char character, size_t count)
{
    memset(pk_output_claim(out, count), character, count);
}

/* Right-aligned in `width` columns filled with `pad`; a width of 0 adds nothing. */
void pk_output_decimal(struct pk_output *out, uint64_t value, unsigned width, char pad);
void pk_output_hex(struct pk_output *out, uint64_t value, unsigned width, char pad);
void pk_output_signed(struct pk_output *out, int64_t value, unsigned width);

static inline void pk_output_u64(struct pk_output *out, uint64_t value)
{
    pk_output_decimal(out, value, 0, ' ');
}

PK_PRINTF(2, 3) void pk_output_printf(struct pk_output *out, const char *format, ...);
