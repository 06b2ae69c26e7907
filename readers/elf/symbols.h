/* A table of functions by address. Among names for one address it chooses as perf does. */
#pragma once

#include "readers/elf/spans.h"

struct pk_function {
    uint64_t start;
    uint32_t size;    /* 0 when there is no function */
    const char *name; /* as the linker knows it; NULL when only its bounds are known */
    bool is_stub;     /* a PLT entry, which jumps to `name` */
    bool is_unsized;  /* its end is a guess: the next symbol's start */
};

struct pk_symbol_entry {
    const char *name; /* must outlive the table */
    uint8_t binding;  /* STB_* */
    bool is_unsized;
    bool is_label; /* not declared as a function */
};

/* Zeroed, it is empty. */
struct pk_symbols {
    pk_span_vec spans; /* values index `entries` */
    PK_VEC(struct pk_symbol_entry) entries;
    bool sorted;
};

void pk_symbols_deinit(struct pk_symbols *symbols);

/* For an unsized entry, `end` is as far as it could reach. */
void pk_symbols_add(struct pk_symbols *symbols, uint64_t start, uint64_t end,
                    struct pk_symbol_entry entry);

struct pk_function pk_symbols_find(struct pk_symbols *symbols, uint64_t address);
