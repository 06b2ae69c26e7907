/* A table of functions by address. Of an address's names it picks the one that people call. */
#pragma once

#include "readers/elf/intervals.h"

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
    bool is_label;    /* not declared as a function */
    bool is_obsolete; /* a version that new programs cannot link to */
    bool is_resolver; /* an IFUNC: its code only picks the function */
    bool is_measured; /* though unsized, its end is known by now */
};

/* Zeroed, it is empty. */
struct pk_symbols {
    pk_interval_vec spans; /* values index `entries` */
    PK_VEC(struct pk_symbol_entry) entries;
    bool sorted;
};

void pk_symbols_deinit(struct pk_symbols *symbols);

/* For an unsized entry, `end` is as far as it could reach. */
void pk_symbols_add(struct pk_symbols *symbols, uint64_t start, uint64_t end,
                    struct pk_symbol_entry entry);

struct pk_function pk_symbols_find(struct pk_symbols *symbols, uint64_t address);

/* Gives the unsized function that has been found at `start` its size. */
void pk_symbols_set_size(struct pk_symbols *symbols, uint64_t start, uint32_t size);

typedef PK_VEC(struct pk_symbol_entry) pk_symbol_entry_vec;

/* Adds to `names` all the entries of the function that has been found at `start`. */
void pk_symbols_names(const struct pk_symbols *symbols, uint64_t start, pk_symbol_entry_vec *names);
