#include "reporters/model/profile/blocking_call.h"

#include "filters/spans/runtime_code.h"

/* Each list has patterns as the shell's, and ends with NULL. */

static const char *const scheduler[] = {
    "schedule*", "__schedule*", "io_schedule*", "__switch_to*", "context_switch", "perf_*", NULL};

/* For recordings that do not flag it: the kernel took the CPU away here. */
static const char *const preemptions[] = {"*cond_resched*", "preempt_schedule*", "irqentry_exit*",
                                          NULL};

static const char *const page_faults[] = {"*do_user_addr_fault", "*exc_page_fault", "do_page_fault",
                                          "do_mem_abort", NULL};

static const char *const system_call_prefixes[] = {"__x64_sys_", "__arm64_sys_", "__se_sys_",
                                                   "__do_sys_", NULL};

/* What follows the prefix in the name of a system call's handler; else NULL. */
static const char *system_call_name(const char *name)
{
    for (const char *const *prefix = system_call_prefixes; name && *prefix; prefix++)
        if (strncmp(name, *prefix, strlen(*prefix)) == 0)
            return name + strlen(*prefix);
    return NULL;
}

enum role {
    UNJUDGED,
    IGNORED,
    PREEMPTION,
    FAULT,
    SYSTEM_CALL,
    OTHER_KERNEL,
    RUNTIME,
    PROGRAM,
};

static enum role judge(const struct pk_named_frames *named_frames,
                       struct pk_named_frame named_frame)
{
    const char *name = pk_named_frames_text(named_frames, named_frame.symbol);
    if (named_frame.kind == PK_OBJECT_MARKER)
        return IGNORED;
    if (named_frame.kind == PK_OBJECT_KERNEL || named_frame.kind == PK_OBJECT_MODULE)
        return pk_matches_any(name, scheduler)     ? IGNORED
               : pk_matches_any(name, preemptions) ? PREEMPTION
               : pk_matches_any(name, page_faults) ? FAULT
               : system_call_name(name)            ? SYSTEM_CALL
                                                   : OTHER_KERNEL;
    return pk_is_runtime_code(pk_named_frames_text(named_frames, named_frame.dso), name) ? RUNTIME
                                                                                         : PROGRAM;
}

/* The named frames that a walk from the leaf outwards has met. */
struct walk {
    struct pk_named_frames *named_frames;
    pk_u8_vec *roles;
    uint32_t kernel; /* the innermost outside the scheduler */
    uint32_t system_call;
    bool faulted;
    uint32_t user;    /* the innermost in user space */
    uint32_t runtime; /* the outermost of the runtime's that has a name */
    uint32_t program;
};

static void meet(struct walk *walk, uint32_t id)
{
    struct pk_named_frame named_frame = pk_named_frames_get(walk->named_frames, id);
    pk_vec_extend(walk->roles, id + 1);
    uint8_t *role = &walk->roles->items[id];
    if (*role == UNJUDGED)
        *role = (uint8_t)judge(walk->named_frames, named_frame);
    if (*role == IGNORED)
        return;
    uint32_t *innermost = *role == RUNTIME || *role == PROGRAM ? &walk->user : &walk->kernel;
    *innermost = *innermost ?: id;
    if (*role == FAULT)
        walk->faulted = true;
    else if (*role == SYSTEM_CALL)
        walk->system_call = id;
    else if (*role == RUNTIME && named_frame.symbol &&
             !(named_frame.flags & PK_NAMED_FRAME_NAMELESS))
        walk->runtime = id;
    else if (*role == PROGRAM)
        walk->program = id;
}

static void walk_stack(struct walk *walk, const struct pk_dictionary *dictionary, uint32_t stack)
{
    for (; stack && !walk->program; stack = dictionary->stacks[stack].caller) {
        struct pk_chain chain = pk_named_frames_of_frame(walk->named_frames, dictionary,
                                                         dictionary->stacks[stack].frame);
        for (uint32_t i = chain.count; i-- && !walk->program;)
            meet(walk, chain.named_frames[i]);
    }
}

static const char *name_of(const struct walk *walk, uint32_t named_frame)
{
    return pk_named_frames_text(walk->named_frames,
                                pk_named_frames_get(walk->named_frames, named_frame).symbol);
}

static const char *name_call(const struct walk *walk, enum pk_wait_state state)
{
    bool preempted = walk->kernel && walk->roles->items[walk->kernel] == PREEMPTION;
    if (state == PK_WAIT_RUNNABLE || (state == PK_WAIT_EITHER && preempted))
        return "[waiting for a CPU]";
    if (walk->faulted)
        return "[page fault]";
    /* Without the program's function, the runtime's outermost is only where the thread began. */
    const char *call = walk->program ? name_of(walk, walk->runtime) : NULL;
    if (walk->system_call && (!call || strcmp(call, "syscall") == 0))
        return system_call_name(name_of(walk, walk->system_call));
    return call ?: state == PK_WAIT_SLEEPING ? "[sleeping]" : "[waiting]";
}

/* Without a stack, the thread's name is all that tells whose wait it was. */
static uint32_t named_frame_of_thread(struct pk_named_frames *named_frames, const char *comm)
{
    PK_AUTO_FREE char *name = pk_format(PK_MARKER_NO_STACK "%s%s", comm ? " " : "", comm ?: "");
    struct pk_named_frame named_frame = {
        .kind = PK_OBJECT_MARKER, .symbol = pk_strings_intern_text(&named_frames->texts, name)};
    return pk_named_frames_intern(named_frames, &named_frame);
}

struct pk_blocking_call pk_blocking_call_of(struct pk_named_frames *named_frames, pk_u8_vec *roles,
                                            const struct pk_dictionary *dictionary, uint32_t stack,
                                            enum pk_wait_state state, const char *comm)
{
    struct walk walk = {.named_frames = named_frames, .roles = roles};
    walk_stack(&walk, dictionary, stack);
    uint32_t named_frame = walk.program ?: walk.user ?: walk.kernel;
    return (struct pk_blocking_call){
        .call = pk_strings_intern_text(&named_frames->texts, name_call(&walk, state)),
        .named_frame = named_frame ?: named_frame_of_thread(named_frames, comm),
    };
}
