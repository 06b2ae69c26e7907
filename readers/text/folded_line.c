#include "readers/text/folded_line.h"

#include <stdlib.h>

#include "readers/text/line_reader.h"

enum {
    LONGEST_COUNT = 63
};

static bool parse_count(struct pk_bytes word, struct pk_folded_line *folded)
{
    *folded = (struct pk_folded_line){.form = PK_COUNT_WHOLE};
    if (pk_text_decimal(word, &folded->count))
        return true;
    char text[LONGEST_COUNT + 1];
    if (!word.size || word.size > LONGEST_COUNT || *word.data == '-')
        return false;
    *(char *)mempcpy(text, word.data, word.size) = '\0';
    if (strspn(text, "0123456789.,'") == word.size && strpbrk(text, ",'")) {
        folded->form = PK_COUNT_AMBIGUOUS;
        return !strchr(",'", text[0]) && !strchr(".,'", text[word.size - 1]);
    }
    char *end;
    long double value = strtold(text, &end);
    if (*end || strspn(text, "0123456789.eE+-") != word.size)
        return false;
    if (value >= 0x1p64L) {
        folded->form = PK_COUNT_TOO_LARGE;
        return true;
    }
    folded->count = (uint64_t)value;
    folded->fraction = (double)(value - (long double)folded->count);
    folded->form = folded->fraction > 0 ? PK_COUNT_FRACTIONAL : PK_COUNT_WHOLE;
    return true;
}

bool pk_folded_parse(struct pk_bytes line, struct pk_folded_line *folded)
{
    if (pk_line_is_remark(line) || !parse_count(pk_text_take_last_field(&line), folded))
        return false;
    folded->stack = pk_text_trim(line);
    return !pk_text_has(folded->stack, '\0');
}

bool pk_folded_has_two_counts(const struct pk_folded_line *folded)
{
    struct pk_bytes stack = folded->stack;
    return parse_count(pk_text_take_last_field(&stack), &(struct pk_folded_line){0});
}

bool pk_folded_begins_data(struct pk_bytes line)
{
    struct pk_folded_line folded;
    if (!pk_folded_parse(line, &folded) || !folded.stack.size)
        return false;
    struct pk_bytes stack = folded.stack;
    bool one_name = !pk_text_has(stack, ' ') || pk_text_ends(stack, ")") ||
                    pk_text_ends(stack, "]") || pk_text_ends(stack, ") const");
    return pk_text_has(stack, ';') ||
           (one_name && !pk_text_ends(stack, ":") && !pk_text_has(stack, '\t'));
}
