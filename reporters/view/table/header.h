/* What every report says of its inputs: their size, filters, losses and other gaps. */
#pragma once

#include "format/command/output.h"
#include "reporters/model/summary/events.h"
#include "reporters/view/table/table.h"

/* Sentences that hold users' text, so whoever shows them escapes them. Zeroed, it is empty. */
struct pk_header {
    pk_text_vec lines;
    bool is_for_spans; /* it leaves out what only samples lack */
    struct pk_arena arena;
};

void pk_header_deinit(struct pk_header *header);

/* A line that names the input and counts its records, then its caveats. `role` may be NULL. */
void pk_header_add_input(struct pk_header *header, const char *role,
                         const struct pk_summary *summary);

/* A line for each thing that changes what the figures mean: filters, failed runs, losses... */
void pk_header_add_caveats(struct pk_header *header, const struct pk_summary *summary);

/* Every input of the table, then its notes. */
void pk_header_add_table(struct pk_header *header, const struct pk_table *table);

/* Notes each field that the table has a column for, but that runs of its inputs lack. */
void pk_table_note_lacking_fields(struct pk_table *table);
