/* A row for each of some spans: with fields, stacks, the waker and what ran instead. */
#pragma once

#include "reporters/model/latency/latency.h"
#include "reporters/view/table/table.h"

/* The rows have copies of all but texts of `latency`. `values` is that of each, and may be NULL. */
void pk_worst_add_rows(struct pk_table *table, struct pk_section *section,
                       const struct pk_latency *latency, const pk_kept_span_vec *kept,
                       const struct pk_key_value *values);
void pk_worst_add_columns(struct pk_table *table);

/* The lines that people see under a span's row, ending with NULL. They are the table's. */
const char *const *pk_span_details(struct pk_table *table, const struct pk_spans *spans,
                                   const struct pk_kept_span *kept);

/* NULL for text 0. */
static inline const char *pk_spans_known_text(const struct pk_spans *spans, uint32_t text)
{
    return text ? pk_spans_text(spans, text) : NULL;
}
