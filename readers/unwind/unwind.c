#include "readers/unwind/unwind.h"

#include "readers/symbols/namer_state.h"
#include "readers/unwind/caller_search.h"
#include "readers/unwind/calls.h"
#include "readers/unwind/jit_rules.h"
#include "readers/unwind/return_probes.h"
#include "readers/unwind/steps.h"

enum {
    FRAMES_WITHOUT_STACK = 4 /* leaves that keep their return address in a register */
};

uint64_t pk_unwind_register_mask(uint16_t machine)
{
    const struct pk_architecture *architecture = pk_architecture_of(machine);
    return architecture ? architecture->perf_mask : 0;
}

bool pk_walk_begin(struct pk_walk *walk, struct pk_namer *namer, const struct pk_user_state *state,
                   struct pk_space *space)
{
    const struct pk_architecture *architecture = pk_architecture_of(state->machine);
    if (!architecture)
        return false;
    bool is_narrow = architecture->machine == EM_386;
    *walk = (struct pk_walk){architecture,        .stack = {0, state->stack, is_narrow},
                             .interrupted = true, .namer = namer,
                             .space = space,      .time_ns = state->time_ns};
    const char *next = state->registers;
    for (uint64_t left = state->register_mask; left; left &= left - 1, next += sizeof(uint64_t)) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        uint64_t value;
        memcpy(&value, next, sizeof value);
        if (architecture->perf_mask >> number & 1)
            pk_register_set(&walk->registers, architecture->of_perf[number],
                            is_narrow ? (uint32_t)value : value);
    }
    walk->stack.address = pk_walk_sp(walk);
    walk->chain = pk_frame_chain_begin(state->chain, architecture, &walk->registers);
    return walk->registers.known >> architecture->pc & walk->registers.known >> architecture->sp &
           1;
}

/* ---- Where a frame is ---- */

static const struct pk_mapping *code_mapping(const struct pk_walk *walk, uint64_t address)
{
    const struct pk_mapping *mapping = pk_space_find(walk->space, address);
    return mapping && mapping->executable && !mapping->binary->in_kernel ? mapping : NULL;
}

static struct pk_program *program_of(const struct pk_walk *walk, const struct pk_mapping *mapping)
{
    struct pk_program *program = mapping && mapping->binary->kind != PK_OBJECT_JIT
                                     ? pk_binaries_load(&walk->namer->binaries, mapping->binary)
                                     : NULL;
    return program && !program->file->lacks_code ? program : NULL;
}

struct pk_code_site pk_walk_locate(const struct pk_walk *walk, uint64_t address)
{
    const struct pk_mapping *mapping = code_mapping(walk, address);
    struct pk_code_site site = {.program = program_of(walk, mapping)};
    if (!site.program || site.program->file->header.e_machine != walk->architecture->machine ||
        !pk_elf_file_address(site.program->file, address - mapping->bias, &site.address))
        return (struct pk_code_site){0};
    site.bias = address - site.address;
    return site;
}

const struct pk_rule *pk_walk_rule(const struct pk_walk *walk, const struct pk_code_site *site,
                                   enum pk_rule_question question)
{
    uint64_t offset;
    return site->program && pk_elf_file_offset(site->program->file, site->address, &offset)
               ? pk_frame_rule(site->program, walk->architecture,
                               offset + (question == PK_RULE_AT_RETURN), question)
               : NULL;
}

/* ---- One frame ---- */

static bool is_outermost(const struct pk_walk *walk, const struct pk_rule *rule)
{
    uint64_t result; /* of the system call, in register 0 */
    if (rule->kind == PK_RULE_CLONE)
        return pk_register_get(&walk->registers, 0, &result) && !result;
    return rule->kind == PK_RULE_OUTERMOST || rule->kind == PK_RULE_PLANTED;
}

static bool keeps_frame_pointer(const struct pk_walk *walk, const struct pk_rule *rule)
{
    return rule->kind == PK_RULE_NONE ||
           (rule->kind == PK_RULE_OFFSETS && rule->cfa_register == walk->architecture->fp &&
            rule->cfa_offset == 2 * (int32_t)pk_stack_word_size(&walk->stack));
}

/* For a rule that may be wrong, or may not be enough. */
static enum pk_walk_step step_with_checks(struct pk_walk *walk, const struct pk_rule *rule,
                                          uint64_t inside)
{
    struct pk_code_site site = pk_walk_locate(walk, inside);
    struct pk_walk caller = *walk;
    enum pk_walk_step outcome = pk_step_by_rule(&caller, rule);
    if (outcome == PK_WALK_TAKEN && rule->kind == PK_RULE_INFERRED &&
        pk_call_match(walk, pk_walk_pc(&caller), &site) == PK_CALL_ELSEWHERE)
        outcome = PK_WALK_LOST;
    if (outcome == PK_WALK_TAKEN)
        *walk = caller;
    else if (rule->kind == PK_RULE_INFERRED && pk_step_by_frame_pointer(walk))
        return PK_WALK_TAKEN;
    return outcome == PK_WALK_LOST && site.program && !walk->stack.is_narrow &&
                   pk_search_for_caller(walk, &site, rule)
               ? PK_WALK_TAKEN
               : outcome;
}

static void leave_copy(const struct pk_walk *walk, size_t frame, struct pk_walk_end *end)
{
    if (end->left_copy)
        return;
    end->left_copy = true;
    end->last_in_copy = frame;
    end->walk = *walk;
}

/* `rule` is a copy, since looking at other code may move the rules. */
static enum pk_walk_step step_by_rule(struct pk_walk *walk, struct pk_rule rule,
                                      pk_unwound_vec *frames, struct pk_walk_end *end)
{
    struct pk_unwound *frame = &frames->items[frames->count - 1];
    bool is_signal = rule.kind == PK_RULE_SIGNAL || rule.kind == PK_RULE_SIGCONTEXT;
    /* No call precedes such an address, which is the very start of its code. */
    if (is_signal || rule.kind == PK_RULE_PLANTED)
        frame->role = PK_ROLE_LEAF;
    if (is_outermost(walk, &rule))
        return PK_WALK_OUTERMOST;
    uint64_t base;
    bool has_base = pk_register_get(&walk->registers, rule.cfa_register, &base);
    bool is_sure = (rule.kind == PK_RULE_OFFSETS && has_base) || is_signal ||
                   walk->architecture->link != PK_NO_REGISTER;
    enum pk_walk_step outcome = walk->chain.is_followed ? PK_WALK_PAST_COPY
                                : is_sure               ? pk_step_by_rule(walk, &rule)
                                          : step_with_checks(walk, &rule, pk_unwound_inside(frame));
    if (outcome == PK_WALK_PAST_COPY)
        leave_copy(walk, frames->count - 1, end);
    if (outcome != PK_WALK_TAKEN && keeps_frame_pointer(walk, &rule) &&
        pk_step_by_frame_chain(walk))
        outcome = PK_WALK_TAKEN;
    if (outcome != PK_WALK_TAKEN)
        return outcome;
    walk->interrupted = is_signal;
    /* Some thread libraries end a stack with a null return address instead of a rule. */
    return !pk_walk_pc(walk) && rule.kind == PK_RULE_OFFSETS && !walk->guessed_sp
               ? PK_WALK_OUTERMOST
               : PK_WALK_TAKEN;
}

/* A compiler's table is not always right, so the frame pointer is tried where it leads nowhere. */
static enum pk_walk_step step_in_generated_code(struct pk_walk *walk, struct pk_binary *binary,
                                                pk_unwound_vec *frames, struct pk_walk_end *end)
{
    uint64_t callee = frames->count > 1 ? pk_unwound_inside(&frames->items[frames->count - 2]) : 0;
    struct pk_rule rule = pk_jit_rule(walk, binary, callee);
    walk->doubts_table = false;
    end->reason = PK_TRUNCATION_GENERATED_CODE;
    if (rule.kind != PK_RULE_NONE && !walk->chain.is_followed) {
        struct pk_walk caller = *walk;
        enum pk_walk_step outcome = pk_step_by_rule(&caller, &rule);
        if (outcome == PK_WALK_PAST_COPY ||
            (outcome == PK_WALK_TAKEN && code_mapping(walk, pk_walk_pc(&caller))))
            return step_by_rule(walk, rule, frames, end);
    }
    return step_by_rule(walk, (struct pk_rule){.kind = PK_RULE_NONE}, frames, end);
}

static enum pk_walk_step step_natively(struct pk_walk *walk, const struct pk_unwind_guide *guide,
                                       const struct pk_mapping *mapping, pk_unwound_vec *frames,
                                       struct pk_walk_end *end)
{
    const struct pk_unwound *frame = &frames->items[frames->count - 1];
    struct pk_program *program = program_of(walk, mapping);
    if (program && program->go && guide->step_in_go) {
        struct pk_code_site site = pk_walk_locate(walk, pk_unwound_inside(frame));
        uint64_t callee = frames->count > 1 ? pk_unwound_inside(frame - 1) : 0;
        enum pk_walk_step outcome =
            site.program ? guide->step_in_go(walk, &site, callee - site.bias) : PK_WALK_NATIVE;
        end->reason = walk->chain.is_followed ? PK_TRUNCATION_COPY_END : PK_TRUNCATION_OTHER_STACK;
        if (outcome != PK_WALK_NATIVE)
            return outcome;
    }
    if (mapping->binary->kind == PK_OBJECT_JIT)
        return step_in_generated_code(walk, mapping->binary, frames, end);
    /* A file that cannot be read may not keep frame pointers. */
    enum pk_rule_question question = walk->doubts_table  ? PK_RULE_FROM_CODE
                                     : walk->interrupted ? PK_RULE_AT_INSTRUCTION
                                                         : PK_RULE_AT_RETURN;
    const struct pk_rule *rule = program ? pk_frame_rule(program, walk->architecture,
                                                         frame->address - mapping->bias, question)
                                         : NULL;
    walk->doubts_table = false;
    end->reason = rule ? PK_TRUNCATION_NO_RULE : PK_TRUNCATION_NO_FILE;
    return rule ? step_by_rule(walk, *rule, frames, end) : PK_WALK_LOST;
}

bool pk_plain_rule(const struct pk_walk *walk, const struct pk_unwind_guide *guide,
                   struct pk_rule_at *at)
{
    uint64_t address = at->address;
    const struct pk_mapping *mapping = code_mapping(walk, address);
    struct pk_program *program = program_of(walk, mapping);
    if (!program || mapping->stale || mapping->doubted)
        return false;
    if (program->go) {
        struct pk_code_site site = pk_walk_locate(walk, address - !walk->interrupted);
        at->in_go = site.program && pk_go_table_covers(site.program->go, site.address);
        if (at->in_go)
            return guide->plain_rule_in_go(walk, &site, &at->rule);
    }
    const struct pk_rule *found =
        pk_frame_rule(program, walk->architecture, address - mapping->bias,
                      walk->interrupted ? PK_RULE_AT_INSTRUCTION : PK_RULE_AT_RETURN);
    if (!found || found->frame)
        return false;
    at->rule = *found;
    return found->kind == PK_RULE_OFFSETS || found->kind == PK_RULE_OUTERMOST ||
           found->kind == PK_RULE_PLANTED;
}

/* ---- The walk ---- */

/* The kernel keeps the true return address to itself, so it is worked out from the code. */
static void pass_return_probe(struct pk_walk *walk, const pk_unwound_vec *frames)
{
    if (walk->architecture->machine != EM_X86_64 || !frames->count || walk->interrupted ||
        walk->guessed_sp)
        return;
    struct pk_code_site callee =
        pk_walk_locate(walk, pk_unwound_inside(&frames->items[frames->count - 1]));
    if (callee.program)
        pk_search_past_return_probe(walk, &callee);
}

static enum pk_walk_step add_frame(struct pk_walk *walk, const struct pk_unwind_guide *guide,
                                   pk_unwound_vec *frames, struct pk_walk_end *end)
{
    if (walk->skipped_one)
        pk_vec_push(frames, (struct pk_unwound){.role = PK_ROLE_RETURN, .sp = pk_walk_sp(walk)});
    end->skipped_some |= walk->skipped_one;
    walk->skipped_one = false;
    const struct pk_mapping *mapping = code_mapping(walk, pk_walk_pc(walk));
    if (mapping && !mapping->binary->program && pk_is_return_probe(mapping)) {
        pass_return_probe(walk, frames);
        mapping = code_mapping(walk, pk_walk_pc(walk));
    }
    pk_vec_push(frames, (struct pk_unwound){pk_walk_pc(walk),
                                            walk->interrupted ? PK_ROLE_LEAF : PK_ROLE_RETURN,
                                            .sp = pk_walk_sp(walk)});
    enum pk_walk_step outcome =
        guide->step ? guide->step(guide->context, walk, &frames->items[frames->count - 1])
                    : PK_WALK_NATIVE;
    if (outcome != PK_WALK_NATIVE) {
        end->reason = outcome == PK_WALK_PAST_COPY ? PK_TRUNCATION_COPY_END : PK_TRUNCATION_RUNTIME;
        return outcome;
    }
    if (mapping)
        return step_natively(walk, guide, mapping, frames, end);
    /* The step that led here was wrong, so its reason stands. */
    frames->count -= frames->count > 1;
    return PK_WALK_LOST;
}

static enum pk_truncation reason_past_copy(const struct pk_walk *walk)
{
    uint64_t word;
    return !walk->stack.bytes.size                                ? PK_TRUNCATION_NO_COPY
           : pk_stack_read(&walk->stack, pk_walk_sp(walk), &word) ? PK_TRUNCATION_COPY_END
           : walk->interrupted                                    ? PK_TRUNCATION_OTHER_STACK
                                                                  : PK_TRUNCATION_COPY_END;
}

void pk_unwind_from(struct pk_walk *walk, const struct pk_unwind_guide *guide,
                    pk_unwound_vec *frames, struct pk_walk_end *end)
{
    size_t most = PK_MIN(frames->count + walk->stack.bytes.size / pk_stack_word_size(&walk->stack) +
                             walk->chain.rest.count + FRAMES_WITHOUT_STACK,
                         (size_t)PK_MAX_STACK_DEPTH / 2);
    enum pk_walk_step outcome = PK_WALK_TAKEN;
    end->reason = PK_TRUNCATION_NO_FILE;
    end->left_copy = end->skipped_some = false;
    while (outcome == PK_WALK_TAKEN && frames->count < most)
        outcome = add_frame(walk, guide, frames, end);
    end->whole = outcome == PK_WALK_OUTERMOST;
    if (end->left_copy)
        end->reason = reason_past_copy(&end->walk);
    else if (!walk->stack.bytes.size)
        end->reason = PK_TRUNCATION_NO_COPY;
}

void pk_unwind(struct pk_namer *namer, const struct pk_user_state *state, struct pk_space *space,
               pk_unwound_vec *frames, struct pk_walk_end *end)
{
    struct pk_walk walk;
    frames->count = 0;
    if (!pk_walk_begin(&walk, namer, state, space)) {
        *end = (struct pk_walk_end){.reason = PK_TRUNCATION_MACHINE};
        return;
    }
    pk_unwind_from(&walk, &state->guide, frames, end);
    /* Tables written by hand overlook a push now and then. */
    if (!end->whole && frames->count == 1 && end->reason == PK_TRUNCATION_NO_RULE) {
        pk_walk_begin(&walk, namer, state, space);
        walk.doubts_table = true;
        frames->count = 0;
        pk_unwind_from(&walk, &state->guide, frames, end);
        frames->count = end->whole ? frames->count : 1;
    }
}
