#include "readers/runtimes/go.h"

#include "format/support/hash.h"
#include "format/support/scanner.h"
#include "readers/unwind/rules/call_sites.h"

enum kind {
    FOREIGN = 1, /* C, or no function */
    ORDINARY,
    OUTERMOST,
    INJECTED,       /* its caller made no call: the runtime or the kernel arranged it so */
    SIGNAL_RETURN,  /* the interrupted registers lie on its stack */
    SWITCHES_STACK, /* runs its callee on the thread's own stack, and keeps the frame pointer */
    MOVES_SP,       /* in some other way */
};

/* What the table says of one address. */
struct rule {
    int32_t frame_size;
    uint8_t kind;
    bool is_assembly;
    uint16_t unused;
};

enum {
    /* In a ucontext. */
    X86_SAVED_FP = 40 + 10 * 8,
    X86_SAVED_SP = 40 + 15 * 8,
    X86_SAVED_PC = 40 + 16 * 8,
    ARM64_INJECTED_SIZE = 16, /* where the interrupted link register is kept */
};

/* ---- Rules ---- */

static enum kind kind_of(const struct pk_go_function *function)
{
    /* The scheduler's work under mcall and morestack may be for any goroutine, or none. */
    static const struct {
        const char *name;
        enum kind kind;
    } special[] = {
        {"runtime.mcall", OUTERMOST},
        {"runtime.morestack", OUTERMOST},
        {"runtime.asyncPreempt", INJECTED},
        {"runtime.sigpanic", INJECTED},
        {"runtime.sigpanic0", INJECTED},
        {"runtime.sigtramp", INJECTED},
        {"runtime.cgocallback", INJECTED},
        {"runtime.sigreturn", SIGNAL_RETURN},
        {"runtime.sigreturn__sigaction", SIGNAL_RETURN},
        {"runtime.systemstack", SWITCHES_STACK},
        {"runtime.asmcgocall", SWITCHES_STACK},
    };
    for (size_t i = 0; i < PK_COUNT(special); i++)
        if (strcmp(function->name, special[i].name) == 0)
            return special[i].kind;
    return function->flags & PK_GO_OUTERMOST   ? OUTERMOST
           : function->flags & PK_GO_WRITES_SP ? MOVES_SP
                                               : ORDINARY;
}

static struct rule rule_at(struct pk_program *program, uint64_t address)
{
    struct rule rule = {.kind = FOREIGN};
    uint64_t known = pk_map_get(&program->go_rules, address);
    _Static_assert(sizeof rule == sizeof known, "a rule is kept as a map's value");
    if (known)
        return *(struct rule *)memcpy(&rule, &known, sizeof rule);
    struct pk_go_function function = pk_go_function_at(program->go, address);
    int32_t size = function.size ? pk_go_frame_size(program->go, &function, address) : -1;
    if (size >= 0)
        rule = (struct rule){size, (uint8_t)kind_of(&function), function.flags & PK_GO_ASSEMBLY, 0};
    if (pk_elf_file_is_stale(program->file))
        return (struct rule){.kind = FOREIGN};
    memcpy(&known, &rule, sizeof known);
    pk_map_put(&program->go_rules, address, known);
    return rule;
}

/* ---- Steps within the copy ---- */

/* Code that has a frame keeps its caller's frame pointer at the top of it. */
static void restore_x86_fp(struct pk_walk *walk, struct rule rule, uint64_t slot)
{
    unsigned fp = walk->architecture->fp;
    uint64_t value;
    /* In a prologue or an epilogue it is still, or again, the caller's: above the frame. */
    bool is_set_up = !walk->interrupted || rule.is_assembly || walk->registers.values[fp] <= slot;
    if (rule.frame_size && is_set_up && pk_stack_read(&walk->stack, slot, &value))
        pk_register_set(&walk->registers, fp, value);
}

static bool step_by_frame_size(struct pk_walk *walk, struct rule rule)
{
    const struct pk_architecture *architecture = walk->architecture;
    struct pk_registers *registers = &walk->registers;
    uint64_t sp = registers->values[architecture->sp], top = sp + (uint32_t)rule.frame_size;
    uint64_t address, link;
    if (architecture->link == PK_NO_REGISTER) {
        if (!pk_stack_read(&walk->stack, top, &address))
            return false;
        restore_x86_fp(walk, rule, top - pk_stack_word_size(&walk->stack));
        registers->known &= UINT64_C(1) << architecture->fp;
        top += pk_stack_word_size(&walk->stack);
    } else {
        if (rule.frame_size ? !pk_stack_read(&walk->stack, sp, &address)
                            : !pk_register_get(registers, architecture->link, &address))
            return false;
        registers->known = 0;
        if (rule.kind == INJECTED && pk_stack_read(&walk->stack, top, &link)) {
            pk_register_set(registers, architecture->link, link);
            top += ARM64_INJECTED_SIZE;
        }
    }
    pk_register_set(registers, architecture->sp, top);
    pk_register_set(registers, architecture->pc, address);
    return true;
}

static bool step_by_ucontext(struct pk_walk *walk)
{
    const struct pk_architecture *architecture = walk->architecture;
    uint64_t context = walk->registers.values[architecture->sp], fp, sp, pc;
    if (!pk_stack_read(&walk->stack, context + X86_SAVED_FP, &fp) ||
        !pk_stack_read(&walk->stack, context + X86_SAVED_SP, &sp) ||
        !pk_stack_read(&walk->stack, context + X86_SAVED_PC, &pc))
        return false;
    pk_register_set(&walk->registers, architecture->fp, fp);
    pk_register_set(&walk->registers, architecture->sp, sp);
    pk_register_set(&walk->registers, architecture->pc, pc);
    return true;
}

/* ---- A caller that frame pointers pass over ---- */

/* Where the caller's direct calls of `target` return: 0 for none, and its start for several. */
static uint64_t find_call(struct pk_program *program, struct pk_go_function caller, uint64_t target)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec returns = {0};
    pk_find_call_sites(program, caller.start, caller.size, target, NULL, &returns);
    return returns.count > 1 ? caller.start : returns.count ? returns.items[0] : 0;
}

/* "main.f" for "main.f.func2". */
static struct pk_go_function around_closure(const struct pk_go_table *table, uint64_t address)
{
    const char *name = pk_go_function_at(table, address).name;
    const char *suffix = name ? strrchr(name, '.') : NULL;
    return suffix && pk_text_starts(pk_text_of(suffix), ".func")
               ? pk_go_function_named(table, pk_text_between(name, suffix))
               : (struct pk_go_function){0};
}

/*
 * An address in the function that returns to `outer` and has called the site's, or 0. The call
 * before `outer` names it. So does the closure that it gave to systemstack, if that call is
 * indirect or, as for a goroutine's first function, was never made.
 */
static uint64_t find_skipped(const struct pk_code_site *site, uint64_t callee, uint64_t outer)
{
    struct pk_program *program = site->program;
    uint64_t start = pk_go_function_at(program->go, site->address).start;
    struct pk_go_function caller =
        pk_go_function_at(program->go, pk_call_before(program, outer).target);
    if (caller.size)
        return find_call(program, caller, start) ?: caller.start;
    return find_call(program, around_closure(program->go, callee), start);
}

/* Puts the walk in that function, whose frame pointer it has already; or else in its caller. */
static bool step_to_skipped(struct pk_walk *walk, const struct pk_code_site *site, uint64_t callee)
{
    unsigned pc = walk->architecture->pc;
    struct pk_walk ahead = *walk;
    if (!pk_step_by_frame_chain(&ahead))
        return false;
    const uint64_t question[] = {site->address, callee, ahead.registers.values[pc] - site->bias};
    uint64_t key = XXH3_64bits(question, sizeof question);
    uint64_t address = pk_map_get(&site->program->code_facts, key);
    if (!address) {
        address = find_skipped(site, callee, question[2]) ?: UINT64_MAX;
        pk_map_put(&site->program->code_facts, key, address);
    }
    if (address == UINT64_MAX) {
        if (!pk_go_table_covers(site->program->go, question[2]))
            return false;
        *walk = ahead;
        walk->skipped_one = true;
        walk->interrupted = false;
        return true;
    }
    pk_register_set(&walk->registers, pc, address + site->bias);
    walk->interrupted = address == pk_go_function_at(site->program->go, address).start;
    walk->guessed_sp = true;
    return true;
}

/* ---- Steps ---- */

/* Until a function has moved its stack pointer, its frame size leads to a call of it. */
static bool step_before_switch(struct pk_walk *walk, const struct pk_code_site *site,
                               struct rule rule)
{
    struct pk_walk ahead = *walk;
    if (!step_by_frame_size(&ahead, rule) ||
        pk_call_before(site->program, pk_walk_pc(&ahead) - site->bias).target !=
            pk_go_function_at(site->program->go, site->address).start)
        return false;
    *walk = ahead;
    return true;
}

static bool step_by_frame_pointer(struct pk_walk *walk, const struct pk_code_site *site,
                                  uint64_t callee, struct rule rule)
{
    /* The second is how step_to_skipped() leaves a function when it knows no more than its name. */
    bool has_frame = rule.frame_size || (walk->guessed_sp && walk->interrupted);
    if (!has_frame)
        return rule.kind != MOVES_SP && step_to_skipped(walk, site, callee);
    if (!pk_step_by_frame_chain(walk))
        return false;
    walk->guessed_sp = walk->chain.is_followed;
    walk->interrupted = rule.kind == INJECTED;
    return true;
}

static bool step_by_sp(struct pk_walk *walk, const struct pk_code_site *site, struct rule rule)
{
    bool is_x86 = walk->architecture->machine == EM_X86_64;
    if (rule.kind == SIGNAL_RETURN)
        return is_x86 && step_by_ucontext(walk);
    if (rule.kind == SWITCHES_STACK || rule.kind == MOVES_SP)
        return is_x86 && walk->interrupted && step_before_switch(walk, site, rule);
    return step_by_frame_size(walk, rule);
}

static bool step(struct pk_walk *walk, const struct pk_code_site *site, uint64_t callee,
                 struct rule rule)
{
    if (walk->guessed_sp || !step_by_sp(walk, site, rule))
        return walk->architecture->machine == EM_X86_64 && rule.kind != SIGNAL_RETURN &&
               step_by_frame_pointer(walk, site, callee, rule);
    walk->interrupted = rule.kind == INJECTED || rule.kind == SIGNAL_RETURN;
    return true;
}

enum pk_walk_step pk_go_step(struct pk_walk *walk, const struct pk_code_site *site, uint64_t callee)
{
    struct rule rule = rule_at(site->program, site->address);
    if (rule.kind == FOREIGN)
        return PK_WALK_NATIVE;
    if (rule.kind == OUTERMOST)
        return PK_WALK_OUTERMOST;
    return step(walk, site, callee, rule) ? PK_WALK_TAKEN : PK_WALK_LOST;
}

/* Ordinary functions are called from Go alone, whose plain steps need no frame pointer. */
bool pk_go_plain_rule(const struct pk_walk *walk, const struct pk_code_site *site,
                      struct pk_rule *plain)
{
    struct rule rule = rule_at(site->program, site->address);
    *plain = rule.kind == OUTERMOST ? (struct pk_rule){.kind = PK_RULE_OUTERMOST}
                                    : pk_rule_after_entry(walk->architecture, rule.frame_size);
    return walk->architecture->machine == EM_X86_64 &&
           (rule.kind == ORDINARY || rule.kind == OUTERMOST);
}
