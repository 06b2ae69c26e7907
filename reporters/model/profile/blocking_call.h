/* What tells waits apart. Every wait's stack ends in the scheduler, so its leaf does not. */
#pragma once

#include "filters/fields/dimensions.h"
#include "reporters/model/profile/named_frames.h"

struct pk_blocking_call {
    uint32_t call; /* text: the call that blocked, or what else was waited for, in brackets */
    uint32_t named_frame; /* the program's function that made the call */
};

/*
 * `comm` names a wait that has no stack, and may be NULL. `roles` is a cache that goes with
 * `named_frames`, empty at first. Call it when pk_named_frames_of_frame() may be called.
 */
struct pk_blocking_call pk_blocking_call_of(struct pk_named_frames *named_frames, pk_u8_vec *roles,
                                            const struct pk_dictionary *dictionary, uint32_t stack,
                                            enum pk_wait_state state, const char *comm);
