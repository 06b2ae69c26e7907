/* What tells waits apart. Every wait's stack ends in the scheduler, so its leaf does not. */
#pragma once

#include "reporters/model/profile/places.h"

struct pk_wait_site {
    uint32_t call;  /* text: the call that blocked, or what else was waited for, in brackets */
    uint32_t place; /* the program's function that made the call */
};

enum pk_wait_state {
    PK_NOT_A_WAIT,
    PK_WAIT_SLEEPING,
    PK_WAIT_RUNNABLE,
    PK_WAIT_EITHER, /* its recording does not say */
};

/*
 * `comm` names a wait that has no stack, and may be NULL. `roles` is a cache that goes with
 * `places`, empty at first. Call it when pk_places_of_frame() may be called.
 */
struct pk_wait_site pk_wait_site_of(struct pk_places *places, pk_u8_vec *roles,
                                    const struct pk_dictionary *dictionary, uint32_t stack,
                                    enum pk_wait_state state, const char *comm);
