#include "readers/unwind/steps.h"

#include "format/command/library.h"
#include "readers/unwind/rules/expression.h"

/* Where arm64 keeps x0 to x30, sp and pc: past the siginfo, the ucontext's head and a fault. */
enum {
    ARM64_SIGCONTEXT_REGISTERS = 128 + 176 + 8
};

static bool return_through(struct pk_walk *walk, unsigned column)
{
    const struct pk_architecture *architecture = walk->architecture;
    uint64_t address;
    if (!pk_register_get(&walk->registers, column, &address))
        return false;
    /* The call has overwritten the caller's own link register. */
    pk_register_forget(&walk->registers, column);
    pk_register_set(&walk->registers, architecture->pc, pk_walk_code_address(walk, address));
    return true;
}

/* The stack only unwinds, except across a signal; a leaf may have no frame at all. */
static bool moves_outwards(const struct pk_walk *walk, uint64_t cfa)
{
    return cfa > pk_walk_sp(walk) || (cfa == pk_walk_sp(walk) && walk->interrupted);
}

/*
 * Registers that a call need not preserve keep their values too. A rule reads one only where its
 * author knows that the callee leaves it alone.
 */
static inline __attribute__((always_inline)) enum pk_walk_step
step_by_words(struct pk_walk *walk, const struct pk_rule *rule, bool is_narrow)
{
    const struct pk_architecture *architecture = walk->architecture;
    struct pk_registers *registers = &walk->registers;
    /* A copy, which the compiler need not load again after each register is set. */
    const struct pk_stack_copy stack = {walk->stack.address, walk->stack.bytes, is_narrow};
    size_t last = architecture->saved_count - 1U;
    uint64_t cfa, address, sp = pk_walk_sp(walk);
    if (!pk_register_get(registers, rule->cfa_register, &cfa) ||
        !moves_outwards(walk, cfa += (uint64_t)rule->cfa_offset))
        return PK_WALK_LOST;
    /* A slot below the stack pointer has been popped, which tables do not bother to say. */
    if (rule->saved_at[last] && cfa + (uint64_t)rule->saved_at[last] >= sp) {
        if (!pk_stack_read(&stack, cfa + (uint64_t)rule->saved_at[last], &address))
            return PK_WALK_PAST_COPY;
    } else if (!pk_register_get(registers, architecture->link, &address)) {
        return PK_WALK_LOST;
    }
    /* Likewise: in memory, each change would wait for the one before. */
    uint64_t known = registers->known;
    for (size_t i = 0; i < last; i++) {
        uint64_t slot = cfa + (uint64_t)rule->saved_at[i];
        if (!rule->saved_at[i] || slot < sp)
            continue;
        unsigned number = architecture->saved[i];
        known |= UINT64_C(1) << number;
        if (!pk_stack_read(&stack, slot, &registers->values[number]))
            known ^= UINT64_C(1) << number;
    }
    registers->known = known;
    pk_register_forget(registers, architecture->saved[last]);
    pk_register_set(registers, architecture->sp, cfa);
    pk_register_set(registers, architecture->pc, pk_walk_code_address(walk, address));
    return PK_WALK_TAKEN;
}

static enum pk_walk_step step_by_offsets(struct pk_walk *walk, const struct pk_rule *rule)
{
    return walk->stack.is_narrow ? step_by_words(walk, rule, true)
                                 : step_by_words(walk, rule, false);
}

static bool restore_by_expressions(struct pk_walk *walk, Dwarf_Frame *frame, uint64_t cfa)
{
    const struct pk_architecture *architecture = walk->architecture;
    struct pk_walk caller = *walk;
    struct pk_expression_context context = {&walk->registers, &walk->stack, cfa};
    pk_register_forget(&caller.registers, architecture->pc);
    pk_register_set(&caller.registers, architecture->sp, cfa);
    for (unsigned number = 0; number < architecture->register_count; number++) {
        Dwarf_Op room[3], *ops;
        size_t count;
        uint64_t value;
        if (!PK_CHECK_MEMORY(dwarf_frame_register(frame, (int)number, room, &ops, &count) == 0) ||
            !count)
            continue;
        if (pk_expression_load(&context, ops, count, &value))
            pk_register_set(&caller.registers, number, value);
        else
            pk_register_forget(&caller.registers, number);
    }
    bool is_signal;
    uint64_t sp;
    if (!return_through(&caller, (unsigned)dwarf_frame_info(frame, NULL, NULL, &is_signal)) ||
        !pk_register_get(&caller.registers, architecture->sp, &sp) ||
        !(is_signal || moves_outwards(walk, sp)))
        return false;
    *walk = caller;
    return true;
}

static enum pk_walk_step step_by_expressions(struct pk_walk *walk, Dwarf_Frame *frame)
{
    struct pk_expression_context context = {&walk->registers, &walk->stack, 0};
    Dwarf_Op *ops;
    size_t count;
    uint64_t cfa, word;
    if (!PK_CHECK_MEMORY(dwarf_frame_cfa(frame, &ops, &count) == 0) ||
        !pk_expression_value(&context, ops, count, &cfa))
        return pk_stack_read(&walk->stack, pk_walk_sp(walk), &word) ? PK_WALK_LOST
                                                                    : PK_WALK_PAST_COPY;
    if (restore_by_expressions(walk, frame, cfa))
        return PK_WALK_TAKEN;
    return pk_stack_read(&walk->stack, cfa, &word) ? PK_WALK_LOST : PK_WALK_PAST_COPY;
}

static enum pk_walk_step step_by_sigcontext(struct pk_walk *walk)
{
    struct pk_registers registers = {0};
    uint64_t slot = pk_walk_sp(walk) + ARM64_SIGCONTEXT_REGISTERS;
    for (unsigned number = 0; number <= walk->architecture->pc; number++, slot += 8) {
        uint64_t value;
        if (!pk_stack_read(&walk->stack, slot, &value))
            return PK_WALK_PAST_COPY;
        pk_register_set(&registers, number, value);
    }
    walk->registers = registers;
    return PK_WALK_TAKEN;
}

enum pk_walk_step pk_step_by_rule(struct pk_walk *walk, const struct pk_rule *rule)
{
    /* On x86 the frame pointer is at the top of a frame. On arm64 it may be anywhere in it. */
    if (rule->kind == PK_RULE_NONE ||
        (walk->guessed_sp && walk->architecture->machine == EM_AARCH64))
        return pk_step_by_frame_pointer(walk) ? PK_WALK_TAKEN : PK_WALK_LOST;
    if (rule->frame)
        return step_by_expressions(walk, rule->frame);
    return rule->kind == PK_RULE_SIGCONTEXT ? step_by_sigcontext(walk)
                                            : step_by_offsets(walk, rule);
}

bool pk_step_through_slot(struct pk_walk *walk, const struct pk_rule *rule, uint64_t slot)
{
    uint64_t cfa = slot + pk_stack_word_size(&walk->stack);
    if (rule->frame)
        return restore_by_expressions(walk, rule->frame, cfa);
    struct pk_rule found =
        rule->kind == PK_RULE_INFERRED ? *rule : pk_rule_after_entry(walk->architecture, 0);
    found.cfa_register = walk->architecture->sp;
    found.cfa_offset = (int32_t)(cfa - pk_walk_sp(walk));
    if (rule->kind != PK_RULE_INFERRED)
        walk->registers.known &= UINT64_C(1) << found.cfa_register;
    return step_by_offsets(walk, &found) == PK_WALK_TAKEN;
}
