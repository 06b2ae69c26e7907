/* Sort keys: the dimensions whose values make a row. */
#pragma once

#include "filters/fields/dimensions.h"
#include "filters/select/weigher.h"

enum {
    PK_MOST_KEYS = 24,
    PK_KEY_NAME_SIZE = 72,
};

struct pk_key {
    const struct pk_dimension *dimension;
    char name[PK_KEY_NAME_SIZE]; /* the dimension's, or as in "field:ret" */
    bool only_traces;            /* samples have no value for it */
};

/* Zeroed, there are none. */
struct pk_keys {
    struct pk_key list[PK_MOST_KEYS];
    size_t count;
    bool is_default;   /* --sort names no key */
    const char *order; /* the figure that --sort names to order the rows by, or NULL */
};

/*
 * Reads --sort: dimensions that have this use, and at most one of the NULL-terminated `orders`.
 * Without keys, or for NULL, they are dso and symbol.
 */
struct pk_error *pk_keys_parse(struct pk_keys *keys, const char *text, enum pk_dimension_use use,
                               const char *const *orders);

/* Adds the key of a dimension that there is, or moves it to the end. */
void pk_keys_put_last(struct pk_keys *keys, const char *name);

/* Default keys gain `comm` for trace records, which have no code, and perhaps `wait`. */
void pk_keys_widen_default(struct pk_keys *keys, bool with_wait);

/* Beside samples, trace records count only if the keys or `weight` say something of them. */
enum pk_trace_counting pk_keys_trace_counting(const struct pk_keys *keys, const char *weight);

/* Whether samples are kept apart by the key of this name. */
bool pk_keys_have(const struct pk_keys *keys, const char *name);

/* The enum pk_record_part that the keys of samples depend on. */
uint32_t pk_keys_parts(const struct pk_keys *keys);

/* Whether its value belongs to a frame. The values of all other keys belong to a context. */
static inline bool pk_key_is_of_frame(const struct pk_key *key)
{
    return key->dimension->parts & PK_PARTS_OF_FRAME;
}

/* The name of an event's field, or NULL for a key of another sort. */
static inline const char *pk_key_field(const struct pk_key *key)
{
    return key->dimension->parts & PK_PART_PAYLOAD ? key->name + strlen(PK_FIELD_PREFIX) : NULL;
}

/* Where a key's value is among those of a context, which are in the order of the dimensions. */
size_t pk_keys_slot(const struct pk_keys *keys, const struct pk_key *key);

/* The enum pk_granularity that the keys of frames need. */
uint32_t pk_keys_granularity(const struct pk_keys *keys, bool inlines);
