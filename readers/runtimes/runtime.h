/* What a module for one language runtime provides, and what it is given. */
#pragma once

#include "readers/process/memory.h"
#include "readers/symbols/runtime_frames.h"
#include "readers/unwind/known_rules.h"

struct pk_runtime_options {
    bool off;                          /* native frames only */
    bool all_frames;                   /* keep the runtime's own native functions too */
    struct pk_python_captures *python; /* the recorder's, or NULL */
    struct pk_rule_listener listener;  /* hears of each large copy that plain rules unwind */
};

/* One process, at the sample being decoded. Live, that was 100 ms ago, or 10 if urgent. */
struct pk_runtime_target {
    struct pk_writer *writer; /* for warnings, as PK_FACT_WARNING */
    struct pk_namer *namer;
    struct pk_runtime_frames *frames;
    bool all_frames;
    bool live; /* otherwise `memory` reads nothing */
    struct pk_python_captures *python;

    int32_t pid, tid;
    uint64_t time_ns;
    struct pk_space *space;
    struct pk_memory memory; /* with a fresh budget for each sample */

    /* Set by a runtime to the time of a sample that needs the memory as it was then. */
    uint64_t urgent_ns;
};

struct pk_runtime {
    const char *language; /* as in a sentence */

    /* Whether a binary holds the runtime. Asked once for each that a sampled process has mapped. */
    bool (*recognises)(struct pk_namer *namer, struct pk_binary *binary);

    /*
     * The state for a process that maps such a binary's code, or NULL to pass it over. Called at
     * its first sample after that, when the runtime may not have started yet. A fork or an exec
     * makes a new process.
     */
    void *(*attach)(struct pk_runtime_target *target, const struct pk_mapping *mapping);
    void (*detach)(void *state);

    /* Or NULL. For frames on the thread's stack: called for each, as pk_unwind_guide says. */
    enum pk_walk_step (*step)(void *state, struct pk_runtime_target *target, struct pk_walk *walk,
                              struct pk_unwound *frame);

    /* Or NULL. Adds frames to an unwound stack, or drops some. It must leave at least one. */
    void (*rewrite)(void *state, struct pk_runtime_target *target, pk_unwound_vec *frames,
                    bool *whole);
};

/* Warns that the processes of a binary go without the runtime's frames. */
void pk_runtime_explain_absence(const struct pk_runtime *runtime, struct pk_runtime_target *target,
                                const struct pk_binary *binary, const char *reason);

extern const struct pk_runtime pk_python_runtime, pk_hotspot_runtime;
