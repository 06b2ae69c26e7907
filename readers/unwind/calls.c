#include "readers/unwind/calls.h"

#include "format/support/hash.h"
#include "readers/symbols/binaries.h"
#include "readers/unwind/steps.h"

enum {
    MOST_FUNCTION_BYTES = 64 << 10
};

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

static enum pk_call_match match(struct pk_program *program, uint64_t address,
                                struct pk_function callee, bool is_same_program)
{
    struct pk_call_instruction call = pk_call_before(program, address);
    if (!call.target)
        return call.exists ? PK_CALL_UNCERTAIN : PK_CALL_ELSEWHERE;
    struct pk_function called = pk_program_function(program, call.target);
    if (pk_is_stub_for(called, callee.name) || (is_same_program && holds(callee, call.target)))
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
    uint64_t answer = pk_map_get(&caller.program->code_facts, key);
    if (!answer) {
        answer =
            match(caller.program, caller.address + 1, function, caller.program == callee->program);
        pk_map_put(&caller.program->code_facts, key, answer);
    }
    return (enum pk_call_match)answer;
}

enum pk_call_match pk_return_match(const struct pk_walk *walk, const struct pk_code_site *callee)
{
    return pk_is_return_probe(pk_space_find(walk->space, pk_walk_pc(walk)))
               ? PK_CALL_UNCERTAIN
               : pk_call_match(walk, pk_walk_pc(walk), callee);
}

const struct pk_rule *pk_rule_of_call(const struct pk_walk *walk, const struct pk_code_site *site)
{
    return site->program && !pk_go_table_covers(site->program->go, site->address)
               ? pk_walk_rule(walk, site, PK_RULE_AT_RETURN)
               : NULL;
}

bool pk_step_out_of_call(struct pk_walk *walk, const struct pk_code_site *site)
{
    const struct pk_rule *rule = pk_rule_of_call(walk, site);
    walk->interrupted = false;
    return rule && rule->kind == PK_RULE_OFFSETS && pk_step_by_rule(walk, rule) == PK_WALK_TAKEN;
}

bool pk_is_return_probe(const struct pk_mapping *mapping)
{
    return mapping && strcmp(mapping->binary->path, "[uprobes]") == 0;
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
