/* The stubs through which a file calls other files' functions. No symbol table lists them. */
#pragma once

#include "readers/elf/elf_file.h"
#include "readers/elf/symbols.h"

/* Adds the address range of each section of stubs, and sorts them. */
void pk_plt_find_sections(const struct pk_elf_file *file, pk_interval_vec *sections);

/*
 * Adds each stub under the name of the function that it reaches. `functions` names the targets
 * that the file chooses among its own at start-up. Knows x86-64, i386 and arm64.
 */
void pk_plt_read_stubs(const struct pk_elf_file *file, struct pk_symbols *functions,
                       struct pk_symbols *stubs);
