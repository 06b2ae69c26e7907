/* What a client of recorder/stops is given. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/*
 * A thread that stands still between two of its own instructions. Its other threads run on. It is
 * either a tracee of the calling thread or *held*, which hold.h describes.
 */
struct pk_stop {
    int32_t pid, tid;
    uint32_t cpu;
    uint32_t lane;      /* below the number of CPUs; no two stops at once have the same */
    uint64_t time_ns;   /* monotonic */
    uint64_t asked_ns;  /* a tracee had not begun to stop by then */
    uint64_t period_ns; /* its time in user code since its last stop */
    struct user_regs_struct registers;
    const struct pk_thread_hold *hold; /* NULL for a tracee */
};

enum pk_stop_refusal {
    PK_STOP_NOT_REFUSED,
    PK_STOP_DEBUGGED,     /* it has a tracer */
    PK_STOP_FORBIDDEN,    /* by its owner, Yama, seccomp or the like */
    PK_STOP_NO_TURN,      /* the scheduler never prefers a lane to it */
    PK_STOP_PRIVILEGED,   /* it gains privileges, and is left alone */
    PK_STOP_UNPRIVILEGED, /* it should have, and could not be given them */
    PK_STOP_CUT_WRITE,    /* a signal that it ignores came during a stop */
    PK_STOP_NO_TIMER,
    PK_STOP_NO_TRACER,
};
