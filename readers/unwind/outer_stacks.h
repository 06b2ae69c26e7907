/*
 * Completes a stack that runs past its copy, from the memory of the live process. That is read
 * later than the sample, so it counts only if each return address follows a call of the frame
 * below, and only while no reading from the same place has given other callers.
 *
 * Reading also maps the pages that the process has never touched, at which the kernel's copies end.
 */
#pragma once

#include "format/support/map.h"
#include "readers/process/memory.h"
#include "readers/unwind/unwind.h"

/* The callers of one function at one place on one thread's stack. */
struct pk_outer_stack {
    pk_unwound_vec callers;
    uint64_t tried_ns, confirmed_ns;
    bool varies;
};

/* Zeroed, it is empty. */
struct pk_outer_stacks {
    struct pk_map by_place; /* indexes plus 1 */
    PK_VEC(struct pk_outer_stack) known;
    uint64_t busy_until_ns; /* in the future while reading has had more than its share of time */
    PK_VEC(char) window;
    pk_unwound_vec read;
};

void pk_outer_stacks_deinit(struct pk_outer_stacks *stacks);

/* For a walk that has left its copy. `time_ns` is the sample's. Returns whether it is now whole. */
bool pk_outer_stacks_complete(struct pk_outer_stacks *stacks, struct pk_memory *memory,
                              uint64_t time_ns, const struct pk_walk_end *end,
                              pk_unwound_vec *frames);
