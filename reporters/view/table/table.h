/*
 * The one table model behind text, CSV, JSON, Markdown and the browser. A reporter keeps its rows
 * as structs of its own and describes their members as columns. A zeroed table is empty.
 */
#pragma once

#include <math.h>

#include "reporters/model/profile/key_values.h"
#include "reporters/model/summary/runs.h"

/* What is unknown is null in JSON and blank elsewhere. Unknown text is NULL, a real is NAN. */
#define PK_UNKNOWN_I64 INT64_MIN

enum pk_cell_type {
    PK_CELL_TEXT, /* const char *: users' text, escaped by whoever shows it */
    PK_CELL_U64,
    PK_CELL_I64,
    PK_CELL_REAL, /* double */
    PK_CELL_FLAG, /* bool */
    PK_CELL_KEY,  /* a number or text: `offset` is an index in the row's `values` */
};

/* How people see a number. CSV and JSON always have the plain value. */
enum pk_cell_style {
    PK_STYLE_PLAIN,   /* 1234; a real as 1.234 */
    PK_STYLE_PERCENT, /* 12.34% */
    PK_STYLE_SCALED,  /* 145.6K, 2.8M */
    PK_STYLE_NS,      /* 12.3 us, 1.25 s */
    PK_STYLE_PERIOD,  /* in the section's unit: 1234.5 ms for "ns", else scaled */
    PK_STYLE_HEX,     /* 0x1f; a string in JSON */
};

enum pk_column_flag {
    PK_COLUMN_SIGNED = 1U << 0,   /* people see a + before a positive number */
    PK_COLUMN_INDENTED = 1U << 1, /* people see it indented by the row's depth */
    PK_COLUMN_NAME = 1U << 2,     /* people see [unknown] for unknown text */
    PK_COLUMN_OF_TOTAL = 1U << 3, /* only a total has it, and only in JSON */
    PK_COLUMN_LABEL = 1U << 4,    /* people see [total] here in a total */
    PK_COLUMN_SPARE = 1U << 5,    /* a narrow screen does without it, from the left */
    PK_COLUMN_OPTIONAL = 1U << 6, /* people see it in the sections where some row has it */
    PK_COLUMN_WORDS = 1U << 7,    /* a PK_CELL_KEY that is laid out as text */
    PK_COLUMN_JSON = 1U << 8,     /* text that is a value in JSON already */
};

struct pk_column {
    const char *field; /* in CSV, JSON and --sort; NULL for a column that only people see */
    const char *title; /* in text, Markdown and the browser; NULL for one that people do not see */
    enum pk_cell_type type;
    size_t offset;
    enum pk_cell_style style;
    uint32_t flags; /* enum pk_column_flag */
};

/* `{"calls", "Calls", PK_CELL(struct my_row, calls), .style = PK_STYLE_SCALED}` */
#define PK_CELL(row_type, member) \
    .offset = offsetof(row_type, member),                                                      \
    .type = _Generic(((row_type *)0)->member, const char *: PK_CELL_TEXT, uint64_t: PK_CELL_U64, \
                     int64_t: PK_CELL_I64, double: PK_CELL_REAL, bool: PK_CELL_FLAG)

/* Text aligns left, and the rest right. */
static inline bool pk_column_is_text(const struct pk_column *column)
{
    return column->type == PK_CELL_TEXT || column->flags & PK_COLUMN_WORDS;
}

enum pk_tone {
    PK_TONE_PLAIN,
    PK_TONE_BAD,  /* red, where there is colour */
    PK_TONE_GOOD, /* green */
};

/* The first member of every row struct. */
struct pk_row {
    const char *event;                 /* the section's; pk_section_add() sets it */
    const char *dso, *symbol;          /* what the row is about, or NULL */
    const struct pk_key_value *values; /* of its context's sort keys, or NULL */
    double share;                      /* the percentage that the limit is compared with */
    uint32_t depth;                    /* in a tree */
    enum pk_tone tone;
};

/* The rows of one event, or of one comparison. */
struct pk_section {
    const char *event;    /* or NULL */
    const char *unit;     /* of PK_STYLE_PERIOD cells, as in struct pk_event; or NULL */
    pk_text_vec notes;    /* lines above the rows: the first is the section's title */
    struct pk_row *total; /* a row for the whole, shown first; or NULL */
    PK_VEC(struct pk_row *) rows;
};

struct pk_table_input {
    const char *role;                 /* "Baseline", "New"; NULL for the only input */
    const struct pk_summary *summary; /* must outlive the table */
};

struct pk_kept {
    void *object;
    void (*destroy)(void *object);
};

struct pk_table {
    PK_VEC(struct pk_table_input) inputs;
    pk_text_vec notes; /* sentences for the header; "notes" in JSON */
    PK_VEC(struct pk_column) columns;
    PK_VEC(struct pk_section *) sections;
    double percent_limit;  /* rows with a smaller share are kept, but not shown */
    bool is_tree;          /* rows follow their parents, so they cannot be sorted */
    bool is_for_spans;     /* see struct pk_header */
    size_t details_offset; /* in a row, of what pk_row_details() gives; or 0 */
    PK_VEC(struct pk_kept) kept;
    struct pk_arena arena;
};

void pk_table_deinit(struct pk_table *table);

/* Makes the table own something that its inputs or rows point into. */
void pk_table_keep(struct pk_table *table, void *object, void (*destroy)(void *object));

void pk_table_add_input(struct pk_table *table, const char *role, const struct pk_summary *summary);
void pk_table_add_columns(struct pk_table *table, const struct pk_column *columns, size_t count);

/* Copies `event` and `unit`. */
struct pk_section *pk_table_add_section(struct pk_table *table, const char *event,
                                        const char *unit);

/* Copies a row struct of `size` bytes to the section's end. Its texts must outlive the table. */
void *pk_section_add(struct pk_table *table, struct pk_section *section, const void *row,
                     size_t size);
void pk_section_set_total(struct pk_table *table, struct pk_section *section, const void *row,
                          size_t size);

/* Text that lasts as long as the table. */
PK_PRINTF(2, 3) const char *pk_table_text(struct pk_table *table, const char *format, ...);

/* Adds a note, which must outlive the table, unless the table has its like. */
void pk_table_note_once(struct pk_table *table, const char *note);

#define pk_table_note(table, ...) pk_vec_push(&(table)->notes, pk_table_text(table, __VA_ARGS__))
#define pk_section_note(table, section, ...) \
    pk_vec_push(&(section)->notes, pk_table_text(table, __VA_ARGS__))

/* 0 when the whole is. */
static inline double pk_percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static inline bool pk_table_shows(const struct pk_table *table, const struct pk_row *row)
{
    return !(row->share < table->percent_limit);
}

/* Lines of users' text that people see under the row. They end with NULL. */
static inline const char *const *pk_row_details(const struct pk_table *table,
                                                const struct pk_row *row)
{
    static const char *const none[] = {NULL};
    const void *member = (const char *)row + table->details_offset;
    return table->details_offset ? *(const char *const *const *)member : none;
}

/* A row, for a loop over all of them. Sorted rows lie anywhere, so it fetches those to come. */
static inline const struct pk_row *pk_section_row(const struct pk_section *section, size_t index)
{
    enum {
        AHEAD = 8,
        CACHE_LINE = 64,
        USUAL_ROW_SIZE = 256
    };
    if (index + AHEAD < section->rows.count) {
        for (size_t at = 0; at < USUAL_ROW_SIZE; at += CACHE_LINE)
            __builtin_prefetch((const char *)section->rows.items[index + AHEAD] + at);
        __builtin_prefetch(section->rows.items[index + AHEAD / 2]->symbol);
    }
    return section->rows.items[index];
}

/* Whether people see the column in this section. */
bool pk_section_shows(const struct pk_section *section, const struct pk_column *column);

/* The column with this field, or NULL. */
const struct pk_column *pk_table_column(const struct pk_table *table, const char *field);

/*
 * Sorts every section: text rising, numbers falling, or the other way when `reversed`. What is
 * unknown comes last, and rows that tie keep their order. Leaves a tree as it is.
 */
void pk_table_sort(struct pk_table *table, const struct pk_column *column, bool reversed);

/* Sorts by a list of fields with commas, as --sort gives it. NULL does nothing. */
struct pk_error *pk_table_sort_by(struct pk_table *table, const char *fields);
