/* What tells waits apart. Every wait's stack ends in the scheduler, so its leaf does not. */
#pragma once

#include "format/pkd.h"

/* None is 0, so a cache can start out zeroed. */
enum pk_code_role {
    PK_CODE_IGNORED = 1,
    PK_CODE_PREEMPTION,
    PK_CODE_FAULT,
    PK_CODE_SYSTEM_CALL,
    PK_CODE_OTHER_KERNEL,
    PK_CODE_RUNTIME,
    PK_CODE_JVM_STALL, /* where HotSpot holds up code that made no call to wait */
    PK_CODE_PROGRAM,
};

/* Slow. `kind` is an enum pk_object_kind, and `object` a base name. Either name may be NULL. */
enum pk_code_role pk_code_role_of(uint32_t kind, const char *object, const char *function);

/* The functions that a walk from the leaf outwards has met. It starts zeroed. */
struct pk_wait_walk {
    uint32_t kernel;  /* the innermost outside the scheduler */
    uint32_t user;    /* the innermost in user space */
    uint32_t program; /* the program's own, at which the walk ends */
    bool was_preempted, has_faulted;
    const char *system_call;
    const char *runtime; /* the outermost of the runtime's that has a name */
    const char *stall;   /* the outermost, as "[safepoint]" */
};

/* `id` is the caller's for the function, and not 0. `name` is NULL if it has none. */
void pk_wait_walk_meet(struct pk_wait_walk *walk, enum pk_code_role role, uint32_t id,
                       const char *name);

/* The call that blocked, or a cause such as "[page fault]"; NULL if the stack does not tell. */
const char *pk_wait_walk_call(const struct pk_wait_walk *walk);
