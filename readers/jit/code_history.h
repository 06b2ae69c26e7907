/* Functions that come and go at run time, so that one address has different names over time. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "readers/dwarf/lines.h"
#include "readers/elf/symbols.h"

/* The source of a function's code from `offset` up to the next such row. */
struct pk_code_line {
    uint32_t offset;
    struct pk_source_link source;
};

/* A function's own .eh_frame. Zeroed, it has none. */
struct pk_code_table {
    struct pk_bytes entries;
    uint64_t hash;
};

/* One function, from the time when it appeared. */
struct pk_code_version {
    struct pk_function function;
    uint64_t time_ns;                 /* 0 when it is unknown */
    const struct pk_code_line *lines; /* by rising offset, in the history's arena */
    uint32_t line_count;
    struct pk_code_table table; /* likewise */
};

/* Zeroed, it is empty. */
struct pk_code_history {
    struct pk_map newest;  /* the head of a list, by granule of the address space */
    struct pk_map choices; /* versions that stand for several, by a hash of those */
    struct pk_arena arena;
    bool has_rules; /* some function has a table, or is a trampoline */
};

/* CPython's -X perf calls each function through a few instructions that bear its name. */
static inline bool pk_is_python_trampoline(const struct pk_function *function)
{
    return function->size && function->size <= 64 && strncmp(function->name, "py::", 4) == 0;
}

void pk_code_history_deinit(struct pk_code_history *history);

/* Functions are added in the order in which they appeared. Copies `name`. NULL if it is absurd. */
struct pk_code_version *pk_code_history_add(struct pk_code_history *history, uint64_t start,
                                            uint64_t size, struct pk_bytes name, uint64_t time_ns);

/* The last function there by that time; failing that, the first one after it; or an empty one. */
const struct pk_code_version *pk_code_history_version(const struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns);

/*
 * The same, but where times cannot tell functions of different names apart, one that lists them.
 * Lowers `*until_ns` to the time at which the next function appears there.
 */
const struct pk_code_version *pk_code_history_certain(struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns,
                                                      uint64_t *until_ns);

static inline struct pk_function pk_code_history_find(const struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns)
{
    return pk_code_history_version(history, address, time_ns)->function;
}

/* NULL when its compiler gave none. */
const struct pk_source_link *pk_code_version_source(const struct pk_code_version *version,
                                                    uint64_t address);
