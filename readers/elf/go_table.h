/*
 * The table of functions that every Go program carries, stripped or not, in the forms of Go 1.18
 * and later. Addresses are link-time ones. It never changes, so any thread may read it.
 */
#pragma once

#include "readers/elf/elf_file.h"
#include "readers/elf/symbols.h"

/* Its bytes are the file's. */
struct pk_go_table {
    struct pk_bytes names, units, files, values, functions;
    struct pk_bytes function_data; /* has the trees of inlined calls; empty if not found */
    uint64_t text;                 /* functions' entries count from here */
    uint32_t function_count;
    uint8_t quantum;     /* the size of the smallest instruction */
    bool has_start_line; /* Go 1.20 changed two layouts for it */
};

enum pk_go_function_flag {
    PK_GO_OUTERMOST = 1U << 0,
    PK_GO_WRITES_SP = 1U << 1, /* so its frame size does not lead to its caller */
    PK_GO_ASSEMBLY = 1U << 2,
};

struct pk_go_function {
    uint64_t start;
    uint32_t size;  /* 0 when there is no function */
    uint32_t flags; /* enum pk_go_function_flag */
    const char *name;
    uint64_t record; /* its offset in `functions` */
};

struct pk_go_position {
    const char *file; /* or NULL */
    uint32_t line;
    const char *inlined; /* the function that this is in, unless that is the outer one */
    uint64_t call;       /* then, an address whose position is that of the call */
};

/* NULL unless the file has such a table. Free it with free(), before the file. */
struct pk_go_table *pk_go_table_read(const struct pk_elf_file *file);

/* Makes the table's functions the only symbols of the code that it covers. */
void pk_go_table_replace_symbols(const struct pk_go_table *table, struct pk_symbols *symbols);

/* `table` may be NULL. */
bool pk_go_table_covers(const struct pk_go_table *table, uint64_t address);

struct pk_go_function pk_go_function_at(const struct pk_go_table *table, uint64_t address);

/* Looks through the whole table. */
struct pk_go_function pk_go_function_named(const struct pk_go_table *table, struct pk_bytes name);

/* How far the stack has grown since the function was entered; -1 for code that Go did not build. */
int32_t pk_go_frame_size(const struct pk_go_table *table, const struct pk_go_function *function,
                         uint64_t address);

struct pk_go_position pk_go_position_at(const struct pk_go_table *table,
                                        const struct pk_go_function *function, uint64_t address);
