/* A table's cells, and numbers in general, as people see them. */
#pragma once

#include "format/command/output.h"
#include "reporters/view/table/table.h"

/* For a section: nanoseconds that are too few for the milliseconds in which clocks are shown. */
#define PK_UNIT_DURATION "brief ns"

#define PK_UNKNOWN_NAME "[unknown]"
#define PK_TOTAL_NAME "[total]"

bool pk_cell_is_known(const struct pk_column *column, const struct pk_row *row);

/* Of a PK_CELL_KEY column; NULL when unknown. */
static inline const struct pk_key_value *pk_cell_key(const struct pk_column *column,
                                                     const struct pk_row *row)
{
    const struct pk_key_value *value = row->values ? &row->values[column->offset] : NULL;
    return value && value->kind != PK_KEY_VALUE_UNKNOWN ? value : NULL;
}

/* Whether programs get this known cell as text, and not as a number or a flag. */
static inline bool pk_cell_is_text(const struct pk_column *column, const struct pk_row *row)
{
    return column->type == PK_CELL_KEY ? pk_cell_key(column, row)->kind == PK_KEY_VALUE_TEXT
                                       : column->type == PK_CELL_TEXT;
}

/* Whether two rows hold the very same value, and so show the same. */
static inline bool pk_cell_is_same(const struct pk_column *column, const struct pk_row *first,
                                   const struct pk_row *second)
{
    if (column->type == PK_CELL_KEY)
        return first->values == second->values;
    const char *a = (const char *)first + column->offset,
               *b = (const char *)second + column->offset;
    bool same = column->type == PK_CELL_FLAG   ? *a == *b
                : column->type == PK_CELL_TEXT ? memcmp(a, b, sizeof(char *)) == 0
                                               : memcmp(a, b, sizeof(uint64_t)) == 0;
    return same && (first->depth == second->depth || !(column->flags & PK_COLUMN_INDENTED));
}

/* Of a PK_CELL_TEXT or PK_CELL_KEY column: the text as it is, or NULL. */
const char *pk_cell_text(const struct pk_column *column, const struct pk_row *row);

/* Of any other column; NAN when unknown. */
double pk_cell_number(const struct pk_column *column, const struct pk_row *row);

/* Writes the cell unpadded and safe for a terminal. Text aligns left and the rest right. */
void pk_cell_show(struct pk_output *out, const struct pk_section *section,
                  const struct pk_column *column, const struct pk_row *row);

/* Writes the exact value of a known cell that is not text, as CSV and JSON have it. */
void pk_cell_write_value(struct pk_output *out, const struct pk_column *column,
                         const struct pk_row *row);

/* As printf's %.*f, for at most 9 decimals, but never "-0". */
void pk_show_fixed(struct pk_output *out, double value, unsigned decimals);

/* `unit` matters to PK_STYLE_PERIOD alone. */
void pk_show_number(struct pk_output *out, double value, enum pk_cell_style style,
                    const char *unit);

/* The same, as text that lasts as long as the table: for notes. */
const char *pk_table_number(struct pk_table *table, double value, enum pk_cell_style style,
                            const char *unit);

/* A period with its unit: "12.50 ms", "2.8M cycles". */
const char *pk_table_period(struct pk_table *table, double period, const char *unit);

/* The terminal columns that valid UTF-8 text takes. */
size_t pk_text_width(const char *text, size_t size);

/* "12 samples, 3.00 ms"; where the unit is samples, their one count. */
void pk_show_samples(struct pk_output *out, uint64_t records, uint64_t period, const char *unit);
