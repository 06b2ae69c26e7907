/*
 * A file that is not linked yet, as a kernel module is. Its sections have no addresses, so they are
 * taken to lie end to end.
 */
#pragma once

#include "format/support/map.h"
#include "readers/elf/elf_file.h"

/* Fills in the references of `section`, whose contents are the `size` bytes at `buffer`. */
void pk_relocate(const struct pk_elf_file *file, const struct pk_elf_section *section, char *buffer,
                 size_t size);

/* Adds its functions, by name. */
void pk_relocatable_index(const struct pk_elf_file *file, struct pk_map *functions);

/* The address of a function in that index; 0 when none has the name, or several do. */
uint64_t pk_relocatable_function(const struct pk_map *functions, const char *name);
