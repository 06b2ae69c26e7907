/* Takes apart the lines of symbol lists. Each function moves `text` past what it returns. */
#pragma once

#include <string.h>

#include "format/pkd.h"

static inline struct pk_bytes pk_field_take(struct pk_bytes *text, size_t size)
{
    struct pk_bytes taken = {text->data, size};
    *text = (struct pk_bytes){text->data + size, text->size - size};
    return taken;
}

/* With its ending. */
static inline struct pk_bytes pk_field_line(struct pk_bytes *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    return pk_field_take(text, end ? (size_t)(end - text->data) + 1 : text->size);
}

static inline void pk_field_skip_blanks(struct pk_bytes *text)
{
    while (text->size && (uint8_t)text->data[0] <= ' ')
        pk_field_take(text, 1);
}

static inline struct pk_bytes pk_field_word(struct pk_bytes *text)
{
    pk_field_skip_blanks(text);
    size_t size = 0;
    while (size < text->size && (uint8_t)text->data[size] > ' ')
        size++;
    return pk_field_take(text, size);
}

/* All that is left, without the blanks around it. */
static inline struct pk_bytes pk_field_rest(struct pk_bytes *text)
{
    pk_field_skip_blanks(text);
    struct pk_bytes rest = pk_field_take(text, text->size);
    while (rest.size && (uint8_t)rest.data[rest.size - 1] <= ' ')
        rest.size--;
    return rest;
}

/* 0 to 15, or more for any other character. */
static inline unsigned pk_hex_digit(char character)
{
    unsigned digit = (unsigned)character - '0';
    unsigned letter = ((unsigned)character | ' ') - 'a';
    return digit < 10 ? digit : letter < 6 ? letter + 10 : 16;
}

/* A word in hexadecimal, with or without 0x. A byte order mark may precede it. */
static inline bool pk_field_hex(struct pk_bytes *text, uint64_t *value)
{
    struct pk_bytes word = pk_field_word(text);
    if (word.size > 3 && memcmp(word.data, "\xef\xbb\xbf", 3) == 0)
        pk_field_take(&word, 3);
    if (word.size > 2 && memcmp(word.data, "0x", 2) == 0)
        pk_field_take(&word, 2);
    unsigned all_digits = 0;
    uint64_t number = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = pk_hex_digit(word.data[i]);
        all_digits |= digit;
        number = number << 4 | digit;
    }
    *value = number;
    return word.size && word.size <= 16 && all_digits < 16;
}
