/* Source positions and inline chains from a Go program's table. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "readers/dwarf/lines.h"
#include "readers/elf/go_table.h"

/* Zeroed, it is empty. */
struct pk_go_lines {
    struct pk_map links; /* by the hash of their contents */
    struct pk_arena arena;
};

void pk_go_lines_deinit(struct pk_go_lines *lines);

/* As pk_lines_find(). The link's texts are the table's. */
const struct pk_source_link *pk_go_lines_find(struct pk_go_lines *lines,
                                              const struct pk_go_table *table, uint64_t address);
