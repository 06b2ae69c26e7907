/* Taking lines of text apart without copying them. */
#pragma once

#include <string.h>

#include "format/pkd.h"

static inline struct pk_bytes pk_slice_before(struct pk_bytes text, size_t end)
{
    return (struct pk_bytes){text.data, end};
}

static inline struct pk_bytes pk_slice_after(struct pk_bytes text, size_t start)
{
    return (struct pk_bytes){text.data + start, text.size - start};
}

static inline bool pk_slice_starts(struct pk_bytes text, const char *start)
{
    return text.size >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

static inline bool pk_slice_ends(struct pk_bytes text, const char *end)
{
    return text.size >= strlen(end) &&
           !memcmp(text.data + text.size - strlen(end), end, strlen(end));
}

static inline bool pk_slice_is(struct pk_bytes text, const char *other)
{
    return text.size == strlen(other) && pk_slice_starts(text, other);
}

static inline bool pk_slice_has(struct pk_bytes text, char character)
{
    return text.size && memchr(text.data, character, text.size);
}

static inline bool pk_is_blank(char character)
{
    return (unsigned char)character <= ' ' &&
           (character == ' ' || character == '\t' || character == '\r' || character == '\n');
}

static inline struct pk_bytes pk_slice_trim_end(struct pk_bytes text)
{
    while (text.size && pk_is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

static inline struct pk_bytes pk_slice_trim(struct pk_bytes text)
{
    while (text.size && pk_is_blank(*text.data))
        text = pk_slice_after(text, 1);
    return pk_slice_trim_end(text);
}

/* Each takes its result off `text`, and gives an empty slice when there is none. */
struct pk_bytes pk_slice_take_word(struct pk_bytes *text);
struct pk_bytes pk_slice_take_last_word(struct pk_bytes *text);
struct pk_bytes pk_slice_take_until(struct pk_bytes *text, char separator); /* drops it too */

/* False unless all of `text` is one number, which fits. */
bool pk_slice_decimal(struct pk_bytes text, uint64_t *value);
bool pk_slice_hex(struct pk_bytes text, uint64_t *value);

/* "12" or "12.5", in billionths. Further decimals are dropped. */
bool pk_slice_fixed_point(struct pk_bytes text, uint64_t *whole, uint64_t *billionths);
