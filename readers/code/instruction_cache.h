/*
 * Decodes long stretches of code several times as fast as the disassembler alone. Compilers use
 * the same few thousand instructions, constants apart, so each is decoded only once.
 */
#pragma once

#include "format/support/vec.h"
#include "readers/code/instructions.h"

/* Zeroed, it is empty. */
struct pk_instruction_cache {
    uint16_t machine;
    PK_VEC(struct pk_instruction_node { uint16_t next[256]; }) nodes; /* a trie of heads */
};

void pk_instruction_cache_deinit(struct pk_instruction_cache *cache);

/* Says whose code follows. What it knew of another machine's is forgotten. */
void pk_instruction_cache_select(struct pk_instruction_cache *cache, uint16_t machine);

/* As pk_disassembler_decode(), but for `head_length`. */
struct pk_instruction pk_instruction_cache_decode(struct pk_instruction_cache *cache,
                                                  const struct pk_disassembler *disassembler,
                                                  struct pk_bytes code, uint64_t address);
