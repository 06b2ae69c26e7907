#include "filters/where/condition.h"

#include <assert.h>
#include <fnmatch.h>
#include <limits.h>

#include "format/codec/coding.h"

static bool fits_glob(const struct pk_term *term, struct pk_bytes text)
{
    struct pk_bytes glob = term->operand.bytes;
    size_t plain = term->plain_size;
    if (text.size < plain || memcmp(text.data, glob.data, plain) != 0)
        return false;
    if (plain + 1 == glob.size && glob.data[plain] == '*')
        return true;
    char room[PATH_MAX];
    PK_AUTO_FREE char *large = text.size < sizeof room ? NULL : pk_alloc(text.size + 1, 1);
    char *copy = large ? large : room;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return fnmatch(glob.data, copy, 0) == 0;
}

static enum pk_truth test_text(const struct pk_term *term, struct pk_bytes text)
{
    struct pk_bytes wanted = term->operand.bytes;
    const char *offset = term->as_function ? memchr(text.data, '+', text.size) : NULL;
    if (offset)
        text.size = (size_t)(offset - text.data);
    if (term->relation == PK_FITS_GLOB)
        return pk_term_truth(term, fits_glob(term, text));
    if (term->relation != PK_IS_EQUAL)
        return PK_NEITHER;
    return pk_term_truth(term,
                         text.size == wanted.size && !memcmp(text.data, wanted.data, text.size));
}

enum pk_truth pk_term_test(const struct pk_term *term, const struct pk_field_value *value)
{
    if (value->kind == PK_VALUE_ARRAY)
        return PK_NEITHER;
    if (term->operand.kind != PK_VALUE_TEXT && value->type.size)
        return pk_term_test_number(term, value->number, value->type);
    /* A number in text may be a name that happens to be all digits. */
    return value->bytes.data ? test_text(term, value->bytes) : PK_NEITHER;
}

PK_VECTORISED static void apply(enum pk_condition_step step, uint8_t *restrict left,
                                const uint8_t *restrict right, size_t count)
{
    for (size_t i = 0; step == PK_APPLY_AND && i < count; i++)
        left[i] = PK_MIN(left[i], right[i]);
    for (size_t i = 0; step == PK_APPLY_OR && i < count; i++)
        left[i] = PK_MAX(left[i], right[i]);
    for (size_t i = 0; step == PK_APPLY_NOT && i < count; i++)
        left[i] = (uint8_t)(PK_TRUE - left[i]);
}

void pk_condition_combine(const struct pk_condition *condition, uint8_t *truths, size_t count)
{
    /* The stack grows over the columns that have been used. */
    size_t height = 0, used = 0;
    pk_vec_each(step, &condition->steps) {
        if (*step == PK_PUSH_TERM) {
            memmove(truths + height++ * count, truths + used++ * count, count);
            continue;
        }
        height -= *step != PK_APPLY_NOT;
        apply(*step, truths + (height - 1) * count, truths + height * count, count);
    }
    assert(height == 1 && used == condition->terms.count);
}
