/* Source positions and inline chains from DWARF, read a unit and a function at a time. */
#pragma once

#include "readers/elf/elf_file.h"

/* As struct pk_location. It never changes, and lasts as long as its pk_lines. */
struct pk_source_link {
    const char *function; /* the inlined function; NULL in the outermost link */
    const char *file;     /* or NULL */
    uint32_t line;
    const struct pk_source_link *caller;
};

struct pk_arena;
struct pk_map;

/* The one copy of `link` in `arena`. Its texts and its caller are compared by address. */
const struct pk_source_link *pk_source_link_intern(struct pk_map *links, struct pk_arena *arena,
                                                   struct pk_source_link link);

struct pk_lines;

/* The files may be NULL, and may be in use on another thread. */
struct pk_lines *pk_lines_create(const struct pk_elf_file *file,
                                 const struct pk_elf_file *supplement,
                                 const struct pk_elf_file *package);
void pk_lines_destroy(struct pk_lines *lines);

/* The innermost link for a link-time address, or NULL. Equal chains are one pointer. */
const struct pk_source_link *pk_lines_find(struct pk_lines *lines, uint64_t address);

/* As pk_dwarf_file_shrink(). What libdw holds is an estimate. */
size_t pk_lines_shrink(const struct pk_lines *lines);
