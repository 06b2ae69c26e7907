#include "format/support/scanner.h"

#define LOWER_CASE_DIGITS ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16

static const uint8_t digits_of_lower_case[256] = {LOWER_CASE_DIGITS};
const uint8_t pk_digits_of_any_case[256] = {LOWER_CASE_DIGITS, ['A'] = 11, 12, 13, 14, 15, 16};

static inline bool is_not_blank(char character)
{
    return !pk_is_blank(character);
}

/* Moves to the next blank, eight bytes at a time while all of them are above the space. */
static inline struct pk_bytes rest_of_field(struct pk_scanner *scanner)
{
    const uint64_t ones = 0x0101010101010101;
    const char *start = scanner->at;
    uint64_t word;
    while (pk_scanner_rest(scanner).size >= sizeof word) {
        memcpy(&word, scanner->at, sizeof word);
        uint64_t low = (word - (' ' + 1) * ones) & ~word & 0x80 * ones;
        if (low) {
            scanner->at += __builtin_ctzll(low) / 8;
            break;
        }
        scanner->at += sizeof word;
    }
    pk_scanner_while(scanner, is_not_blank);
    return pk_text_between(start, scanner->at);
}

struct pk_bytes pk_text_take_field(struct pk_bytes *text)
{
    struct pk_scanner scanner = pk_scanner_over(*text);
    pk_scanner_while(&scanner, pk_is_blank);
    struct pk_bytes field = rest_of_field(&scanner);
    *text = pk_scanner_rest(&scanner);
    return field;
}

struct pk_bytes pk_text_take_last_field(struct pk_bytes *text)
{
    struct pk_bytes all = pk_text_trim_end(*text);
    size_t start = all.size;
    while (start && !pk_is_blank(all.data[start - 1]))
        start--;
    *text = pk_text_trim_end(pk_text_before(all, start));
    return pk_text_after(all, start);
}

struct pk_bytes pk_text_take_until(struct pk_bytes *text, char separator)
{
    const char *found = text->size ? memchr(text->data, separator, text->size) : NULL;
    struct pk_bytes part = found ? pk_text_between(text->data, found) : *text;
    *text = pk_text_after(*text, part.size + (found != NULL));
    return part;
}

static inline bool is_number(struct pk_bytes text, const uint8_t *digits, unsigned base,
                             uint64_t *value)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    uint64_t number;
    if (!pk_scanner_digits_of(&scanner, digits, base, &number) || scanner.at != scanner.end)
        return false;
    *value = number;
    return true;
}

bool pk_text_take_hex(struct pk_bytes *text, uint64_t *value)
{
    struct pk_scanner field = pk_scanner_over(pk_text_take_field(text));
    pk_scanner_take(&field, "\xef\xbb\xbf");
    pk_scanner_take(&field, "0x");
    return is_number(pk_scanner_rest(&field), pk_digits_of_any_case, 16, value);
}

bool pk_text_decimal(struct pk_bytes text, uint64_t *value)
{
    return is_number(text, digits_of_lower_case, 10, value);
}

bool pk_text_hex(struct pk_bytes text, uint64_t *value)
{
    return is_number(text, digits_of_lower_case, 16, value);
}

bool pk_text_fixed_point(struct pk_bytes text, uint64_t *whole, uint64_t *billionths)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    if (!pk_scanner_digits(&scanner, 10, whole))
        return false;
    *billionths = pk_scanner_take(&scanner, ".") ? pk_scanner_fraction(&scanner) : 0;
    pk_scanner_while(&scanner, pk_is_digit);
    return scanner.at == scanner.end;
}
