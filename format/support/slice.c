#include "format/support/slice.h"

struct pk_bytes pk_slice_take_word(struct pk_bytes *text)
{
    size_t start = 0;
    while (start < text->size && pk_is_blank(text->data[start]))
        start++;
    size_t end = start;
    while (end < text->size && !pk_is_blank(text->data[end]))
        end++;
    struct pk_bytes word = {text->data + start, end - start};
    *text = pk_slice_after(*text, end);
    return word;
}

struct pk_bytes pk_slice_take_last_word(struct pk_bytes *text)
{
    struct pk_bytes all = pk_slice_trim_end(*text);
    size_t start = all.size;
    while (start && !pk_is_blank(all.data[start - 1]))
        start--;
    *text = pk_slice_trim_end(pk_slice_before(all, start));
    return pk_slice_after(all, start);
}

struct pk_bytes pk_slice_take_until(struct pk_bytes *text, char separator)
{
    const char *found = text->size ? memchr(text->data, separator, text->size) : NULL;
    struct pk_bytes part = found ? pk_slice_before(*text, (size_t)(found - text->data)) : *text;
    *text = pk_slice_after(*text, part.size + (found != NULL));
    return part;
}

static inline bool read_number(struct pk_bytes text, unsigned base, uint64_t *value)
{
    /* Each digit's value plus 1. A branch between figures and letters would be a coin toss. */
    static const uint8_t digits[256] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16,
    };
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = digits[(uint8_t)text.data[i]] - 1U;
        if (digit >= base || __builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    if (text.size)
        *value = number;
    return text.size;
}

bool pk_slice_decimal(struct pk_bytes text, uint64_t *value)
{
    return read_number(text, 10, value);
}

bool pk_slice_hex(struct pk_bytes text, uint64_t *value)
{
    return read_number(text, 16, value);
}

bool pk_slice_fixed_point(struct pk_bytes text, uint64_t *whole, uint64_t *billionths)
{
    if (!pk_slice_decimal(pk_slice_take_until(&text, '.'), whole))
        return false;
    *billionths = 0;
    uint64_t scale = 1000000000;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        scale /= 10;
        *billionths += scale * (uint64_t)(text.data[i] - '0');
    }
    return true;
}
