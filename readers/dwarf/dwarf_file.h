/* Opens the DWARF of an ELF file, reading and inflating only the sections that are needed. */
#pragma once

#include <elfutils/libdw.h>

#include "readers/elf/elf_file.h"

enum pk_dwarf_use {
    PK_DWARF_FOR_LINES,
    PK_DWARF_FOR_UNWINDING,
    PK_DWARF_AS_PACKAGE, /* only its sections are wanted, so `dwarf` stays NULL */
};

/* Zeroed, it is closed. */
struct pk_dwarf_file {
    Dwarf *dwarf; /* NULL when there is none to read */
    struct pk_elf_file *file;
    PK_VEC(struct pk_bytes) inflated;
    size_t inflated_bytes;
};

/* Uses a handle of its own, so `file` may be in use on another thread. `file` may be NULL. */
void pk_dwarf_file_open(struct pk_dwarf_file *dwarf, const struct pk_elf_file *file,
                        enum pk_dwarf_use use);
void pk_dwarf_file_close(struct pk_dwarf_file *dwarf);

/* The inflated contents of ".debug_" followed by `suffix`; empty when it has none. */
struct pk_bytes pk_dwarf_file_section(const struct pk_dwarf_file *dwarf, const char *suffix);

/* Makes libdw see these bytes, which stay the caller's, as the section's contents. */
void pk_section_replace_data(Elf_Scn *handle, struct pk_bytes bytes);

/* Gives back the pages that can be read again, and returns how many bytes it still holds. */
size_t pk_dwarf_file_shrink(const struct pk_dwarf_file *dwarf);
