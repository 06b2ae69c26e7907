#include "readers/unwind/unwind.h"

#include "format/command/library.h"
#include "readers/symbols/namer_state.h"
#include "readers/unwind/expression.h"
#include "readers/unwind/frame_rules.h"

/* Where arm64 keeps x0 to x30, sp and pc: past the siginfo, the ucontext's head and a fault. */
enum {
    ARM64_SIGCONTEXT_REGISTERS = 128 + 176 + 8
};

uint64_t pk_unwind_register_mask(uint16_t machine)
{
    const struct pk_architecture *architecture = pk_architecture_of(machine);
    return architecture ? architecture->perf_mask : 0;
}

static bool begin_walk(struct pk_walk *walk, const struct pk_user_state *state)
{
    const struct pk_architecture *architecture = pk_architecture_of(state->machine);
    if (!architecture)
        return false;
    *walk = (struct pk_walk){architecture, .stack.bytes = state->stack, .interrupted = true};
    const char *next = state->registers;
    for (uint64_t left = state->register_mask; left; left &= left - 1, next += sizeof(uint64_t)) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        uint64_t value;
        memcpy(&value, next, sizeof value);
        if (architecture->perf_mask >> number & 1)
            pk_register_set(&walk->registers, architecture->of_perf[number], value);
    }
    walk->stack.address = walk->registers.values[architecture->sp];
    walk->chain = pk_frame_chain_begin(state->chain, architecture, &walk->registers);
    return walk->registers.known >> architecture->pc & walk->registers.known >> architecture->sp &
           1;
}

/* ---- Steps. Each leaves the caller's registers in the walk, or returns false. ---- */

/* A call preserves only some registers. */
static void keep_saved_only(struct pk_walk *walk)
{
    uint64_t saved = 0;
    for (size_t i = 0; i < walk->architecture->saved_count; i++)
        saved |= UINT64_C(1) << walk->architecture->saved[i];
    walk->registers.known &= saved;
}

static bool return_through(struct pk_walk *walk, unsigned column)
{
    const struct pk_architecture *architecture = walk->architecture;
    uint64_t address;
    if (!pk_register_get(&walk->registers, column, &address))
        return false;
    /* The call has overwritten the caller's own link register. */
    pk_register_forget(&walk->registers, column);
    pk_register_set(&walk->registers, architecture->pc, address & architecture->address_mask);
    return true;
}

static bool step_by_offsets(struct pk_walk *walk, const struct pk_rule *rule)
{
    const struct pk_architecture *architecture = walk->architecture;
    struct pk_registers *registers = &walk->registers;
    uint64_t cfa;
    if (!pk_register_get(registers, rule->cfa_register, &cfa))
        return false;
    cfa += (uint64_t)rule->cfa_offset;
    if (walk->interrupted)
        keep_saved_only(walk);
    pk_register_forget(registers, architecture->pc);
    /* A copy, which the compiler need not load again after each register is set. */
    const struct pk_stack_copy stack = walk->stack;
    for (size_t i = 0, count = architecture->saved_count; i < count; i++) {
        uint64_t slot = cfa + (uint64_t)rule->saved_at[i];
        uint64_t value;
        /* A slot below the stack pointer has been popped, which tables do not bother to say. */
        if (!rule->saved_at[i] || slot < stack.address)
            continue;
        if (pk_stack_read(&stack, slot, &value))
            pk_register_set(registers, architecture->saved[i], value);
        else
            pk_register_forget(registers, architecture->saved[i]);
    }
    pk_register_set(registers, architecture->sp, cfa);
    return return_through(walk, architecture->saved[architecture->saved_count - 1]);
}

static bool step_by_expressions(struct pk_walk *walk, Dwarf_Frame *frame)
{
    const struct pk_architecture *architecture = walk->architecture;
    const struct pk_registers callee = walk->registers;
    struct pk_expression_context context = {&callee, &walk->stack, 0};
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (!PK_CHECK_MEMORY(dwarf_frame_cfa(frame, &ops, &count) == 0) ||
        !pk_expression_value(&context, ops, count, &context.cfa))
        return false;
    keep_saved_only(walk);
    pk_register_forget(&walk->registers, architecture->pc);
    pk_register_set(&walk->registers, architecture->sp, context.cfa);
    for (unsigned number = 0; number < architecture->register_count; number++) {
        uint64_t value;
        if (!PK_CHECK_MEMORY(dwarf_frame_register(frame, (int)number, room, &ops, &count) == 0) ||
            !count)
            continue;
        if (pk_expression_load(&context, ops, count, &value))
            pk_register_set(&walk->registers, number, value);
        else
            pk_register_forget(&walk->registers, number);
    }
    return return_through(walk, (unsigned)dwarf_frame_info(frame, NULL, NULL, NULL));
}

static bool step_by_sigcontext(struct pk_walk *walk)
{
    uint64_t slot = walk->registers.values[walk->architecture->sp] + ARM64_SIGCONTEXT_REGISTERS;
    for (unsigned number = 0; number <= walk->architecture->pc; number++, slot += 8) {
        uint64_t value;
        if (!pk_stack_read(&walk->stack, slot, &value))
            return false;
        pk_register_set(&walk->registers, number, value);
    }
    return true;
}

static bool step(struct pk_walk *walk, const struct pk_rule *rule)
{
    /* On x86 the frame pointer is at the top of a frame. On arm64 it may be anywhere in it. */
    if (walk->guessed_sp && walk->architecture->machine == EM_AARCH64)
        return pk_step_by_frame_pointer(walk);
    switch (rule->kind) {
    case PK_RULE_NONE:
        return pk_step_by_frame_pointer(walk);
    case PK_RULE_OFFSETS:
    case PK_RULE_CLONE:
        return step_by_offsets(walk, rule);
    case PK_RULE_SIGCONTEXT:
        return step_by_sigcontext(walk);
    default:
        return step_by_expressions(walk, rule->frame);
    }
}

/* ---- The walk ---- */

/* NULL for a file that cannot be read: it may not keep frame pointers. */
static const struct pk_rule *find_rule(const struct pk_walk *walk, const struct pk_mapping *mapping,
                                       struct pk_program *program, uint64_t address)
{
    static const struct pk_rule no_rule = {.kind = PK_RULE_NONE};
    if (mapping->binary->kind == PK_OBJECT_JIT)
        return &no_rule;
    return program && !program->file->lacks_code
               ? pk_frame_rule(program, walk->architecture, address - mapping->bias,
                               !walk->interrupted)
               : NULL;
}

static bool is_outermost(const struct pk_walk *walk, const struct pk_rule *rule)
{
    uint64_t result; /* of the system call, in register 0 */
    if (rule->kind == PK_RULE_CLONE)
        return pk_register_get(&walk->registers, 0, &result) && !result;
    return rule->kind == PK_RULE_OUTERMOST;
}

/* The stack only unwinds, except across a signal; a leaf may have no frame at all. */
static bool step_forward(struct pk_walk *walk, const struct pk_rule *rule, bool is_signal)
{
    unsigned sp = walk->architecture->sp;
    uint64_t before = walk->registers.values[sp];
    uint64_t after;
    if (!step(walk, rule) || !pk_register_get(&walk->registers, sp, &after))
        return false;
    return is_signal || after > before || (after == before && walk->interrupted);
}

static enum pk_walk_step step_by_rule(struct pk_walk *walk, const struct pk_rule *rule,
                                      struct pk_unwound *frame)
{
    /* Beyond the copy, a rule has no registers to work on. */
    if (!rule || walk->chain.is_followed)
        return PK_WALK_LOST;
    bool is_signal = rule->kind == PK_RULE_SIGNAL || rule->kind == PK_RULE_SIGCONTEXT;
    /* A handler returns to the very start of the trampoline, which no call precedes. */
    if (is_signal)
        frame->role = PK_ROLE_LEAF;
    if (is_outermost(walk, rule))
        return PK_WALK_OUTERMOST;
    if (!step_forward(walk, rule, is_signal))
        return PK_WALK_LOST;
    walk->interrupted = is_signal;
    /* Some thread libraries end a stack with a null return address instead of a rule. */
    return !walk->registers.values[walk->architecture->pc] && rule->kind == PK_RULE_OFFSETS &&
                   !walk->guessed_sp
               ? PK_WALK_OUTERMOST
               : PK_WALK_TAKEN;
}

static enum pk_walk_step step_in_go(struct pk_walk *walk, const struct pk_unwind_guide *guide,
                                    const struct pk_mapping *mapping, struct pk_program *program,
                                    uint64_t callee)
{
    uint64_t address = walk->registers.values[walk->architecture->pc] - !walk->interrupted;
    struct pk_code_site site = {.program = program};
    if (program->file->header.e_machine != walk->architecture->machine ||
        !pk_elf_file_address(program->file, address - mapping->bias, &site.address))
        return PK_WALK_NATIVE;
    site.bias = address - site.address;
    site.callee = callee - site.bias;
    return guide->step_in_go(walk, &site);
}

/* `callee` is within the instruction of the frame before. */
static enum pk_walk_step step_in_file(struct pk_namer *namer, struct pk_walk *walk,
                                      const struct pk_unwind_guide *guide,
                                      const struct pk_mapping *mapping, struct pk_unwound *frame,
                                      uint64_t callee)
{
    struct pk_binary *binary = mapping->binary;
    struct pk_program *program =
        binary->kind == PK_OBJECT_JIT ? NULL : pk_binaries_load(&namer->binaries, binary);
    enum pk_walk_step outcome = program && program->go && guide->step_in_go
                                    ? step_in_go(walk, guide, mapping, program, callee)
                                    : PK_WALK_NATIVE;
    return outcome == PK_WALK_NATIVE
               ? step_by_rule(walk, find_rule(walk, mapping, program, frame->address), frame)
               : outcome;
}

size_t pk_unwind(struct pk_namer *namer, const struct pk_user_state *state, struct pk_space *space,
                 struct pk_unwound *frames, size_t capacity, bool *whole)
{
    const struct pk_unwind_guide *guide = &state->guide;
    struct pk_walk walk;
    size_t count = 0;
    uint64_t callee = 0;
    enum pk_walk_step outcome = begin_walk(&walk, state) ? PK_WALK_TAKEN : PK_WALK_LOST;
    for (; outcome == PK_WALK_TAKEN && count < capacity; count++) {
        uint64_t address = walk.registers.values[walk.architecture->pc];
        struct pk_unwound *frame = &frames[count];
        *frame = (struct pk_unwound){address, walk.interrupted ? PK_ROLE_LEAF : PK_ROLE_RETURN,
                                     .sp = walk.registers.values[walk.architecture->sp]};
        outcome = guide->step ? guide->step(guide->context, &walk, frame) : PK_WALK_NATIVE;
        if (outcome != PK_WALK_NATIVE)
            continue;
        const struct pk_mapping *mapping = pk_space_find(space, address);
        if (!mapping || !mapping->executable || mapping->binary->in_kernel) {
            count += !count;
            break;
        }
        outcome = step_in_file(namer, &walk, guide, mapping, frame, callee);
        callee = address - (frame->role == PK_ROLE_RETURN);
    }
    *whole = outcome == PK_WALK_OUTERMOST;
    return count;
}
