/*
 * A unit's line table, DWARF 2 to 5. libdw would expand and sort all of it, at 64 bytes a row that
 * it never frees. This notes where to resume its program, and runs a few rows for each look-up.
 */
#pragma once

#include "format/support/cursor.h"
#include "readers/elf/intervals.h"

struct pk_line_sections {
    struct pk_bytes lines, line_strings, strings; /* .debug_line, .debug_line_str, .debug_str */
    bool swap;
};

/* Both point into the sections. */
struct pk_line_file {
    const char *folder; /* NULL for the unit's own, before DWARF 5 */
    const char *name;   /* or NULL */
};

struct pk_line_row {
    uint64_t address;
    uint32_t file, line;
};

/* Zeroed, it is empty. */
struct pk_line_table {
    PK_VEC(struct pk_line_file) files; /* by the numbers that rows and inlined calls use */
    struct pk_cursor program;
    const uint8_t *operand_counts; /* by standard opcode, from 1 */
    uint8_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    PK_VEC(struct pk_line_stop {
        struct pk_line_row row;
        size_t offset; /* in the program, of what follows that row */
    }) stops;
    pk_interval_vec extents; /* values index `stops` */
};

/* `offset` is the unit's DW_AT_stmt_list. It keeps what precedes any damage. */
void pk_line_table_init(struct pk_line_table *table, const struct pk_line_sections *sections,
                        uint64_t offset);
void pk_line_table_deinit(struct pk_line_table *table);

/* The last row at or before `address`, unless its sequence ends before that. */
bool pk_line_table_find(const struct pk_line_table *table, uint64_t address,
                        struct pk_line_row *row);
