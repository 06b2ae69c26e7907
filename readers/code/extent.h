/* How far a function reaches when neither its symbol nor an unwind entry says. */
#pragma once

#include "readers/elf/elf_file.h"

/*
 * The size of the unbroken code, at most `limit` bytes, that can be reached from `start` without a
 * call. A guess of a few hundred bytes where the code cannot be decoded.
 */
uint32_t pk_code_extent(const struct pk_elf_file *file, uint64_t start, uint32_t limit);
