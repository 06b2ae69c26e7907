/* The hexadecimal fields of symbol lists, which many programs write in many ways. */
#pragma once

#include "format/support/slice.h"

/* Takes a word off `text`: digits in either case, after an optional byte order mark or 0x. */
static inline bool pk_take_hex(struct pk_bytes *text, uint64_t *value)
{
    struct pk_bytes word = pk_slice_take_word(text);
    if (pk_slice_starts(word, "\xef\xbb\xbf"))
        word = pk_slice_after(word, 3);
    if (pk_slice_starts(word, "0x"))
        word = pk_slice_after(word, 2);
    char digits[16];
    if (word.size > sizeof digits)
        return false;
    for (size_t i = 0; i < word.size; i++)
        digits[i] = (char)(word.data[i] | (word.data[i] >= 'A' ? ' ' : 0));
    return pk_slice_hex((struct pk_bytes){digits, word.size}, value);
}
