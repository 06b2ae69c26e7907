/* Finds a few of a file's symbols, of code or data, by name. */
#pragma once

#include "readers/elf/elf_file.h"

struct pk_wanted_symbol {
    const char *name;
    uint64_t address, size; /* link-time; 0 unless the file defines it */
};

/* Looks through the tables of this type, SHT_DYNSYM or SHT_SYMTAB. */
void pk_elf_look_up(const struct pk_elf_file *file, uint32_t table_type,
                    struct pk_wanted_symbol *wanted, size_t count);
