#include "readers/runtimes/runtimes.h"

#include "readers/process/callchain.h"
#include "readers/runtimes/go.h"
#include "readers/symbols/binaries.h"
#include "readers/unwind/calls.h"
#include "readers/unwind/outer_stacks.h"

enum {
    FRAMES_IN_A_SKID = 6,
    BUDGET_A_SAMPLE = 16 << 20,
    SMALL_COPY_BYTES = 4096, /* costs less to queue than its rules do to pass on */
    MOST_IN_A_PROCESS = 4,
};

static const struct pk_runtime *const RUNTIMES[] = {
    &pk_python_runtime,
    &pk_hotspot_runtime,
    NULL,
};

struct pk_runtimes {
    struct pk_runtime_target target;
    const char *absence; /* why no runtime's frames are read, or NULL */
    struct pk_runtime_frames frames;
    struct pk_outer_stacks outer_stacks;
    struct pk_rule_listener listener;
    pk_rule_at_vec rules;
};

struct attachment {
    const struct pk_runtime *runtime;
    const struct pk_binary *binary;
    void *state; /* NULL if it was passed over */
};

struct process_runtimes {
    struct pk_process_attachment base;
    struct pk_runtime_target *target;
    uint32_t space_number, space_changes; /* when its mappings were last looked through */
    struct attachment attached[MOST_IN_A_PROCESS];
    size_t count;
    bool guides;
};

struct pk_runtimes *pk_runtimes_create(struct pk_writer *writer, struct pk_namer *namer,
                                       struct pk_runtime_options options, bool live)
{
    struct pk_runtimes *runtimes = PK_NEW(struct pk_runtimes);
    runtimes->absence = options.off ? "--no-runtimes was given" : NULL;
    runtimes->listener = options.listener;
    runtimes->target = (struct pk_runtime_target){
        writer, namer, &runtimes->frames, options.all_frames, live, .python = options.python};
    return runtimes;
}

void pk_runtimes_destroy(struct pk_runtimes *runtimes)
{
    if (!runtimes)
        return;
    pk_runtime_frames_deinit(&runtimes->frames);
    pk_outer_stacks_deinit(&runtimes->outer_stacks);
    pk_vec_free(&runtimes->rules);
    free(runtimes);
}

uint64_t pk_runtimes_urgent_ns(const struct pk_runtimes *runtimes)
{
    return runtimes->target.urgent_ns;
}

/* ---- Which runtimes a process holds ---- */

static const struct pk_runtime *runtime_of(struct pk_runtimes *runtimes, struct pk_binary *binary)
{
    if (!binary->runtime) {
        uint8_t i = 0;
        while (RUNTIMES[i] && !RUNTIMES[i]->recognises(runtimes->target.namer, binary))
            i++;
        binary->runtime = i + 1;
        binary->is_kept = RUNTIMES[i];
    }
    return RUNTIMES[binary->runtime - 1];
}

static void detach_all(struct process_runtimes *held)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->attached[i].state)
            held->attached[i].runtime->detach(held->attached[i].state);
    held->count = 0;
    held->guides = false;
}

static void release(struct pk_process_attachment *base)
{
    detach_all((struct process_runtimes *)base);
    free(base);
}

static void attach(struct process_runtimes *held, const char *absence,
                   const struct pk_runtime *runtime, const struct pk_mapping *mapping)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->attached[i].binary == mapping->binary)
            return;
    if (held->count == MOST_IN_A_PROCESS)
        return;
    if (absence)
        pk_runtime_explain_absence(runtime, held->target, mapping->binary, absence);
    void *state = absence ? NULL : runtime->attach(held->target, mapping);
    held->attached[held->count++] = (struct attachment){runtime, mapping->binary, state};
    held->guides |= state && runtime->step;
}

static struct process_runtimes *runtimes_of(struct pk_runtimes *runtimes,
                                            struct pk_process *process)
{
    struct process_runtimes *held = (struct process_runtimes *)process->runtimes;
    const struct pk_space *space = &process->space;
    if (!held) {
        held = PK_NEW(struct process_runtimes);
        *held = (struct process_runtimes){{release}, .target = &runtimes->target};
        process->runtimes = &held->base;
    }
    if (held->space_number == space->number && held->space_changes == space->changes)
        return held;
    if (held->space_number != space->number)
        detach_all(held);
    held->space_number = space->number;
    held->space_changes = space->changes;
    pk_vec_each(mapping, &space->mappings) {
        const struct pk_runtime *runtime =
            mapping->executable && !mapping->stale ? runtime_of(runtimes, mapping->binary) : NULL;
        if (runtime)
            attach(held, runtimes->absence, runtime, mapping);
    }
    return held;
}

void pk_runtimes_pass_over(struct pk_runtimes *runtimes, struct pk_process_task *task)
{
    /* The recorder has captures whenever some event's stacks can have these frames. */
    if (!runtimes->target.live || runtimes->target.python)
        return;
    runtimes->absence = runtimes->absence ?: "they need --call-graph dwarf, the default";
    runtimes_of(runtimes, task->process);
}

/* ---- Unwinding ---- */

static enum pk_walk_step step(void *context, struct pk_walk *walk, struct pk_unwound *frame)
{
    struct process_runtimes *held = context;
    enum pk_walk_step outcome = PK_WALK_NATIVE;
    for (size_t i = 0; outcome == PK_WALK_NATIVE && i < held->count; i++) {
        const struct attachment *attached = &held->attached[i];
        if (attached->state && attached->runtime->step)
            outcome = attached->runtime->step(attached->state, held->target, walk, frame);
    }
    return outcome;
}

/* Before the stack was copied, the thread may have returned, and called something else. */
static void drop_overwritten(const struct pk_runtime_target *target, uint16_t machine,
                             pk_unwound_vec *frames, struct pk_walk_end *end)
{
    struct pk_walk walk = {pk_architecture_of(machine), .namer = target->namer,
                           .space = target->space};
    size_t checked = machine == EM_AARCH64 ? 0 : PK_MIN(frames->count, (size_t)FRAMES_IN_A_SKID);
    size_t sound = pk_count_sound_frames(&walk, frames->items, checked);
    if (sound == checked)
        return;
    frames->count = sound;
    *end = (struct pk_walk_end){.reason = PK_TRUNCATION_NO_COPY};
}

static void mark_skipped(struct pk_runtime_frames *known, pk_unwound_vec *frames)
{
    static const struct pk_runtime_frame skipped = {"[go]", "[unconfirmed]",
                                                    .language = PK_LANGUAGE_GO};
    pk_vec_each(frame, frames)
        if (!frame->address && frame->role == PK_ROLE_RETURN)
            frame->function = pk_runtime_frames_intern(known, &skipped);
}

static void tell_rules(struct pk_runtimes *runtimes, const struct pk_user_state *state,
                       const struct pk_unwound *frames, size_t count)
{
    const struct pk_runtime_target *target = &runtimes->target;
    struct pk_space *space = target->space;
    struct pk_walk walk = {pk_architecture_of(state->machine), .namer = target->namer,
                           .space = space};
    pk_vec_reserve(&runtimes->rules, count);
    for (size_t i = 0; i < count; i++) {
        struct pk_rule_at *at = &runtimes->rules.items[i];
        *at = (struct pk_rule_at){.address = frames[i].address};
        walk.interrupted = !i;
        if (!pk_plain_rule(&walk, &state->guide, at))
            return;
    }
    struct pk_stack_rules rules = {
        .pid = target->pid,
        .time_ns = target->time_ns,
        .space_version = pk_pair(space->number, space->changes),
        .highest_address = space->mappings.items[space->mappings.count - 1].last,
        .frames = runtimes->rules.items,
        .count = count,
    };
    runtimes->listener.hear(runtimes->listener.context, &rules);
}

static void find_frames(struct pk_runtimes *runtimes, const struct pk_user_state *state,
                        pk_unwound_vec *frames, struct pk_walk_end *end)
{
    const struct pk_runtime_target *target = &runtimes->target;
    if (state->unwound) {
        pk_unwind_rest(target->namer, state, target->space, frames, end);
        return;
    }
    pk_unwind(target->namer, state, target->space, frames, end);
    size_t count = end->left_copy ? end->last_in_copy + 1 : end->whole ? frames->count : 0;
    if (runtimes->listener.hear && count && count <= frames->count && !state->guide.step &&
        state->stack.size > SMALL_COPY_BYTES)
        tell_rules(runtimes, state, frames->items, count);
}

uint32_t pk_runtimes_unwind(struct pk_runtimes *runtimes, struct pk_process_task *task,
                            uint64_t time_ns, struct pk_user_state state, pk_unwound_vec *frames)
{
    struct pk_runtime_target *target = &runtimes->target;
    target->pid = task->process->pid;
    target->tid = task->tid;
    target->time_ns = time_ns;
    target->space = &task->process->space;
    target->memory = pk_memory_of_process(target->pid, target->live ? BUDGET_A_SAMPLE : 0);
    struct process_runtimes *held = runtimes_of(runtimes, task->process);
    if (held->guides)
        state.guide = (struct pk_unwind_guide){.step = step, .context = held};
    state.time_ns = time_ns;
    state.guide.step_in_go = pk_go_step;
    state.guide.plain_rule_in_go = pk_go_plain_rule;

    struct pk_walk_end end;
    find_frames(runtimes, &state, frames, &end);
    if (end.skipped_some)
        mark_skipped(target->frames, frames);
    if (state.is_earlier)
        drop_overwritten(target, state.machine, frames, &end);
    bool whole = end.whole;
    if (!whole && end.left_copy && end.last_in_copy < frames->count && target->live)
        whole = pk_outer_stacks_complete(&runtimes->outer_stacks, &target->memory, time_ns, &end,
                                         frames);
    enum pk_truncation reason = whole ? PK_TRUNCATION_RUNTIME : end.reason;
    for (size_t i = 0; frames->count && i < held->count; i++) {
        const struct attachment *attached = &held->attached[i];
        if (attached->state && attached->runtime->rewrite)
            attached->runtime->rewrite(attached->state, target, frames, &whole);
    }
    return whole ? 0 : pk_truncated_by(reason);
}
