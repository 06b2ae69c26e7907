#include "readers/code/extent.h"

#include "format/command/library.h"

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
static void mark_reached(struct pk_instruction_cache *cache,
                         const struct pk_disassembler *disassembler, struct pk_bytes code,
                         uint8_t *roles)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec pending = {0};
    pk_vec_push(&pending, 0);
    while (pending.count) {
        uint64_t at = pending.items[--pending.count];
        if (at >= code.size || roles[at] == PK_BYTE_FIRST)
            continue;
        struct pk_instruction instruction = pk_instruction_cache_decode(
            cache, disassembler, (struct pk_bytes){code.data + at, code.size - at}, at);
        roles[at] = PK_BYTE_FIRST;
        /* A jump may go past a prefix, so that instructions overlap. */
        for (uint32_t i = 1; i < instruction.length; i++)
            roles[at + i] = roles[at + i] ?: PK_BYTE_INNER;
        if (instruction.has_target && instruction.kind != PK_INSTRUCTION_CALL)
            pk_vec_push(&pending, instruction.target);
        if (falls_through(instruction.kind))
            pk_vec_push(&pending, at + instruction.length);
    }
}

bool pk_code_mark_bytes(struct pk_instruction_cache *cache, const struct pk_elf_file *file,
                        uint64_t start, uint32_t size, uint8_t *roles)
{
    PK_CLEANUP(pk_disassembler_destroy_at) struct pk_disassembler *disassembler = NULL;
    pk_error_ignore(pk_disassembler_create(file->header.e_machine, &disassembler));
    PK_AUTO_FREE char *code = pk_alloc(size, 1);
    if (!disassembler || !pk_elf_file_read(file, start, code, size))
        return false;
    pk_instruction_cache_select(cache, file->header.e_machine);
    mark_reached(cache, disassembler, (struct pk_bytes){code, size}, roles);
    return true;
}

uint32_t pk_code_extent(const struct pk_elf_file *file, uint64_t start, uint32_t limit)
{
    uint32_t size = PK_MIN(limit, (uint32_t)MAX_FUNCTION_BYTES);
    PK_AUTO_FREE uint8_t *roles = pk_alloc(size, 1);
    PK_CLEANUP(pk_instruction_cache_deinit) struct pk_instruction_cache cache = {0};
    if (!pk_code_mark_bytes(&cache, file, start, size, roles))
        return PK_MIN(limit, (uint32_t)GUESSED_BYTES);
    /* A jump across more than padding is a tail call. */
    uint32_t end = 0;
    for (uint32_t at = 0; at < size && at - end <= MAX_PADDING_BYTES; at++)
        end = roles[at] ? at + 1 : end;
    return end;
}
