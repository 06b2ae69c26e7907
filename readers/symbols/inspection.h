/* What is slow to find out about a program's addresses: source positions and basic blocks. */
#pragma once

#include "readers/code/instruction_cache.h"
#include "readers/dwarf/lines.h"
#include "readers/symbols/program.h"

/* The first and last instructions of a basic block, counted from its function. */
struct pk_block_bounds {
    uint32_t first, last;
};

/* A function's bytes, and the means to decode them. */
struct pk_function_code {
    struct pk_bytes bytes;
    const struct pk_disassembler *disassembler; /* NULL when there is none for this machine */
};

/*
 * These keep their state in program->inspection and only read the rest of the program, so one
 * thread may call them while another looks up functions. Addresses are link-time ones.
 */

const struct pk_source_link *pk_inspect_source(struct pk_program *program, uint64_t address);

/* Empty when the code cannot be read. It lasts until the next call for this program. */
struct pk_function_code pk_inspect_code(struct pk_program *program,
                                        const struct pk_function *function);

/* `cache` is the calling thread's, and serves all programs. */
bool pk_inspect_block(struct pk_program *program, struct pk_instruction_cache *cache,
                      const struct pk_function *function, uint64_t address,
                      struct pk_block_bounds *bounds);

/* As pk_lines_shrink(). These take NULL too. */
size_t pk_inspection_shrink(const struct pk_inspection *inspection);
void pk_inspection_destroy(struct pk_inspection *inspection);
