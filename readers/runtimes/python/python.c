/* CPython: puts the frames that were captured with a sample in their places in its native stack. */
#include "readers/runtimes/python/build.h"
#include "readers/runtimes/python/captures.h"
#include "readers/runtimes/python/placement.h"
#include "readers/runtimes/runtime.h"
#include "readers/symbols/namer_state.h"
#include "readers/unwind/jit_rules.h"

static const char LOOP_NAME[] = "_PyEval_EvalFrameDefault";

/* What an address in the interpreter's file is, besides an enum pk_native_kind. */
enum {
    NAMELESS = PK_NATIVE_LOOP + 1
};

struct python {
    struct pk_python_build build;
    struct pk_binary *binary;
    uint64_t bias; /* address minus link-time address */
    bool is_embedded, has_anchors, has_explained;
    struct pk_map kind_of_address;
    struct pk_map loop_callers; /* return addresses */
    const struct pk_runtime_frame *unconfirmed;

    /* For one sample. */
    pk_u8_vec kinds;
    pk_placed_entry_vec placed;
    pk_unwound_vec woven;
};

/* Only a live recording has captures. */
static const struct pk_elf_file *find_build(struct pk_namer *namer, struct pk_binary *binary,
                                            struct pk_python_build *build)
{
    if (!namer->options.live || binary->kind != PK_OBJECT_FILE ||
        !pk_python_may_be_in(binary->path))
        return NULL;
    const struct pk_program *program = pk_binaries_load(&namer->binaries, binary);
    return program && pk_python_build_find(program->file, build) ? program->file : NULL;
}

static bool recognises(struct pk_namer *namer, struct pk_binary *binary)
{
    return find_build(namer, binary, &(struct pk_python_build){0});
}

static void *attach(struct pk_runtime_target *target, const struct pk_mapping *mapping)
{
    struct pk_python_build build;
    const struct pk_elf_file *file = find_build(target->namer, mapping->binary, &build);
    if (!file || !target->python)
        return NULL;
    if (build.problem) {
        pk_runtime_explain_absence(&pk_python_runtime, target, mapping->binary, build.problem);
        return NULL;
    }
    struct python *python = PK_NEW(struct python);
    python->build = build;
    python->binary = mapping->binary;
    python->bias = mapping->bias - build.link_bias;
    python->is_embedded = !pk_python_is_all_of(mapping->binary->path);
    python->has_anchors = build.process.layout.code_instructions;
    python->unconfirmed = pk_runtime_frames_intern(
        target->frames,
        &(struct pk_runtime_frame){"[python]", "[unconfirmed]", .language = PK_LANGUAGE_PYTHON});
    return python;
}

static void detach(void *state)
{
    struct python *python = state;
    pk_map_deinit(&python->kind_of_address);
    pk_map_deinit(&python->loop_callers);
    pk_vec_free(&python->kinds);
    pk_vec_free(&python->placed);
    pk_vec_free(&python->woven);
    free(python);
}

/* ---- The native frames ---- */

/* Of an address in the interpreter's file. A program that embeds it keeps its own functions. */
static unsigned kind_by_name(struct python *python, struct pk_namer *namer, uint64_t address)
{
    struct pk_program *program = pk_binaries_load(&namer->binaries, python->binary);
    const char *name = program ? pk_program_function(program, address - python->bias).name : NULL;
    if (!name)
        return NAMELESS;
    if (strncmp(name, LOOP_NAME, strlen(LOOP_NAME)) == 0) /* its cold part */
        return PK_NATIVE_LOOP;
    bool is_own = !python->is_embedded || strncmp(name + (*name == '_'), "Py", 2) == 0;
    return is_own ? PK_NATIVE_INTERPRETER : PK_NATIVE_OTHER;
}

static unsigned kind_of(struct python *python, struct pk_runtime_target *target,
                        const struct pk_unwound *frame)
{
    uint64_t address = frame->address - (frame->role == PK_ROLE_RETURN);
    if (address - python->bias - python->build.loop_start < python->build.loop_size)
        return PK_NATIVE_LOOP;
    const struct pk_mapping *mapping = pk_space_find(target->space, address);
    if (mapping && pk_is_known_trampoline(mapping->binary, address))
        return PK_NATIVE_INTERPRETER; /* it would show its function a second time */
    if (!mapping || mapping->binary != python->binary || frame->function)
        return PK_NATIVE_OTHER;
    if (!python->is_embedded && python->has_anchors)
        return PK_NATIVE_INTERPRETER; /* an anchor will tell if it is a cold part of the loop */
    uint64_t kind = pk_map_get(&python->kind_of_address, address);
    if (!kind) {
        kind = kind_by_name(python, target->namer, address);
        pk_map_put(&python->kind_of_address, address, kind);
    }
    return (unsigned)kind;
}

/* Returns how many are the loop. A stripped file's cold part is known by the call that led to it.
 */
static size_t classify(struct python *python, struct pk_runtime_target *target,
                       const pk_unwound_vec *frames)
{
    size_t loops = 0;
    pk_vec_extend(&python->kinds, frames->count);
    for (size_t i = 0; i < frames->count; i++) {
        unsigned kind = kind_of(python, target, &frames->items[i]);
        uint64_t caller = i + 1 < frames->count ? frames->items[i + 1].address : 0;
        if (kind == NAMELESS)
            kind =
                pk_map_get(&python->loop_callers, caller) ? PK_NATIVE_LOOP : PK_NATIVE_INTERPRETER;
        else if (kind == PK_NATIVE_LOOP && caller && !python->has_anchors)
            pk_map_put(&python->loop_callers, caller, true);
        python->kinds.items[i] = (uint8_t)kind;
        loops += kind == PK_NATIVE_LOOP;
    }
    return loops;
}

/* ---- The stack that is shown ---- */

/* Without a capture that fits, each call of the loop stands for frames that are unknown. */
static void place_unknown(struct python *python, const struct pk_python_sample *sample)
{
    python->placed.count = 0;
    for (uint32_t i = 0; i < sample->frames->count; i++)
        if (sample->kinds[i] == PK_NATIVE_LOOP)
            pk_vec_push(&python->placed, {.native = i});
}

/* The thread's entry stays. So does a signal's handler as the leaf: what follows is no caller. */
static bool is_hidden(const struct pk_python_sample *sample, size_t index)
{
    const pk_unwound_vec *frames = sample->frames;
    if (sample->kinds[index] == PK_NATIVE_OTHER)
        return false;
    return index + 1 < frames->count ? index || frames->items[1].role == PK_ROLE_RETURN
                                     : !sample->whole;
}

/* Returns whether every frame has its name. */
static bool weave(struct python *python, struct pk_runtime_target *target,
                  const struct pk_python_sample *sample)
{
    const pk_unwound_vec *frames = sample->frames;
    const struct pk_placed_entry *next = python->placed.items;
    const struct pk_placed_entry *end = next + python->placed.count;
    bool is_named = true;
    python->woven.count = 0;
    for (size_t i = 0; i <= frames->count; i++) {
        for (; next < end && next->native == i; next++) {
            const struct pk_runtime_frame *function =
                sample->stack ? pk_python_captures_frame(target->python, sample->stack, next->entry,
                                                         target->frames)
                              : NULL;
            is_named &= function != NULL;
            /* From 3.13, a frame of this file only checks what a constructor returns. */
            if (!function || strcmp(function->object, "__init__") != 0)
                pk_vec_push(&python->woven, {.function = function ?: python->unconfirmed});
        }
        if (i < frames->count && (target->all_frames || !is_hidden(sample, i)))
            pk_vec_push(&python->woven, frames->items[i]);
    }
    return is_named;
}

static bool is_refused(struct python *python, struct pk_runtime_target *target)
{
    const char *refusal = pk_python_captures_refusal(target->python, target->pid);
    if (refusal && !python->has_explained)
        pk_runtime_explain_absence(&pk_python_runtime, target, python->binary, refusal);
    python->has_explained |= refusal != NULL;
    return refusal;
}

static void rewrite(void *state, struct pk_runtime_target *target, pk_unwound_vec *frames,
                    bool *whole)
{
    struct python *python = state;
    struct pk_python_sample sample = {
        .stack = pk_python_captures_stack(target->python, target->tid, target->time_ns,
                                          frames->items->sp, frames->items->address),
        .frames = frames,
        .whole = *whole,
        .has_anchors = python->has_anchors,
        .is_first_thread = target->tid == target->pid,
    };
    if (!sample.stack && is_refused(python, target))
        return;
    sample.loops = classify(python, target, frames);
    sample.kinds = python->kinds.items;
    if (!pk_python_place(&sample, &python->placed)) {
        sample.stack = NULL;
        place_unknown(python, &sample);
    }
    if (!python->placed.count)
        return;
    if (sample.stack && sample.stack->head.kind == PK_PYTHON_DEEP_STACK) {
        /* What lies beyond the last frame would seem to have called it. */
        size_t last = python->placed.items[python->placed.count - 1].native;
        frames->count = PK_MIN(frames->count, last + 1);
        *whole = sample.whole = false;
    }
    struct pk_python_tally *tally = pk_python_captures_tally(target->python);
    bool is_recorded = tally->from_ns && tally->from_ns <= target->time_ns;
    tally->samples += is_recorded;
    tally->unconfirmed += !weave(python, target, &sample) && is_recorded;
    if (!python->woven.count)
        return;
    frames->count = 0;
    pk_vec_append(frames, python->woven.items, python->woven.count);
}

const struct pk_runtime pk_python_runtime = {"Python", recognises, attach, detach,
                                             .rewrite = rewrite};
