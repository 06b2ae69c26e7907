/* What an ELF file says of its functions, short of DWARF. Names last as long as the file. */
#pragma once

#include "readers/elf/elf_file.h"
#include "readers/elf/symbols.h"

/* Adds the code symbols of its SHT_SYMTAB or SHT_DYNSYM table. False when it has no such table. */
bool pk_elf_read_symbols(const struct pk_elf_file *file, uint32_t table_type,
                         struct pk_symbols *symbols);

/* The small symbol file that MiniDebugInfo embeds, or NULL. */
struct pk_elf_file *pk_elf_open_mini_debug(const struct pk_elf_file *file);

/* Adds the range of each entry of .eh_frame, and sorts them. */
void pk_elf_read_unwind_ranges(const struct pk_elf_file *file, pk_interval_vec *ranges);
