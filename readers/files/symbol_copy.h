/* A copy in memory of no more of an ELF file than names its functions. */
#pragma once

#include "readers/elf/elf_file.h"

/*
 * Returns its descriptor, and in `bytes` the memory that it takes; or -1, as when that is above
 * `limit`. It reads as a debug file: all else is a hole, and its sections have no contents.
 */
int pk_symbol_copy(const struct pk_elf_file *file, size_t limit, size_t *bytes);
