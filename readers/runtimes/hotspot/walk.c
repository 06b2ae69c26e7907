#include "readers/runtimes/hotspot/walk.h"

#include "readers/runtimes/hotspot/code_cache.h"
#include "readers/runtimes/hotspot/scopes.h"
#include "readers/runtimes/hotspot/x86_code.h"
#include "readers/symbols/binaries.h"

/* DWARF's numbers. */
enum {
    RAX = 0,
    RBX = 3,
    RDI = 5,
    RBP = 6,
    RSP = 7,
    R11 = 11,
    R13 = 13,
    RIP = 16,
};

/* An interpreted frame: how far below rbp it keeps each thing. */
enum {
    CALLERS_SP = 8,
    METHOD = 24,
    POOL_CACHE = 48,
    BYTECODE_POINTER = 64,
    FIXED_PART = 72,
};

enum {
    WORD = 8,
    MOST_PUSHED_BYTES = 2048, /* by a stub that saves every register, or for a call's arguments */
};

struct position {
    uint64_t pc, sp, fp;
};

struct step {
    struct pk_jvm *jvm;
    const struct pk_walk *walk;
    struct pk_jvm_blob *blob;
    struct position here, caller;
    const struct pk_runtime_frame *function;
};

/* Each is 0 when it is not known. */
static uint64_t word_at(const struct step *step, uint64_t address)
{
    uint64_t value;
    return pk_stack_read(&step->walk->stack, address, &value) ? value : 0;
}

static uint64_t value_of(const struct step *step, unsigned number)
{
    uint64_t value;
    return pk_register_get(&step->walk->registers, number, &value) ? value : 0;
}

/* ---- Where a caller may be ---- */

static struct position returning_from(const struct step *step, uint64_t slot)
{
    return (struct position){word_at(step, slot), slot + WORD, step->here.fp};
}

/* With the caller's rbp at `slot`, and the return address above. */
static struct position linked_at(const struct step *step, uint64_t slot)
{
    if (slot < step->here.sp)
        return (struct position){0};
    return (struct position){word_at(step, slot + WORD), slot + 2 * WORD, word_at(step, slot)};
}

static struct position above_frame(const struct step *step, uint64_t sp)
{
    return linked_at(step, sp + step->blob->frame_size - 2 * WORD);
}

static struct position in_state(const struct step *step, enum pk_jvm_frame_state state)
{
    uint64_t sp = step->here.sp;
    switch (state) {
    case PK_JVM_NO_FRAME:
        return returning_from(step, sp);
    case PK_JVM_RBP_PUSHED:
        return linked_at(step, sp);
    case PK_JVM_RBP_UNSAVED:
        return returning_from(step, sp + step->blob->frame_size - WORD);
    default:
        return above_frame(step, sp);
    }
}

/* ---- Whether it is there ---- */

static bool is_deoptimised(const struct pk_jvm_blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

static bool is_return_site(const struct pk_jvm_blob *blob, uint64_t pc)
{
    uint64_t target;
    return pk_jvm_follows_call(blob, pc, &target) || pk_jvm_is_described(blob, pc) ||
           is_deoptimised(blob, pc);
}

/* A virtual thread returns to the start of a stub that fetches more frames from the heap. */
static bool is_return_barrier(const struct pk_jvm_blob *blob, uint64_t pc)
{
    const struct pk_jvm_routine *routine = pk_jvm_blob_routine(blob, pc);
    return routine && routine->begin == pc && strcasestr(routine->name, "barrier");
}

/* Takes a caller in generated code, if its code and its own frame bear it out. */
static bool take(struct step *step, struct position caller)
{
    struct pk_jvm_blob *blob = pk_jvm_blob_at(step->jvm, caller.pc);
    if (!blob || caller.sp < step->here.sp + (step->walk->interrupted ? 0 : WORD))
        return false;
    if (blob->kind == PK_JVM_INTERPRETER) {
        if (caller.fp % WORD || caller.fp < caller.sp + FIXED_PART)
            return false;
    } else if (!is_return_site(blob, caller.pc) && !is_return_barrier(blob, caller.pc)) {
        return false;
    }
    step->caller = caller;
    return true;
}

/* As take(), where the stack pointer is in doubt too. */
static bool take_guarded(struct step *step, struct position caller)
{
    const struct pk_jvm_blob *blob = pk_jvm_blob_at(step->jvm, caller.pc);
    return blob &&
           (blob->kind != PK_JVM_COMPILED ||
            pk_jvm_has_code(step->jvm, word_at(step, caller.sp + blob->frame_size - WORD))) &&
           take(step, caller);
}

/* As take(), if the caller's instruction calls this blob. */
static bool take_if_calls_here(struct step *step, struct position caller)
{
    const struct pk_jvm_blob *blob = pk_jvm_blob_at(step->jvm, caller.pc);
    uint64_t target;
    return blob && pk_jvm_follows_call(blob, caller.pc, &target) && target >= step->blob->begin &&
           target < step->blob->end && take_guarded(step, caller);
}

/* Stubs are called from the JVM's own code too. */
static bool take_any(struct step *step, struct position caller)
{
    const struct pk_mapping *mapping = pk_space_find(step->jvm->target->space, caller.pc);
    if (!mapping || !mapping->executable || mapping->binary->kind == PK_OBJECT_JIT)
        return take(step, caller);
    step->caller = caller;
    return true;
}

static void name_stub(struct step *step, const char *name)
{
    struct pk_runtime_frame frame = {"[jvm]", .function = name};
    step->function = pk_runtime_frames_intern(step->jvm->target->frames, &frame);
}

/* ---- Compiled methods ---- */

static bool step_compiled(struct step *step)
{
    struct pk_jvm *jvm = step->jvm;
    struct pk_jvm_blob *blob = step->blob;
    bool interrupted = step->walk->interrupted;
    uint64_t pc = step->here.pc, sp = step->here.sp;
    if (interrupted && pk_jvm_is_call_stub(blob, pc)) {
        name_stub(step, "static call stub");
        return take(step, returning_from(step, sp));
    }
    if (!interrupted && is_deoptimised(blob, pc))
        pc = word_at(step, sp + blob->original_pc);
    enum pk_jvm_frame_state state = interrupted ? pk_jvm_frame_state(blob, pc) : PK_JVM_IN_FRAME;
    struct position expected = in_state(step, state);
    if (state == PK_JVM_IN_FRAME && (interrupted || !pk_jvm_is_described(blob, pc)))
        expected = above_frame(step, sp + pk_jvm_spilled_bytes(blob, pc));
    bool found = take(step, expected);
    /* Native wrappers keep a frame pointer. Code outside a method's body may run frameless. */
    if (!found && !blob->scopes.count)
        found = take_if_calls_here(step, linked_at(step, step->here.fp));
    if (!found && interrupted)
        found = take_if_calls_here(step, returning_from(step, sp));
    /* It may have pushed arguments for a stub. */
    for (uint64_t pushed = WORD; !found && pushed <= 2 * WORD; pushed += WORD)
        found = take_if_calls_here(step, above_frame(step, sp + pushed));

    uint64_t time_ns = jvm->target->time_ns;
    bool seen_around = blob->seen_ns <= time_ns && time_ns <= blob->read_ns;
    bool borne_out = found || !expected.pc || pk_jvm_has_code(jvm, expected.pc);
    if (time_ns < blob->from_ns || !(seen_around || borne_out))
        return found;
    if (state == PK_JVM_IN_FRAME) {
        step->function = pk_jvm_compiled_frame(jvm, blob, pc, !interrupted);
    } else {
        struct pk_source_link source = {.file = blob->method->file,
                                        .line = pk_jvm_method_line(blob->method, 0)};
        step->function = pk_jvm_method_frame(jvm, blob->method, &source, false);
    }
    return found;
}

/* ---- Stubs ---- */

/*
 * While arguments are moved, the return address is on top of the stack or in rax. On the way to the
 * interpreter, r13 has the caller's stack pointer.
 */
static bool step_between_conventions(struct step *step)
{
    uint64_t sp = step->here.sp, kept = value_of(step, R13);
    const uint64_t pcs[] = {word_at(step, sp), value_of(step, RAX)};
    for (size_t i = 0; i < PK_COUNT(pcs); i++) {
        struct position caller = {pcs[i], kept, step->here.fp};
        if (kept - sp <= MOST_PUSHED_BYTES && take_guarded(step, caller))
            return true;
        caller.sp = i ? sp : sp + WORD;
        if (take_guarded(step, caller))
            return true;
    }
    return false;
}

static bool step_stub(struct step *step)
{
    const struct pk_jvm_blob *blob = step->blob;
    struct position here = step->here;
    bool interrupted = step->walk->interrupted;
    const struct pk_jvm_routine *routine = pk_jvm_blob_routine(blob, here.pc);
    if (!interrupted && is_return_barrier(blob, here.pc)) {
        name_stub(step, "[frames on the heap]");
        return false;
    }
    name_stub(step, routine ? routine->name : blob->name);
    enum pk_jvm_frame_state state =
        interrupted ? pk_jvm_frame_state(blob, here.pc) : PK_JVM_IN_FRAME;
    if (state != PK_JVM_IN_FRAME)
        return take_any(step, in_state(step, state));
    /* An adapter that calls the JVM keeps its first stack pointer in r13. */
    if (blob->kind == PK_JVM_ADAPTERS)
        return (interrupted && step_between_conventions(step)) ||
               take_guarded(step, returning_from(step, value_of(step, R13)));

    struct position linked = linked_at(step, here.fp);
    if (here.pc == step->jvm->call_stub_return ||
        (routine && pk_jvm_code_is(blob, routine->begin, "55488bec")))
        return take_any(step, linked);
    if (take_if_calls_here(step, linked) ||
        (!interrupted && blob->frame_size && take_any(step, above_frame(step, here.sp))))
        return true;
    uint64_t arguments = strstr(blob->name, "slow_subtype_check") ? 2 * WORD : 0;
    for (uint64_t pushed = 0; pushed <= MOST_PUSHED_BYTES; pushed += WORD) {
        struct position caller = returning_from(step, here.sp + pushed);
        caller.sp += arguments;
        if (take_if_calls_here(step, caller))
            return true;
    }
    /* The call has been patched since, or has come through other code. */
    if ((here.fp - here.sp < blob->frame_size && take_guarded(step, linked)) ||
        (blob->frame_size && take_guarded(step, above_frame(step, here.sp))))
        return true;
    /* Without a frame, it may have pushed a word to align the stack for its own call. */
    struct position caller = returning_from(step, here.sp + (interrupted ? 0 : WORD));
    return pk_jvm_has_code(step->jvm, caller.pc) ? take_guarded(step, caller)
                                                 : interrupted && take_any(step, caller);
}

/* ---- The interpreter ---- */

static const struct pk_jvm_method *confirmed_method(const struct step *step, uint64_t address)
{
    uint64_t from_ns;
    const struct pk_jvm_method *method =
        pk_jvm_method_at(step->jvm, address, step->jvm->target->time_ns, &from_ns);
    return step->jvm->target->time_ns >= from_ns ? method : NULL;
}

static void name_interpreted(struct step *step, const struct pk_jvm_method *method, uint64_t bci)
{
    if (!method)
        return;
    struct pk_source_link source = {.file = method->file,
                                    .line = pk_jvm_method_line(method, (uint32_t)bci)};
    step->function = pk_jvm_method_frame(step->jvm, method, &source, false);
}

/* A method's entry makes room for its locals, with the return address in rax, and then a frame. */
static bool step_entering(struct step *step, uint64_t frame_begins)
{
    struct position here = step->here;
    name_interpreted(step, confirmed_method(step, value_of(step, RBX)), 0);
    if (here.pc <= frame_begins)
        return step_between_conventions(step);
    struct position caller = linked_at(step, here.pc == frame_begins + 1 ? here.sp : here.fp);
    caller.sp = here.pc == frame_begins + 1 || here.sp == here.fp
                    ? value_of(step, R13)
                    : word_at(step, here.fp - CALLERS_SP);
    return take(step, caller);
}

/* After `leave`, a return pops its address, restores the caller's stack pointer and jumps. */
static bool is_leaving(const struct step *step, struct position *caller)
{
    static const struct {
        const char *code;
        uint8_t pc, sp;
    } returns[] = {
        {"c9415d488be341ffe5", R13, RBX}, {"c95f498be3ffe7", RDI, R11}, /* from a native method */
    };
    for (size_t i = 0; i < PK_COUNT(returns); i++)
        for (size_t done = 1; done < strlen(returns[i].code) / 2; done++)
            if (pk_jvm_code_is(step->blob, step->here.pc - done, returns[i].code)) {
                *caller = (struct position){done == 1 ? word_at(step, step->here.sp)
                                                      : value_of(step, returns[i].pc),
                                            value_of(step, returns[i].sp), step->here.fp};
                return true;
            }
    return false;
}

static bool step_interpreted(struct step *step)
{
    struct position here = step->here, caller;
    if (step->walk->interrupted) {
        const struct pk_jvm_routine *routine = pk_jvm_blob_routine(step->blob, here.pc);
        if (routine && strstr(routine->name, "method entry point")) {
            /* push %rbp; mov %rsp, %rbp; push %r13. An intrinsic has no frame. */
            uint64_t frame_begins = pk_jvm_code_find(step->blob, routine, "55488bec4155");
            if (!frame_begins) {
                name_stub(step, step->blob->name);
                return step_between_conventions(step);
            }
            if (here.pc <= frame_begins + 1 || here.fp - here.sp < FIXED_PART)
                return step_entering(step, frame_begins);
        }
        if (is_leaving(step, &caller)) {
            name_stub(step, step->blob->name);
            return take(step, caller);
        }
    }
    if (here.fp < here.sp + FIXED_PART) {
        name_stub(step, step->blob->name);
        return false;
    }
    const struct pk_jvm_method *method = confirmed_method(step, word_at(step, here.fp - METHOD));
    if (method && method->pool_cache == word_at(step, here.fp - POOL_CACHE)) {
        /* r13 is ahead of the frame's copy, which is saved only for calls. */
        uint64_t bci = value_of(step, R13) - method->bytecodes;
        if (bci >= method->bytecode_size)
            bci = word_at(step, here.fp - BYTECODE_POINTER) - method->bytecodes;
        if (bci < method->bytecode_size || !method->bytecode_size)
            name_interpreted(step, method, bci);
    }
    caller = linked_at(step, here.fp);
    caller.sp = word_at(step, here.fp - CALLERS_SP);
    if (!word_at(step, here.fp - METHOD))
        name_stub(step, step->blob->name); /* the copy of the stack has ended */
    return take(step, caller);
}

/* ---- Any frame ---- */

static bool is_past_copy(const struct step *step)
{
    uint64_t top = step->blob->kind == PK_JVM_INTERPRETER
                       ? step->here.fp + 2 * WORD
                       : step->here.sp + PK_MAX(step->blob->frame_size, 2 * WORD);
    return top > step->walk->stack.address + step->walk->stack.bytes.size;
}

enum pk_walk_step pk_jvm_step(struct pk_jvm *jvm, struct pk_walk *walk,
                              const struct pk_runtime_frame **function)
{
    struct step step = {.jvm = jvm, .walk = walk};
    step.here = (struct position){value_of(&step, RIP), value_of(&step, RSP), value_of(&step, RBP)};
    pk_jvm_tidy(jvm, false);
    step.blob = pk_jvm_blob_at(jvm, step.here.pc);
    if (step.blob)
        step.blob->may_grow = false; /* it has run */
    bool found = step.blob && (step.blob->kind == PK_JVM_COMPILED      ? step_compiled(&step)
                               : step.blob->kind == PK_JVM_INTERPRETER ? step_interpreted(&step)
                                                                       : step_stub(&step));
    *function = step.function;
    if (!found)
        return step.blob && is_past_copy(&step) ? PK_WALK_PAST_COPY : PK_WALK_LOST;
    /* Java code preserves no other register. */
    walk->registers.known = 0;
    pk_register_set(&walk->registers, RIP, step.caller.pc);
    pk_register_set(&walk->registers, RSP, step.caller.sp);
    pk_register_set(&walk->registers, RBP, step.caller.fp);
    walk->interrupted = walk->guessed_sp = false;
    return PK_WALK_TAKEN;
}
