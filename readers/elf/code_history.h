/* Functions that come and go at run time, so that one address has different names over time. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "readers/elf/symbols.h"

/* Zeroed, it is empty. */
struct pk_code_history {
    struct pk_map newest; /* struct version, by granule of the address space */
    struct pk_arena arena;
};

void pk_code_history_deinit(struct pk_code_history *history);

/* Functions are added in the order in which they appeared. Copies `name`. */
void pk_code_history_add(struct pk_code_history *history, uint64_t start, uint64_t size,
                         struct pk_bytes name, uint64_t time_ns);

/* The last function there by that time; failing that, the first one after it. */
struct pk_function pk_code_history_find(const struct pk_code_history *history, uint64_t address,
                                        uint64_t time_ns);
