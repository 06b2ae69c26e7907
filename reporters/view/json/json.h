/*
 * The one JSON writer. A key is written with the comma before it, so an object's first member comes
 * with its brace. Keys are our own text, and each function of a key returns `out`, for the value.
 */
#pragma once

#include "format/command/escape.h"

/* ---- Values ---- */

static inline void pk_json_null(struct pk_output *out)
{
    pk_output_text(out, "null");
}

static inline void pk_json_flag(struct pk_output *out, bool value)
{
    pk_output_text(out, value ? "true" : "false");
}

/* Null unless it is known. */
static inline void pk_json_number(struct pk_output *out, uint64_t value, bool known)
{
    if (known)
        pk_output_u64(out, value);
    else
        pk_json_null(out);
}

/* As text, since many readers keep only 53 bits of a number. */
static inline void pk_json_address(struct pk_output *out, uint64_t address)
{
    pk_output_text(out, "\"0x");
    pk_output_hex(out, address, 0, ' ');
    pk_output_char(out, '"');
}

/* Our own text, which needs no escapes. */
static inline void pk_json_word(struct pk_output *out, const char *word)
{
    pk_output_char(out, '"');
    pk_output_text(out, word);
    pk_output_char(out, '"');
}

/* NULL is null. */
void pk_json_text(struct pk_output *out, const char *text);

/* A recording's string. An empty one is unknown, so null. */
void pk_json_string(struct pk_output *out, struct pk_bytes string);

/* An array of `length` items, where the statement `write` writes item `i`. */
#define PK_JSON_ARRAY(out, separator, length, i, write) \
    do {                                                \
        pk_output_char(out, '[');                       \
        for (uint32_t i = 0; (i) < (length); (i)++) {   \
            if (i)                                      \
                pk_output_text(out, separator);         \
            write;                                      \
        }                                               \
        pk_output_char(out, ']');                       \
    } while (0)

/* ---- Keys ---- */

/* Opens an object, perhaps in an array, up to the value of its first member. */
struct pk_output *pk_json_begin_item(struct pk_output *out, bool is_first, const char *key);

struct pk_output *pk_json_key(struct pk_output *out, const char *key);

/* The same at the start of a new line. */
struct pk_output *pk_json_line_key(struct pk_output *out, const char *key);

static inline struct pk_output *pk_json_literal(struct pk_output *out, const char *json)
{
    pk_output_text(out, json);
    return out;
}

/* Without spaces, for JSON Lines. Each key is a literal, so that it costs one copy. */
#define PK_JSONL_BEGIN(out, key) pk_json_literal(out, "{\"" key "\":")
#define PK_JSONL_KEY(out, key) pk_json_literal(out, ",\"" key "\":")

/* ---- A key and its value ---- */

void pk_json_text_member(struct pk_output *out, const char *key, const char *text);
void pk_json_texts_member(struct pk_output *out, const char *key, const pk_text_vec *texts);

/* UINT64_MAX, which stands for an unknown time or count, is null. */
void pk_json_u64_member(struct pk_output *out, const char *key, uint64_t value);
void pk_json_flag_member(struct pk_output *out, const char *key, bool value);

/* A long array, without spaces. */
#define PK_JSON_COLUMN(out, key, length, i, write) \
    do {                                           \
        pk_json_key(out, key);                     \
        PK_JSON_ARRAY(out, ",", length, i, write); \
    } while (0)
