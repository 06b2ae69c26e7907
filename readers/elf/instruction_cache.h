/*
 * Decodes long stretches of code several times as fast as the disassembler alone. Compilers use
 * the same few thousand instructions, constants apart, so each is decoded only once.
 */
#pragma once

#include "format/support/vec.h"
#include "readers/elf/instructions.h"

/* Zeroed, it is empty. It serves one machine. */
struct pk_instruction_cache {
    PK_VEC(struct pk_instruction_node { uint16_t next[256]; }) nodes; /* a trie of heads */
};

void pk_instruction_cache_deinit(struct pk_instruction_cache *cache);

/* As pk_disassembler_decode(), but for `head_length`. */
struct pk_instruction pk_instruction_cache_decode(struct pk_instruction_cache *cache,
                                                  const struct pk_disassembler *disassembler,
                                                  struct pk_bytes code, uint64_t address);
