/*
 * The values that a context has for its keys. They are packed into one string of bytes, which is
 * equal where the values are, whichever segment or input they came from.
 */
#pragma once

#include "format/command/output.h"
#include "readers/ftrace/raw/field_value.h"

enum pk_key_value_kind {
    PK_KEY_VALUE_END,      /* of a list */
    PK_KEY_VALUE_NEGATIVE, /* `number` is an int64_t */
    PK_KEY_VALUE_NUMBER,
    PK_KEY_VALUE_TEXT, /* also an array, as "[1,2]" */
    PK_KEY_VALUE_UNKNOWN,
};

struct pk_key_value {
    enum pk_key_value_kind kind;
    uint64_t number;
    const char *text; /* for a number, the word that stands for it; else NULL */
};

/* Appends a value. `label` is the word for a number, or empty. */
void pk_key_value_pack(struct pk_output *packed, const struct pk_field_value *value,
                       struct pk_bytes label);

/* Takes the first value off `packed`. Its text points into those bytes. */
struct pk_key_value pk_key_value_take(struct pk_bytes *packed);

/* All of them, in a list that is the arena's, texts included. */
const struct pk_key_value *pk_key_values_unpack(struct pk_bytes packed, struct pk_arena *arena);

/* Numbers rising, then text, then what is unknown. */
int pk_key_value_compare(const struct pk_key_value *first, const struct pk_key_value *second);

/* Two lists for the same keys, by their first values that differ. NULL comes last. */
int pk_key_values_compare(const struct pk_key_value *first, const struct pk_key_value *second);
