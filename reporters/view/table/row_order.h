/* Sorts a section's rows on every core. Rows that tie keep their order. */
#pragma once

#include "reporters/view/table/table.h"

/* Numbers that order most rows, the least first, so that the sort need not visit the rows. */
struct pk_row_key {
    uint64_t major, minor;
};

struct pk_row_order {
    struct pk_row_key (*key)(const struct pk_row *row, const void *context); /* or NULL */
    /* For rows with equal keys. It is called on several threads. */
    int (*compare)(const struct pk_row *first, const struct pk_row *second, const void *context);
    const void *context;
};

void pk_section_sort(struct pk_section *section, const struct pk_row_order *order);
