/* The kernel's symbol list, in the text form of /proc/kallsyms. */
#pragma once

#include "readers/elf/symbols.h"

#define PK_KALLSYMS_OF_THIS_KERNEL "/proc/kallsyms"

struct pk_kernel_symbol {
    uint64_t start;
    uint32_t size;
    bool is_code;
    const char *name;       /* the last listed at its address, as perf shows it */
    const char *first_name; /* the first, as the kernel prints it */
    const char *module;     /* without brackets; "" in the kernel proper */
};

enum {
    PK_KALLSYMS_MAX_SYMBOL_BYTES = 1 << 20
};

struct pk_kallsyms_line {
    uint64_t address; /* 0 when it is hidden */
    bool is_code;
    struct pk_bytes name, rest;
};

/* False for what is no symbol, or has no place in memory. */
bool pk_kallsyms_parse_line(struct pk_bytes text, struct pk_kallsyms_line *line);

struct pk_kallsyms;

/* Lines that are not symbols are passed over. This kernel's list is read only as far as needed. */
struct pk_error *pk_kallsyms_open(const char *path, struct pk_kallsyms **kallsyms);
struct pk_kallsyms *pk_kallsyms_parse(struct pk_bytes text);

/* All of a list but the kernel proper, read at once. Empty if it cannot be read. */
struct pk_kallsyms *pk_kallsyms_of_modules(const char *path);

void pk_kallsyms_destroy(struct pk_kallsyms *kallsyms);
PK_DEFINE_CLEANUP(struct pk_kallsyms, pk_kallsyms_destroy)

/*
 * Goes on reading this kernel's list on a thread, until it is asked what the list holds. The thread
 * stops where the kernel's own code ends, unless modules are expected by then. Only the first call
 * starts one. Returns whether there is one that has not been asked yet.
 */
bool pk_kallsyms_read_ahead(struct pk_kallsyms *kallsyms);
void pk_kallsyms_expect_modules(struct pk_kallsyms *kallsyms);
bool pk_kallsyms_is_reading(const struct pk_kallsyms *kallsyms);

/* True too when the kernel hides the addresses from this user. */
bool pk_kallsyms_is_empty(struct pk_kallsyms *kallsyms);

/* The names last as long as `kallsyms`. */
bool pk_kallsyms_find(struct pk_kallsyms *kallsyms, uint64_t address,
                      struct pk_kernel_symbol *symbol);

/* Adds to `names` all those of the symbol that has been found at `start`. */
void pk_kallsyms_names(const struct pk_kallsyms *kallsyms, uint64_t start,
                       pk_symbol_entry_vec *names);

/* The address of a symbol of the kernel proper, or 0. */
uint64_t pk_kallsyms_address(struct pk_kallsyms *kallsyms, const char *name);

/*
 * The copy of /proc/kallsyms that perf record leaves in its build-ID cache. The kernel takes tens
 * of milliseconds to list its symbols, while the copy can be searched without reading it. It may be
 * from another boot, so it stands only for the kernel proper, which moves as a whole.
 */
struct pk_saved_kallsyms;

/* Addresses are as in a boot that put the symbol `anchor` at `address`. NULL if it cannot serve. */
struct pk_saved_kallsyms *pk_saved_kallsyms_open(const char *path, const char *anchor,
                                                 uint64_t address);
void pk_saved_kallsyms_destroy(struct pk_saved_kallsyms *saved);

/* False for NULL. */
bool pk_saved_kallsyms_covers(const struct pk_saved_kallsyms *saved, uint64_t address);

/* As those above, for an address that is covered. */
bool pk_saved_kallsyms_find(struct pk_saved_kallsyms *saved, uint64_t address,
                            struct pk_kernel_symbol *symbol);
void pk_saved_kallsyms_names(struct pk_saved_kallsyms *saved, uint64_t start,
                             pk_symbol_entry_vec *names);
