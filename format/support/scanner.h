/*
 * Taking apart text that need not end in a NUL, without copying it. A step that fails leaves the
 * scanner as it was. The no-break space of text copied from a web page or a mail passes for a
 * space.
 */
#pragma once

#include <string.h>

#include "format/support/memory.h"

/* ---- Pieces of text ---- */

static inline struct pk_bytes pk_text_between(const char *start, const char *end)
{
    return (struct pk_bytes){start, (size_t)(end - start)};
}

static inline struct pk_bytes pk_text_of(const char *text)
{
    return (struct pk_bytes){text, strlen(text)};
}

static inline struct pk_bytes pk_text_before(struct pk_bytes text, size_t end)
{
    return (struct pk_bytes){text.data, end};
}

static inline struct pk_bytes pk_text_after(struct pk_bytes text, size_t start)
{
    return (struct pk_bytes){text.data + start, text.size - start};
}

static inline bool pk_text_starts(struct pk_bytes text, const char *start)
{
    return text.size >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

static inline bool pk_text_ends(struct pk_bytes text, const char *end)
{
    return text.size >= strlen(end) &&
           !memcmp(text.data + text.size - strlen(end), end, strlen(end));
}

static inline bool pk_text_is(struct pk_bytes text, const char *other)
{
    return text.size == strlen(other) && pk_text_starts(text, other);
}

static inline bool pk_text_has(struct pk_bytes text, char character)
{
    return text.size && memchr(text.data, character, text.size);
}

static inline bool pk_is_blank(char character)
{
    return (unsigned char)character <= ' ' &&
           (character == ' ' || character == '\t' || character == '\r' || character == '\n');
}

static inline struct pk_bytes pk_text_trim_end(struct pk_bytes text)
{
    while (text.size && pk_is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

static inline struct pk_bytes pk_text_trim(struct pk_bytes text)
{
    while (text.size && pk_is_blank(*text.data))
        text = pk_text_after(text, 1);
    return pk_text_trim_end(text);
}

static inline struct pk_bytes pk_text_until_nul(struct pk_bytes text)
{
    return (struct pk_bytes){text.data, strnlen(text.data, text.size)};
}

/* Without its last LF or CRLF. */
static inline struct pk_bytes pk_text_chomped(struct pk_bytes text)
{
    text.size -= text.size && text.data[text.size - 1] == '\n';
    text.size -= text.size && text.data[text.size - 1] == '\r';
    return text;
}

/* ---- The scanner ---- */

struct pk_scanner {
    const char *at, *end;
};

static inline struct pk_scanner pk_scanner_over(struct pk_bytes text)
{
    const char *data = text.data ? text.data : "";
    return (struct pk_scanner){data, data + text.size};
}

static inline struct pk_bytes pk_scanner_rest(const struct pk_scanner *scanner)
{
    return pk_text_between(scanner->at, scanner->end);
}

/* The next character, or NUL at the end. */
static inline char pk_scanner_peek(const struct pk_scanner *scanner)
{
    if (scanner->at == scanner->end)
        return '\0';
    return *scanner->at;
}

static inline bool pk_scanner_take_space(struct pk_scanner *scanner)
{
    char next = pk_scanner_peek(scanner);
    size_t size = next == ' ';
    if (__builtin_expect(next == '\xc2', 0) && scanner->at + 1 < scanner->end &&
        scanner->at[1] == '\xa0')
        size = 2;
    scanner->at += size;
    return size;
}

static inline bool pk_scanner_take(struct pk_scanner *scanner, const char *expected)
{
    struct pk_scanner ahead = *scanner;
    for (; *expected; expected++)
        if (*expected == ' ' ? !pk_scanner_take_space(&ahead)
                             : ahead.at == ahead.end || *ahead.at++ != *expected)
            return false;
    *scanner = ahead;
    return true;
}

static inline bool pk_scanner_sees(const struct pk_scanner *scanner, const char *expected)
{
    struct pk_scanner ahead = *scanner;
    return pk_scanner_take(&ahead, expected);
}

/* Moves past the next occurrence of `expected`. */
static inline bool pk_scanner_find(struct pk_scanner *scanner, const char *expected)
{
    for (struct pk_scanner ahead = *scanner; ahead.at < ahead.end; ahead.at++) {
        if (pk_scanner_take(&ahead, expected)) {
            *scanner = ahead;
            return true;
        }
    }
    return false;
}

static inline bool pk_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool pk_is_word_character(char character)
{
    return (unsigned)((character | 0x20) - 'a') < 26 || character == '_' || pk_is_digit(character);
}

static inline struct pk_bytes pk_scanner_while(struct pk_scanner *scanner, bool (*test)(char))
{
    const char *start = scanner->at, *at = start;
    while (at < scanner->end && test(*at))
        at++;
    scanner->at = at;
    return pk_text_between(start, at);
}

/* Says whether there were any. */
static inline bool pk_scanner_blanks(struct pk_scanner *scanner)
{
    const char *start = scanner->at;
    do
        pk_scanner_while(scanner, pk_is_blank);
    while (pk_scanner_take_space(scanner));
    return scanner->at != start;
}

static inline struct pk_bytes pk_scanner_word(struct pk_scanner *scanner)
{
    return pk_scanner_while(scanner, pk_is_word_character);
}

/* The next line with its ending. */
static inline struct pk_bytes pk_scanner_line(struct pk_scanner *scanner)
{
    const char *start = scanner->at;
    const char *newline = memchr(start, '\n', pk_scanner_rest(scanner).size);
    scanner->at = newline ? newline + 1 : scanner->end;
    return pk_text_between(start, scanner->at);
}

/* Each digit's value plus 1. A branch between figures and letters would be a coin toss. */
extern const uint8_t pk_digits_of_any_case[256];

static inline bool pk_scanner_digits_of(struct pk_scanner *scanner, const uint8_t *digits,
                                        unsigned base, uint64_t *value)
{
    const char *at = scanner->at;
    uint64_t number = 0;
    for (; at < scanner->end; at++) {
        unsigned digit = digits[(uint8_t)*at] - 1U;
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    if (at == scanner->at)
        return false;
    scanner->at = at;
    *value = number;
    return true;
}

/* Digits in a base of at most 16, whose value fits. */
static inline bool pk_scanner_digits(struct pk_scanner *scanner, unsigned base, uint64_t *value)
{
    return pk_scanner_digits_of(scanner, pk_digits_of_any_case, base, value);
}

/* The digits after a decimal point, in billionths. It stops after nine, and there may be none. */
static inline uint64_t pk_scanner_fraction(struct pk_scanner *scanner)
{
    uint64_t billionths = 0;
    for (uint64_t place = 100000000; place && pk_is_digit(pk_scanner_peek(scanner)); place /= 10)
        billionths += place * (uint64_t)(*scanner->at++ - '0');
    return billionths;
}

/* A decimal number, or a hexadecimal one after 0x, perhaps negative. */
static inline bool pk_scanner_integer(struct pk_scanner *scanner, int64_t *value)
{
    struct pk_scanner ahead = *scanner;
    bool negative = pk_scanner_take(&ahead, "-");
    uint64_t magnitude;
    if (!pk_scanner_digits(&ahead, pk_scanner_take(&ahead, "0x") ? 16 : 10, &magnitude))
        return false;
    *value = (int64_t)(negative ? -magnitude : magnitude);
    *scanner = ahead;
    return true;
}

/* ---- Fields of a piece of text ---- */

/* Each takes its result off `text`, and gives empty text when there is none. Blanks part fields. */
struct pk_bytes pk_text_take_field(struct pk_bytes *text);
struct pk_bytes pk_text_take_last_field(struct pk_bytes *text);
struct pk_bytes pk_text_take_until(struct pk_bytes *text, char separator); /* drops it too */

/* A field of a symbol list: digits in either case, after an optional byte order mark or 0x. */
bool pk_text_take_hex(struct pk_bytes *text, uint64_t *value);

/* False unless all of `text` is one number, which fits. Hexadecimal digits are in lower case. */
bool pk_text_decimal(struct pk_bytes text, uint64_t *value);
bool pk_text_hex(struct pk_bytes text, uint64_t *value);

/* "12" or "12.5", in billionths. Further decimals are dropped. */
bool pk_text_fixed_point(struct pk_bytes text, uint64_t *whole, uint64_t *billionths);
