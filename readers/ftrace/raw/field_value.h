/* The typed value of an event's field, whether it was read from a raw event or from text. */
#pragma once

#include "readers/ftrace/raw/fields.h"

enum pk_value_kind {
    PK_VALUE_NONE, /* the event has no such field */
    PK_VALUE_NUMBER,
    PK_VALUE_TEXT,
    PK_VALUE_ARRAY, /* of numbers */
};

/*
 * Text keeps some fields only as a word, as "S" for a prev_state of 1. Where the number behind the
 * word is known, a PK_VALUE_TEXT has a `type` and a `number` too.
 */
struct pk_field_value {
    enum pk_value_kind kind;
    struct pk_integer_type type; /* of the number, or of an element; else its size is 0 */
    bool big_endian;             /* of the elements */
    uint64_t number;             /* a signed one is extended to 64 bits */
    struct pk_bytes
        bytes; /* the text, with no NUL after it; the elements; or a number as written */
};

struct pk_field_entry {
    struct pk_bytes name;
    struct pk_field_value value;
};

typedef PK_VEC(struct pk_field_entry) pk_field_entry_vec;

static inline struct pk_field_value pk_number_value(uint64_t number, struct pk_integer_type type)
{
    return (struct pk_field_value){.kind = PK_VALUE_NUMBER, .type = type, .number = number};
}

static inline struct pk_field_value pk_text_value(struct pk_bytes text)
{
    return (struct pk_field_value){.kind = PK_VALUE_TEXT, .bytes = text};
}

static inline bool pk_value_is_negative(const struct pk_field_value *value)
{
    return value->type.is_signed && (int64_t)value->number < 0;
}

/* 0 unless it is an array. */
static inline size_t pk_value_length(const struct pk_field_value *value)
{
    return value->kind == PK_VALUE_ARRAY ? value->bytes.size / value->type.size : 0;
}

/* PK_VALUE_NONE past the end. */
static inline struct pk_field_value pk_value_element(const struct pk_field_value *array,
                                                     size_t index)
{
    if (index >= pk_value_length(array))
        return (struct pk_field_value){0};
    const char *element = array->bytes.data + index * array->type.size;
    return pk_number_value(pk_integer_load(element, array->type, array->big_endian), array->type);
}
