/*
 * One stop of one thread. The thread is traced only for the tens of microseconds that this takes,
 * so that at all other times debuggers, exec and ignored signals work as ever.
 *
 * PTRACE_INTERRUPT could land in a system call and cut it short. Instead, a timer that fires only
 * in user code sends a signal, for which a tracee stops. That signal is one that the thread
 * ignores, so nothing comes of it if the tracer dies. And a stop is never reaped, so the kernel
 * then delivers any real signal that the thread had stopped for.
 */
#pragma once

#include <time.h>

#include "recorder/stops/stop.h"

/* What is kept of a thread from stop to stop. */
struct pk_tracee {
    int32_t tid;
    int status_fd;
    int timer_fd, timer_signal;
    uint64_t avoided;     /* signals that it has lately been seen to block */
    unsigned avoided_for; /* this many more attempts */
    unsigned misses;      /* attempts in a row for which there was no signal */
};

/* False if there is no such thread. */
bool pk_tracee_init(struct pk_tracee *tracee, int32_t tid);
void pk_tracee_deinit(struct pk_tracee *tracee);
bool pk_tracee_exists(const struct pk_tracee *tracee);

/* The calling thread, as a tracer. */
struct pk_tracer {
    timer_t alarm;
    /*
     * Its tracee has slept or exited rather than stopped. Only the tracer's own end lets go of such
     * a thread without waking it, so the calling thread must end at once.
     */
    bool must_end;
};

/* Returns 0 or an errno. */
int pk_tracer_init(struct pk_tracer *tracer);
void pk_tracer_deinit(struct pk_tracer *tracer);

/*
 * Stops a running thread, and fills in the time and registers of `stop`. If it does not, there is
 * nothing to resume, and `*refusal` may say why.
 */
bool pk_tracer_stop(struct pk_tracer *tracer, struct pk_tracee *tracee, struct pk_stop *stop,
                    enum pk_stop_refusal *refusal);
void pk_tracer_resume(struct pk_tracer *tracer, const struct pk_tracee *tracee);
