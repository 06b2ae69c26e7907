/* An expression in the syntax of ftrace's filters: ret < 0 && comm ~ "post*". */
#pragma once

#include "format/command/options.h"
#include "readers/ftrace/raw/field_value.h"

#define PK_MAX_CONDITION_DEPTH 64U /* of parentheses and ! */

/* Comparing a value that is missing gives neither truth, and nor does denying that. */
enum pk_truth {
    PK_FALSE,
    PK_NEITHER,
    PK_TRUE,
};

enum pk_relation {
    PK_IS_EQUAL,
    PK_IS_LESS,
    PK_IS_GREATER,
    PK_HAS_BITS,
    PK_FITS_GLOB,
    PK_IS_AMONG_CPUS,
};

/* One comparison. != and the like are the opposite of another relation. */
struct pk_term {
    const char *name; /* as written: "ret", "args[0]", "field:pid" */
    bool as_function; /* it had the suffix .function */
    enum pk_relation relation;
    bool is_opposite;
    struct pk_field_value operand; /* a number or text; its bytes are always set, and end in NUL */
    pk_range_vec cpus;
    size_t plain_size; /* of a glob's start, up to its first special character */
};

enum pk_condition_step {
    PK_PUSH_TERM, /* the next one */
    PK_APPLY_NOT,
    PK_APPLY_AND,
    PK_APPLY_OR,
};

/* Zeroed, it has no terms. */
struct pk_condition {
    pk_text_vec texts; /* the caller's, as they were given */
    PK_VEC(struct pk_term) terms;
    pk_u8_vec steps; /* enum pk_condition_step, in postfix order */
    struct pk_arena arena;
};

/* Adds to a struct pk_condition: every expression must hold. An error points into the text. */
pk_option_parser pk_parse_condition;
void pk_condition_deinit(struct pk_condition *condition);

/* Makes `text`, which stays the caller's, the operand. */
static inline void pk_term_set_text(struct pk_term *term, const char *text)
{
    term->operand = pk_text_value((struct pk_bytes){text, strlen(text)});
    term->plain_size = strcspn(text, "*?[\\");
}

/* PK_NEITHER when the value is missing, or is not of a kind that the term can compare. */
enum pk_truth pk_term_test(const struct pk_term *term, const struct pk_field_value *value);

static inline enum pk_truth pk_term_truth(const struct pk_term *term, bool is_related)
{
    return is_related != term->is_opposite ? PK_TRUE : PK_FALSE;
}

static inline __int128_t pk_exact_number(uint64_t number, struct pk_integer_type type)
{
    return type.is_signed ? (__int128_t)(int64_t)number : (__int128_t)number;
}

/* For a term whose operand is no text. */
static inline enum pk_truth pk_term_test_number(const struct pk_term *term, uint64_t number,
                                                struct pk_integer_type type)
{
    const struct pk_field_value *operand = &term->operand;
    switch (term->relation) {
    case PK_IS_LESS:
        return pk_term_truth(term, pk_exact_number(number, type) <
                                       pk_exact_number(operand->number, operand->type));
    case PK_IS_GREATER:
        return pk_term_truth(term, pk_exact_number(number, type) >
                                       pk_exact_number(operand->number, operand->type));
    case PK_HAS_BITS:
        return pk_term_truth(term, number & operand->number);
    case PK_IS_AMONG_CPUS:
        return pk_term_truth(term, pk_ranges_contain(&term->cpus, number));
    default:
        /* The same bits are equal, if the field has room for them: -1 is 0xffff in 16 bits. */
        type.is_signed = operand->type.is_signed;
        return pk_term_truth(term, pk_integer_convert(number, type) == operand->number);
    }
}

/*
 * `truths` has a column of `count` enum pk_truth for each term, one after the other. Leaves the
 * whole condition's in the first column, and spoils the others.
 */
void pk_condition_combine(const struct pk_condition *condition, uint8_t *truths, size_t count);
