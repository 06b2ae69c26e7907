/*
 * The page's data is a series of named sections, each JSON or a table of whole numbers.
 * web/sections.js describes every one, and reads them.
 */
#pragma once

#include "format/command/escape.h"

/* A value follows, and then the end. */
void pk_section_begin_json(struct pk_output *out, const char *name);

/* Columns follow, and then the end. `side` is 0, or 1 for the baseline's table of that name. */
void pk_section_begin_table(struct pk_output *out, const char *name, size_t side, size_t rows);

void pk_section_end(struct pk_output *out);

/* Text as the terminal shows it, so that it cannot reorder what is around it. NULL is null. */
void pk_section_shown(struct pk_output *out, const char *text);
void pk_section_all_shown(struct pk_output *out, const pk_text_vec *texts);

/* Text for a command line. Where it is not shown as it is, each odd byte is U+DC00 plus that. */
void pk_section_raw(struct pk_output *out, const char *text);

/* A member's text as it is shown, and then, only where that differs, the member "raw". */
void pk_section_name(struct pk_output *out, const char *text);

enum pk_section_coding {
    PK_SECTION_PLAIN,
    PK_SECTION_STEPS, /* shorter where each value is near the one before */
};

struct pk_section_column {
    struct pk_output *out;
    enum pk_section_coding coding;
    uint64_t value, code; /* the latest */
    uint64_t repeats;     /* of that code, still to be written */
};

struct pk_section_column pk_section_column_begin(struct pk_output *out, const char *name,
                                                 enum pk_section_coding coding);
void pk_section_column_end(struct pk_section_column column);

/* Five bits a character, lowest first, from '?' on, where nothing has a meaning in HTML. */
static inline void pk_section_write_number(struct pk_output *out, uint64_t value)
{
    for (; value >= 32; value >>= 5)
        pk_output_char(out, (char)('?' + 32 + (value & 31)));
    pk_output_char(out, (char)('?' + value));
}

static inline void pk_section_write_repeats(struct pk_section_column *column)
{
    if (column->repeats > 1)
        pk_output_char(column->out, '*');
    if (column->repeats)
        pk_section_write_number(column->out, column->repeats > 1 ? column->repeats : column->code);
    column->repeats = 0;
}

static inline void pk_section_column_add(struct pk_section_column *column, uint64_t value)
{
    uint64_t code = value, before = column->value;
    if (column->coding == PK_SECTION_STEPS)
        code = value >= before ? 2 * (value - before) : 2 * (before - value) - 1;
    column->value = value;
    if (code == column->code) {
        column->repeats++;
        return;
    }
    pk_section_write_repeats(column);
    pk_section_write_number(column->out, column->code = code);
}

/* A column of `rows` values, where the expression `value` gives that of row `i`. */
#define PK_SECTION_COLUMN(out, name, coding, rows, i, value)                           \
    do {                                                                               \
        struct pk_section_column column_ = pk_section_column_begin(out, name, coding); \
        for (uint32_t i = 0; (i) < (rows); (i)++)                                      \
            pk_section_column_add(&column_, value);                                    \
        pk_section_column_end(column_);                                                \
    } while (0)
