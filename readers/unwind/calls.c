#include "readers/unwind/calls.h"

#include "format/support/hash.h"
#include "readers/unwind/frame_rules.h"

enum {
    DIRECT_SIZE = 5,
    DIRECT_OPCODE = 0xe8,
    LONGEST_CALL = 7, /* without prefixes */
    MOST_FUNCTION_BYTES = 64 << 10,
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

static bool holds(struct pk_function function, uint64_t address)
{
    return address - function.start < function.size;
}

/* For a call of another function, which may end by jumping. `callee` is empty if in another file.
 */
static enum pk_call_match match_jumps(struct pk_program *program, struct pk_function called,
                                      struct pk_function callee)
{
    const struct pk_disassembler *disassembler = pk_rules_disassembler(program);
    if (!disassembler || !called.size || called.size > MOST_FUNCTION_BYTES)
        return PK_CALL_UNCERTAIN;
    PK_AUTO_FREE char *code = pk_alloc(called.size, 1);
    if (!pk_elf_file_read(program->file, called.start, code, called.size))
        return PK_CALL_UNCERTAIN;
    enum pk_call_match match = PK_CALL_ELSEWHERE;
    struct pk_instruction next = {0};
    for (size_t at = 0; at < called.size; at += next.length) {
        next = pk_disassembler_decode(disassembler, (struct pk_bytes){code + at, called.size - at},
                                      called.start + at);
        if (next.kind != PK_INSTRUCTION_JUMP && next.kind != PK_INSTRUCTION_CONDITIONAL)
            continue;
        if (next.has_target && holds(callee, next.target))
            return PK_CALL_LEADS;
        if (!next.has_target || !holds(called, next.target))
            match = PK_CALL_UNCERTAIN;
    }
    return match;
}

static bool is_stub_for(struct pk_function stub, const char *name)
{
    return stub.is_stub && stub.name && name && strcmp(stub.name, name) == 0;
}

static enum pk_call_match match(struct pk_program *program, uint64_t address,
                                struct pk_function callee, bool is_same_program)
{
    struct pk_call_instruction call = pk_call_before(program, address);
    if (!call.target)
        return call.exists ? PK_CALL_UNCERTAIN : PK_CALL_ELSEWHERE;
    struct pk_function called = pk_program_function(program, call.target);
    if (is_stub_for(called, callee.name) || (is_same_program && holds(callee, call.target)))
        return PK_CALL_LEADS;
    if (called.is_stub || !callee.size)
        return PK_CALL_UNCERTAIN;
    return match_jumps(program, called, is_same_program ? callee : (struct pk_function){0});
}

enum pk_call_match pk_call_match(const struct pk_walk *walk, uint64_t return_address,
                                 const struct pk_code_site *callee)
{
    struct pk_code_site caller = pk_walk_locate(walk, return_address - 1);
    if (!caller.program)
        return PK_CALL_ELSEWHERE;
    struct pk_function function = callee->program
                                      ? pk_program_function(callee->program, callee->address)
                                      : (struct pk_function){0};
    const uint64_t question[] = {caller.address, function.start,
                                 callee->program ? callee->program->file->status.st_ino : 0};
    uint64_t key = XXH3_64bits(question, sizeof question);
    uint64_t answer = pk_map_get(&caller.program->call_matches, key);
    if (!answer) {
        answer =
            match(caller.program, caller.address + 1, function, caller.program == callee->program);
        pk_map_put(&caller.program->call_matches, key, answer);
    }
    return (enum pk_call_match)answer;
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
                                     is_stub_for(pk_program_function(program, target), name))))
                pk_vec_push(returns, from + done + end);
        }
    }
}

size_t pk_count_sound_frames(const struct pk_walk *walk, const struct pk_unwound *frames,
                             size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pk_code_site callee = pk_walk_locate(walk, pk_unwound_inside(&frames[i - 1]));
        if (frames[i].role == PK_ROLE_RETURN &&
            pk_walk_locate(walk, pk_unwound_inside(&frames[i])).program &&
            pk_call_match(walk, frames[i].address, &callee) == PK_CALL_ELSEWHERE)
            return i;
    }
    return count;
}
