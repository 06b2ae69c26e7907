/* The short names of a table's functions, for text and Markdown. No two functions share one. */
#pragma once

#include "format/command/output.h"
#include "format/support/intern.h"
#include "format/support/map.h"
#include "reporters/view/table/table.h"

/* Zeroed, it shortens nothing. */
struct pk_short_names {
    PK_VEC(const struct pk_column *) sources; /* that name functions besides a row's own */
    struct pk_strings long_names, forms;
    struct pk_map long_name_at; /* by the address of a row's text */
    pk_u32_vec form_of_name;
};

void pk_short_names_init(struct pk_short_names *names, const struct pk_table *table);
void pk_short_names_deinit(struct pk_short_names *names);

/* Shortens the row's functions wherever `cell`, which is in memory and holds one cell, has them. */
void pk_short_names_apply(const struct pk_short_names *names, const struct pk_row *row,
                          struct pk_output *cell);
