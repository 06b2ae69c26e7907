/* How far a function reaches when neither its symbol nor an unwind entry says. */
#pragma once

#include "readers/code/instruction_cache.h"
#include "readers/elf/elf_file.h"

/*
 * The size of the unbroken code, at most `limit` bytes, that can be reached from `start` without a
 * call. A guess of a few hundred bytes where the code cannot be decoded.
 */
uint32_t pk_code_extent(const struct pk_elf_file *file, uint64_t start, uint32_t limit);

enum pk_byte_role {
    PK_BYTE_UNREACHED,
    PK_BYTE_FIRST, /* of an instruction */
    PK_BYTE_INNER,
};

/* Follows direct jumps from `start`, and fills the `size` zeroed `roles`. False if it cannot. */
bool pk_code_mark_bytes(struct pk_instruction_cache *cache, const struct pk_elf_file *file,
                        uint64_t start, uint32_t size, uint8_t *roles);
