/*
 * A stop with ptrace, which alone gives the vector registers. The thread is traced only for the
 * moment that this takes, and never where exposure.h finds that its process could notice.
 *
 * PTRACE_INTERRUPT could land in a system call and cut it short. Instead the tracee's timer sends a
 * signal from user code, for which a tracee stops. Nothing comes of that signal if the tracer dies.
 * And a stop for a signal is never reaped, so the kernel then delivers any real one.
 */
#pragma once

#include <time.h>

#include "recorder/stops/tracee.h"

/* The calling thread, as a tracer. */
struct pk_tracer {
    timer_t alarm;
    struct pk_tracee *tracee;     /* while that is traced */
    int32_t pid;                  /* the tracee's */
    uint64_t sleeps;              /* likewise, as it was seized */
    enum pk_stop_refusal refusal; /* why the latest attempt failed, if that is worth telling */
};

/* Returns 0 or an errno. */
int pk_tracer_init(struct pk_tracer *tracer);

/* Stops a running thread and fills in the time and registers of `stop`; or may spare it. */
bool pk_tracer_stop(struct pk_tracer *tracer, struct pk_tracee *tracee, struct pk_stop *stop);

/* After a stop that succeeded. */
void pk_tracer_resume(struct pk_tracer *tracer);

/* Only a tracer's own end lets go of a sleeping thread without waking it. */
static inline bool pk_tracer_must_end(const struct pk_tracer *tracer)
{
    return tracer->tracee;
}

/* Waits, under a second, until the calling thread can end without harm. It should then end. */
void pk_tracer_end(struct pk_tracer *tracer);
