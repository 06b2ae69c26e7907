#include "format/command/output.h"

#include <stdarg.h>
#include <stdio.h>

#include "format/support/source.h"

enum {
    FILE_BUFFER_SIZE = 64 << 10
};

void pk_output_deinit(struct pk_output *out)
{
    pk_vec_free(&out->text);
}

static void write_out(struct pk_output *out)
{
    if (out->fd < 0)
        return;
    if (!out->errnum)
        out->errnum = pk_write_all(out->fd, out->text.items, out->text.count);
    out->text.count = 0;
}

struct pk_error *pk_output_flush(struct pk_output *out)
{
    write_out(out);
    return out->errnum ? pk_fail_errno(out->errnum, "cannot write the output") : NULL;
}

const char *pk_output_string(struct pk_output *out)
{
    *pk_output_claim(out, 0) = '\0';
    return out->text.items;
}

void pk_output_take(struct pk_output *out, struct pk_output *gathered)
{
    write_out(out);
    if (out->fd < 0)
        pk_vec_append(&out->text, gathered->text.items, gathered->text.count);
    else if (!out->errnum)
        out->errnum = pk_write_all(out->fd, gathered->text.items, gathered->text.count);
    gathered->text.count = 0;
}

void pk_output_make_room(struct pk_output *out, size_t size)
{
    write_out(out);
    size_t least = out->fd < 0 ? 0 : FILE_BUFFER_SIZE;
    pk_vec_reserve(&out->text, PK_MAX(out->text.count + size + 1, least));
}

/* Claims the padding and `digits` more bytes, and returns their end. */
static char *claim_number(struct pk_output *out, unsigned digits, unsigned width, char pad)
{
    char *at = pk_output_claim(out, PK_MAX(digits, width));
    for (; width > digits; width--)
        *at++ = pad;
    return at + digits;
}

#define TENS(unit) (unit), (unit)*10, (unit)*100, (unit)*1000, (unit)*10000
#define PAIRS(tens)                                                                       \
#tens "0" #tens "1" #tens "2" #tens "3" #tens "4" #tens "5" #tens "6" #tens "7" #tens \
          "8" #tens "9"

static unsigned decimal_digits(uint64_t value)
{
    static const uint64_t powers[] = {TENS(1ULL), TENS(100000ULL), TENS(10000000000ULL),
                                      TENS(1000000000000000ULL)};
    /* 1233 / 4096 is the logarithm of 2, to within one digit in 64 bits. */
    unsigned fewer = (64U - (unsigned)__builtin_clzll(value | 1)) * 1233 >> 12;
    return fewer + ((value | 1) >= powers[fewer]);
}

void pk_output_decimal(struct pk_output *out, uint64_t value, unsigned width, char pad)
{
    static const char pairs[] =
        PAIRS(0) PAIRS(1) PAIRS(2) PAIRS(3) PAIRS(4) PAIRS(5) PAIRS(6) PAIRS(7) PAIRS(8) PAIRS(9);
    char *at = claim_number(out, decimal_digits(value), width, pad);
    for (; value >= 100; value /= 100)
        memcpy(at -= 2, pairs + value % 100 * 2, 2);
    if (value >= 10)
        memcpy(at - 2, pairs + value * 2, 2);
    else
        at[-1] = (char)('0' + value);
}

/* Eight digits, as they lie in memory. */
static inline uint64_t hex_digits(uint32_t value)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t spread = ((uint64_t)value << 16 | value) & 0x0000ffff0000ffff;
    spread = (spread << 8 | spread) & 0x00ff00ff00ff00ff;
    spread = __builtin_bswap64((spread << 4 | spread) & 15 * ones);
    return spread + '0' * ones + ((spread + 6 * ones) >> 4 & ones) * ('a' - '9' - 1);
}

/* Addresses and offsets vary in length, which a loop over the digits would mispredict. */
void pk_output_hex(struct pk_output *out, uint64_t value, unsigned width, char pad)
{
    enum {
        MOST = 16
    };
    unsigned digits = (67U - (unsigned)__builtin_clzll(value | 1)) / 4;
    unsigned size = PK_MAX(digits, width);
    char *at = pk_output_claim(out, size + MOST);
    out->text.count -= MOST;
    for (unsigned padded = 0; padded < size; padded += MOST)
        memset(at + padded, pad, MOST);
    value <<= 4 * (MOST - digits);
    uint64_t text[] = {hex_digits((uint32_t)(value >> 32)), hex_digits((uint32_t)value)};
    memcpy(at + size - digits, &text[0], sizeof *text);
    memcpy(at + size - digits + sizeof *text, &text[1], sizeof *text);
}

void pk_output_signed(struct pk_output *out, int64_t value, unsigned width)
{
    if (value >= 0) {
        pk_output_decimal(out, (uint64_t)value, width, ' ');
        return;
    }
    unsigned digits = decimal_digits(-(uint64_t)value);
    claim_number(out, 1, width > digits ? width - digits : 0, ' ')[-1] = '-';
    pk_output_u64(out, -(uint64_t)value);
}

void pk_output_printf(struct pk_output *out, const char *format, ...)
{
    for (size_t needed = 64;;) {
        char *at = pk_output_claim(out, needed);
        out->text.count -= needed;
        size_t room = out->text.capacity - out->text.count;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(at, room, format, arguments);
        va_end(arguments);
        pk_must(length >= 0);
        needed = (size_t)length;
        if (needed < room) {
            out->text.count += needed;
            return;
        }
    }
}
