/* The tables and columns of the format, and where each lives in memory. */
#pragma once

#include <string.h>

#include "format/support/memory.h"

/* The numbers are the format's. Each table refers only to itself and to those before it. */
enum pk_table_id {
    PK_TABLE_NONE,
    PK_TABLE_RUN,
    PK_TABLE_EVENTS,
    PK_TABLE_FACTS,
    PK_TABLE_STRINGS,
    PK_TABLE_OBJECTS,
    PK_TABLE_SYMBOLS,
    PK_TABLE_FRAMES,
    PK_TABLE_STACKS,
    PK_TABLE_JUMPS,
    PK_TABLE_THREADS,
    PK_TABLE_PLACEMENTS,
    PK_TABLE_LOCATIONS,
    PK_TABLE_BLOCKS,
    PK_TABLE_DETAILS,
    PK_TABLE_CODE,
    PK_TABLE_ATTACHMENTS,
    PK_TABLE_SAMPLES,
    PK_TABLE_SIDEBAND,
    PK_TABLE_TRACES,
    PK_TABLE_LOSSES,
    PK_TABLE_BRANCHES,
    PK_TABLE_ORDER,
    PK_TABLES,

    PK_FIRST_DEFINITION = PK_TABLE_STRINGS,
    PK_FIRST_RECORDS = PK_TABLE_SAMPLES, /* plus an enum pk_record_type is that type's table */
};

enum pk_column_type {
    PK_COLUMN_U8,
    PK_COLUMN_U32,
    PK_COLUMN_U64,
    PK_COLUMN_BYTES, /* struct pk_bytes */
    PK_COLUMN_TEXT,  /* const char * */
};

/* The numbers are the format's. */
enum pk_coding {
    PK_CODING_PLAIN,
    PK_CODING_DELTA,
    PK_CODING_FRESH,
    PK_CODING_BACK,
    PK_CODING_BY_CPU,
    PK_CODING_BY_THREAD,
    PK_CODING_BYTES,
    PK_CODINGS,
};

/* Asks for where symbols and frames lie. The reader adds it, except under PK_WANT_UNPLACED. */
#define PK_WANT_OFFSETS (1U << 27)

struct pk_schema_column {
    enum pk_column_type type;
    size_t offset;
    uint32_t want;           /* the enum pk_want bit that asks for it; 0 for its table's */
    unsigned codings;        /* bits of those that the writer tries beside PLAIN */
    enum pk_table_id refers; /* the table that its values index */
    uint32_t least, most;    /* its valid values, when `most` is not 0 */
    bool optional;           /* UINT32_MAX is valid too */
};

/* A table of records that has CPUs and threads keeps them in these columns. */
enum {
    PK_CPU_COLUMN,
    PK_THREAD_COLUMN,
    PK_MOST_COLUMNS = 16
};

struct pk_schema_table {
    const char *name;
    const struct pk_schema_column *columns; /* the index is the format's column number */
    size_t column_count;
    size_t row_size; /* 0 when each column is an array of its own */
    uint32_t want;
    bool has_lanes;      /* has CPU and thread columns */
    size_t rows_offset;  /* in struct pk_dictionary or struct pk_batch */
    size_t count_offset; /* likewise */
};

extern const struct pk_schema_table pk_tables[PK_TABLES];

/* Some rows of a table: an array of structs, or a struct of arrays when row_size is 0. */
struct pk_slice {
    void *rows;
    size_t count;
    uint32_t first_id;
};

/* One column of a slice. `first` is NULL for an array that is absent. */
struct pk_values {
    char *first;
    size_t stride, count;
};

size_t pk_column_size(const struct pk_schema_column *column);

struct pk_values pk_slice_values(const struct pk_schema_table *table, struct pk_slice slice,
                                 size_t column);

struct pk_slice pk_batch_slice(const struct pk_batch *batch, enum pk_table_id table);
struct pk_slice pk_dictionary_slice(const struct pk_dictionary *dictionary, enum pk_table_id table);

static inline size_t *pk_batch_count(struct pk_batch *batch, enum pk_table_id table)
{
    return (size_t *)((char *)batch + pk_tables[table].count_offset);
}

/* Points the dictionary at a table's rows. No rows read as the lone row 0. */
void pk_dictionary_set(struct pk_dictionary *dictionary, enum pk_table_id table, const void *rows,
                       size_t count);

/* Replaces each id of the dictionary that a row holds with what `map` gives for it. */
static inline void pk_row_map_ids(enum pk_table_id table, void *row,
                                  uint32_t (*map)(void *context, enum pk_table_id, uint32_t id),
                                  void *context)
{
    for (size_t i = 0; i < pk_tables[table].column_count; i++) {
        const struct pk_schema_column *column = &pk_tables[table].columns[i];
        if (column->refers < PK_FIRST_DEFINITION)
            continue;
        uint32_t id;
        memcpy(&id, (char *)row + column->offset, sizeof id);
        id = map(context, column->refers, id);
        memcpy((char *)row + column->offset, &id, sizeof id);
    }
}

static inline bool pk_is_alias_kind(uint64_t attachment_kind)
{
    return attachment_kind == PK_ATTACH_ALIAS || attachment_kind == PK_ATTACH_FOLDED;
}
