/* The arguments of a print format: C expressions over an event's fields, with the kernel's helpers.
 */
#pragma once

#include "format/support/scanner.h"
#include "readers/ftrace/raw/raw_event.h"

enum pk_operation {
    PK_OP_UNKNOWN, /* depends on a kernel variable, or on a constant that the format does not give
                    */
    PK_OP_NUMBER,
    PK_OP_STRING,
    PK_OP_FIELD,
    PK_OP_LENGTH, /* of a dynamic field */
    PK_OP_INDEX,
    PK_OP_CAST,
    PK_OP_SWAP_BYTES,
    PK_OP_CHOICE,

    PK_OP_OR,
    PK_OP_AND,
    PK_OP_EQUAL,
    PK_OP_UNEQUAL,
    PK_OP_LESS,
    PK_OP_AT_MOST,
    PK_OP_GREATER,
    PK_OP_AT_LEAST,
    PK_OP_LAST_TEST = PK_OP_AT_LEAST,
    PK_OP_BIT_OR,
    PK_OP_BIT_XOR,
    PK_OP_BIT_AND,
    PK_OP_SHIFT_LEFT,
    PK_OP_SHIFT_RIGHT,
    PK_OP_ADD,
    PK_OP_SUBTRACT,
    PK_OP_MULTIPLY,
    PK_OP_DIVIDE,
    PK_OP_REMAINDER,

    /* The helpers that make text. */
    PK_OP_FLAGS,
    PK_OP_SYMBOLIC,
    PK_OP_HEX,
    PK_OP_HEX_STRING,
    PK_OP_ARRAY,
    PK_OP_DYNAMIC_ARRAY,
    PK_OP_BITMASK,
};

struct pk_named_value {
    uint64_t value;
    const char *name;
    const struct pk_named_value *next;
};

struct pk_expression {
    enum pk_operation operation;
    struct pk_integer_type type;
    uint16_t height;
    const struct pk_expression *operands[3];
    union {
        uint64_t number;
        struct pk_bytes string;
        const struct pk_event_field *field;
        const struct pk_named_value *names;
    };
};

struct pk_expression_parser {
    struct pk_scanner text;
    const pk_event_field_vec *fields;
    struct pk_trace_abi abi;
    struct pk_arena *arena; /* holds what is parsed */
    unsigned nesting;
    bool failed; /* stays set */
};

/* Parses up to a comma or the end. Never NULL: check `failed`. */
const struct pk_expression *pk_expression_parse(struct pk_expression_parser *parser);

/* Takes `token` if it is next, after any blanks. */
bool pk_expression_accept(struct pk_expression_parser *parser, const char *token);

/* Reads a C string literal, and any that adjoin it. It ends in a NUL. */
struct pk_bytes pk_string_literal(struct pk_scanner *text, struct pk_arena *arena);

/* The slow part of pk_expression_number(). */
uint64_t pk_expression_compute(const struct pk_expression *expression,
                               const struct pk_raw_event *event);

/* Its value as C would give it; a division by zero gives 0. */
static inline uint64_t pk_expression_number(const struct pk_expression *expression,
                                            const struct pk_raw_event *event)
{
    if (expression->operation == PK_OP_FIELD && expression->field->shape == PK_SHAPE_SCALAR)
        return pk_raw_number(event, expression->field);
    return expression->operation == PK_OP_NUMBER ? expression->number
                                                 : pk_expression_compute(expression, event);
}

/* The data of the array that it names, or none. */
struct pk_bytes pk_expression_bytes(const struct pk_expression *expression,
                                    const struct pk_raw_event *event);

/* What %s makes of it, unescaped. It may lie in the event's scratch. */
struct pk_bytes pk_expression_text(const struct pk_expression *expression,
                                   const struct pk_raw_event *event);

/* Whether %s may have to look for its text in the kernel. */
bool pk_expression_is_pointer(const struct pk_expression *expression);
