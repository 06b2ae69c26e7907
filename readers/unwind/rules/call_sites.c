#include "readers/unwind/rules/call_sites.h"

enum {
    DIRECT_SIZE = 5,
    DIRECT_OPCODE = 0xe8,
    LONGEST_CALL = 7, /* without prefixes */
    BLOCK_BYTES = 1 << 20,
};

/* Of the direct call that these five bytes are, and which returns to `end`; else 0. */
static uint64_t target_of(const uint8_t *code, uint64_t end)
{
    int32_t distance;
    memcpy(&distance, code + 1, sizeof distance);
    return *code == DIRECT_OPCODE ? end + (uint64_t)distance : 0;
}

/* Whether exactly `size` bytes are FF /2, with the operand that its ModRM byte announces. */
static bool is_indirect(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    bool has_index = mode != 3 && base == 4;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2 || (has_index && size < 3))
        return false;
    base = has_index ? code[2] & 7 : base;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0;
    return size == 2U + has_index + displacement;
}

struct pk_call_instruction pk_call_before(struct pk_program *program, uint64_t address)
{
    uint8_t code[LONGEST_CALL];
    if (!pk_elf_file_read(program->file, address - sizeof code, code, sizeof code))
        return (struct pk_call_instruction){0};
    uint64_t offset, target = target_of(code + sizeof code - DIRECT_SIZE, address);
    if (target && pk_elf_file_offset(program->file, target, &offset))
        return (struct pk_call_instruction){true, target};
    for (size_t size = 2; size <= sizeof code; size++)
        if (is_indirect(code + sizeof code - size, size))
            return (struct pk_call_instruction){.exists = true};
    return (struct pk_call_instruction){0};
}

void pk_find_call_sites(struct pk_program *program, uint64_t from, uint64_t size, uint64_t start,
                        const char *name, pk_u64_vec *returns)
{
    PK_AUTO_FREE uint8_t *code = pk_alloc(PK_MIN(size, (uint64_t)BLOCK_BYTES) + 1, 1);
    for (uint64_t done = 0; done + DIRECT_SIZE <= size; done += BLOCK_BYTES - DIRECT_SIZE + 1) {
        size_t part = PK_MIN(size - done, (uint64_t)BLOCK_BYTES);
        if (!pk_elf_file_read(program->file, from + done, code, part))
            return;
        for (size_t end = DIRECT_SIZE; end <= part; end++) {
            uint64_t target = target_of(code + end - DIRECT_SIZE, from + done + end);
            if (target &&
                (target == start || (name && pk_intervals_find(&program->stub_sections, target) &&
                                     pk_is_stub_for(pk_program_function(program, target), name))))
                pk_vec_push(returns, from + done + end);
        }
    }
}
