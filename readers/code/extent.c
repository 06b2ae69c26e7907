#include "readers/code/extent.h"

#include "readers/code/instructions.h"

enum {
    MAX_FUNCTION_BYTES = 1 << 20,
    MAX_PADDING_BYTES = 64,
    GUESSED_BYTES = 256,
};

static bool falls_through(enum pk_instruction_kind kind)
{
    return kind != PK_INSTRUCTION_JUMP && kind != PK_INSTRUCTION_RETURN &&
           kind != PK_INSTRUCTION_TRAP;
}

/* Marks the bytes of every instruction that the first one leads to. */
static void mark_reached(const struct pk_disassembler *disassembler, struct pk_bytes code,
                         bool *reached)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec pending = {0};
    pk_vec_push(&pending, 0);
    while (pending.count) {
        uint64_t at = pending.items[--pending.count];
        if (at >= code.size || reached[at])
            continue;
        struct pk_instruction instruction = pk_disassembler_decode(
            disassembler, (struct pk_bytes){code.data + at, code.size - at}, at);
        memset(reached + at, true, instruction.length);
        if (instruction.has_target && instruction.kind != PK_INSTRUCTION_CALL)
            pk_vec_push(&pending, instruction.target);
        if (falls_through(instruction.kind))
            pk_vec_push(&pending, at + instruction.length);
    }
}

uint32_t pk_code_extent(const struct pk_elf_file *file, uint64_t start, uint32_t limit)
{
    PK_CLEANUP(pk_disassembler_destroy_at) struct pk_disassembler *disassembler = NULL;
    pk_error_free(pk_disassembler_create(file->header.e_machine, &disassembler));
    uint32_t size = PK_MIN(limit, (uint32_t)MAX_FUNCTION_BYTES);
    PK_AUTO_FREE char *code = pk_alloc(size, 1);
    if (!disassembler || !pk_elf_file_read(file, start, code, size))
        return PK_MIN(limit, (uint32_t)GUESSED_BYTES);
    PK_AUTO_FREE bool *reached = pk_alloc(size, sizeof *reached);
    mark_reached(disassembler, (struct pk_bytes){code, size}, reached);
    /* A jump across more than padding is a tail call. */
    uint32_t end = 0;
    for (uint32_t at = 0; at < size && at - end <= MAX_PADDING_BYTES; at++)
        end = reached[at] ? at + 1 : end;
    return end;
}
