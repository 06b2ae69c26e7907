/* Rows that are made by sort keys, and the columns that show the keys. */
#pragma once

#include "reporters/model/profile/profile.h"
#include "reporters/model/profile/projection.h"
#include "reporters/view/table/table.h"

/* The first member of such a row. The values of its context are in `row`. */
struct pk_keyed_row {
    struct pk_row row;
    const char *srcline;
    const char *shown_symbol;
    uint64_t offset;
    bool inlined, shared;
};

/* A row whose keys are all unknown, and that people see under `name`. */
struct pk_keyed_row pk_keyed_row_named(const char *name);

/* What pk_keyed_row_make() needs. */
struct pk_row_source {
    struct pk_table *table;
    const struct pk_named_frames *named_frames; /* must outlive the table */
    const struct pk_projection *projection;
    const struct pk_key_value **values; /* by the contexts' `values` */
};

/* For contexts whose values are in `packed`. What it allocates is the table's. */
struct pk_row_source pk_row_source_make(struct pk_table *table,
                                        const struct pk_named_frames *named_frames,
                                        const struct pk_projection *projection,
                                        const struct pk_strings *packed);

struct pk_keyed_row pk_keyed_row_make(const struct pk_row_source *source,
                                      const struct pk_context *context, uint32_t projected);

/* A total order, to break ties with. */
int pk_keyed_row_compare(const struct pk_keyed_row *first, const struct pk_keyed_row *second);

/* Call it once the table has its rows. Of default keys, it adds those that apply to them. */
void pk_keys_add_columns(const struct pk_keys *keys, struct pk_table *table);
