/* The sort keys of pkreport and pkdiff: what makes a row, and the columns that show it. */
#pragma once

#include "reporters/model/profile/profile.h"
#include "reporters/view/table/table.h"

enum pk_key {
    PK_KEY_HOST,
    PK_KEY_RUN,
    PK_KEY_COMM,
    PK_KEY_PID,
    PK_KEY_TID,
    PK_KEY_CPU,
    PK_KEY_WAIT,
    PK_KEY_DSO,
    PK_KEY_SYMBOL,
    PK_KEY_SRCLINE,
    PK_KEY_OFFSET,
    PK_KEY_COUNT,
};

struct pk_keys {
    enum pk_key list[PK_KEY_COUNT];
    size_t count;
    bool is_default;   /* --sort names no key */
    const char *order; /* the field that --sort names to order the rows by, or NULL */
};

/*
 * Reads --sort: keys, and at most one of the NULL-terminated `orders`. Without keys, or for NULL,
 * they are dso and symbol.
 */
struct pk_error *pk_keys_parse(struct pk_keys *keys, const char *text, const char *const *orders);

/* For a table without totals: default keys gain `wait`, which shows only if there are waits. */
void pk_keys_tell_waits_apart(struct pk_keys *keys);

bool pk_keys_have(const struct pk_keys *keys, enum pk_key key);

/* Adds the key, or moves it to the end. */
void pk_keys_put_last(struct pk_keys *keys, enum pk_key key);

/* The least that a profile must tell apart for these keys. */
struct pk_profile_options pk_keys_profile_options(const struct pk_keys *keys, bool inlines,
                                                  bool stacks);

/* Places cut down to what the keys show. */
struct pk_projection {
    struct pk_rows named_frames; /* their texts are those of the source */
    pk_u32_vec of_named_frame;
    pk_u8_vec stands_alone; /* for each of `named_frames`: not all that it stands for was inlined */
    pk_u8_vec is_shared;    /* likewise: other functions were folded into it */
};

void pk_projection_init(struct pk_projection *projection, const struct pk_keys *keys,
                        struct pk_named_frames *source);
void pk_projection_deinit(struct pk_projection *projection);

/* The first member of a row that is made by keys. */
struct pk_keyed_row {
    struct pk_row row;
    const char *host, *comm, *wait, *srcline;
    const char *shown_symbol;
    int64_t pid, tid;
    uint64_t run, cpu, offset;
    bool inlined;
};

/* A row whose keys are all unknown, and that people see under `name`. */
struct pk_keyed_row pk_keyed_row_named(const char *name);

/* What pk_keyed_row_make() needs. */
struct pk_row_source {
    struct pk_table *table;
    const struct pk_named_frames
        *named_frames; /* with the contexts' texts too; must outlive the table */
    const struct pk_projection *projection;
    const struct pk_summary *summary; /* for the numbers of runs; or NULL */
};

struct pk_keyed_row pk_keyed_row_make(const struct pk_row_source *source,
                                      const struct pk_context *context, uint32_t projected);

/* A total order, to break ties with. */
int pk_keyed_row_compare(const struct pk_keyed_row *first, const struct pk_keyed_row *second);

void pk_keys_add_columns(const struct pk_keys *keys, struct pk_table *table);
