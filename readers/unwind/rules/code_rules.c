#include "readers/unwind/rules/code_rules.h"

#include "format/support/hash.h"
#include "readers/unwind/rules/call_sites.h"
#include "readers/unwind/rules/epilogue.h"
#include "readers/unwind/rules/prologue.h"

enum {
    LONGEST_FIRST_STEP = 4 + 7 /* endbr64, and a subtraction from the stack pointer */
};

static bool code_is(const struct pk_program *program, uint64_t address, const char *bytes,
                    size_t size)
{
    char code[16];
    return pk_elf_file_read(program->file, address, code, size) && memcmp(code, bytes, size) == 0;
}

bool pk_is_arm64_signal_return(const struct pk_program *program, uint64_t address)
{
    static const char mov_x8_139_svc_0[] = "\x68\x11\x80\xd2\x01\x00\x00\xd4";
    return code_is(program, address, mov_x8_139_svc_0, 8) ||
           code_is(program, address - 4, mov_x8_139_svc_0, 8);
}

bool pk_is_planted(struct pk_program *program, uint64_t address)
{
    struct pk_function function = pk_program_function(program, address);
    return program->file->header.e_machine != EM_AARCH64 && function.size &&
           function.start == address && !pk_call_before(program, address).exists;
}

/* Whether it begins with a push, or a subtraction from the stack pointer. */
static bool builds_frame(const struct pk_program *program, uint64_t start)
{
    uint8_t code[LONGEST_FIRST_STEP];
    if (!pk_elf_file_read(program->file, start, code, sizeof code))
        return false;
    const uint8_t *at = code + (memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4);
    return (at[*at == 0x41] & 0xf8) == 0x50 ||
           (*at == 0x48 && (at[1] | 2) == 0x83 && at[2] == 0xec);
}

bool pk_rule_ignores_prologue(struct pk_program *program, const struct pk_rule *rule,
                              uint64_t start, uint64_t address)
{
    const struct pk_architecture *x86_64 = pk_architecture_of(EM_X86_64);
    if (program->file->header.e_machine != EM_X86_64 || rule->kind != PK_RULE_OFFSETS ||
        rule->cfa_register != x86_64->sp || rule->cfa_offset != sizeof(uint64_t) ||
        address - start <= LONGEST_FIRST_STEP)
        return false;
    uint64_t key = pk_hash_u64(~start), known = pk_map_get(&program->code_facts, key);
    if (!known)
        pk_map_put(&program->code_facts, key, known = 1U + builds_frame(program, start));
    return known > 1;
}

/* glibc's table for clone ends at the system call, since two threads come out of it. */
static bool follows_clone(const struct pk_program *program, uint64_t address)
{
    /* syscall; test %rax,%rax; jl error; jz child; ret */
    return code_is(program, address - 2, "\x0f\x05\x48\x85\xc0\x7c", 6) &&
           code_is(program, address + 5, "\x74\x01\xc3", 3);
}

/* musl calls main, or a thread's function, through a pointer, and hands the result to an exit. */
static bool passes_result_to_exit(struct pk_program *program, uint64_t address)
{
    struct pk_call_instruction call = pk_call_before(program, address);
    return call.exists && !call.target &&
           (code_is(program, address, "\x89\xc7\xe8", 3) ||
            code_is(program, address, "\x48\x89\xc7\xe8", 4) ||
            code_is(program, address, "\x48\x98\x48\x89\xc7\xe8", 6));
}

static struct pk_rule rule_from_x86_code(struct pk_program *program, struct pk_function function,
                                         uint64_t address, bool is_return)
{
    struct pk_rule rule = {.kind = PK_RULE_NONE};
    if (follows_clone(program, address)) {
        rule = pk_rule_after_entry(pk_architecture_of(EM_X86_64), 0);
        rule.kind = PK_RULE_CLONE;
        return rule;
    }
    const struct pk_disassembler *disassembler = pk_rules_disassembler(program);
    if (!disassembler)
        return rule;
    /* No way to a return can be followed through a frame that has been aligned. */
    struct pk_prologue prologue = pk_prologue_read(program, disassembler, function, address);
    if (!prologue.alignment &&
        pk_rule_from_epilogue(program, disassembler, address, is_return, &rule))
        return rule;
    if (is_return && passes_result_to_exit(program, address))
        return (struct pk_rule){.kind = PK_RULE_OUTERMOST};
    if (!prologue.has_rule)
        prologue.rule.cfa_register = PK_NO_REGISTER;
    return function.size && !prologue.sets_frame_pointer ? prologue.rule : rule;
}

/* How many bytes the code in an x86 table of stubs has pushed. */
static int32_t pushed_by_stub(const struct pk_program *program, struct pk_function stub,
                              uint64_t address)
{
    static const char replace_return[] = "\x4c\x89\x1c\x24\xc3"; /* mov %r11,(%rsp); ret */
    /* A retpoline calls that, to jump to its target. */
    if (code_is(program, address, replace_return, 5) ||
        code_is(program, address - 4, replace_return, 5))
        return 8;
    /* A lazy stub pushes its index, just before its last jump. */
    return !stub.name                                                              ? -1
           : address - stub.start < 5 || !code_is(program, address - 5, "\x68", 1) ? 0
           : program->file->header.e_machine == EM_386                             ? 4
                                                                                   : 8;
}

struct pk_rule pk_rule_without_table(struct pk_program *program,
                                     const struct pk_architecture *architecture, uint64_t address,
                                     bool is_return)
{
    bool is_x86 = architecture->link == PK_NO_REGISTER;
    if (pk_program_is_entry(program, address - is_return))
        return (struct pk_rule){.kind = PK_RULE_OUTERMOST};
    struct pk_function function = pk_program_function(program, address - is_return);
    int32_t pushed = !function.is_stub ? -1
                     : is_x86          ? pushed_by_stub(program, function, address)
                     : function.name   ? 0
                                       : -1;
    if (pushed >= 0)
        return pk_rule_after_entry(architecture, pushed);
    struct pk_rule rule;
    if (architecture->machine == EM_386 && pk_rules_disassembler(program) &&
        pk_rule_from_epilogue(program, pk_rules_disassembler(program), address, is_return, &rule))
        return rule;
    if (architecture->machine == EM_X86_64)
        return rule_from_x86_code(program, function.is_stub ? (struct pk_function){0} : function,
                                  address, is_return);
    return function.name && function.start == address ? pk_rule_after_entry(architecture, 0)
                                                      : (struct pk_rule){.kind = PK_RULE_NONE};
}
