/* The signals that end or flush a recording, taken as input rather than by handlers. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "format/support/error.h"

struct pk_signals {
    int fd;                    /* readable when one is pending, SIGCHLD included */
    uint64_t interrupted_ns;   /* when the first came; 0 until then */
    _Atomic uint64_t flush_ns; /* when the last SIGUSR2 came; for any thread */
    sigset_t taken, inherited_mask, inherited_ignored;
};

/* Call it before any disposition is changed. */
struct pk_error *pk_signals_init(struct pk_signals *signals);
void pk_signals_deinit(struct pk_signals *signals);

/* Until this call the signals act as usual. Make it before any thread is started. */
void pk_signals_claim(struct pk_signals *signals);

/* In a forked child: puts back the mask and dispositions that the process started with. */
void pk_signals_restore(const struct pk_signals *signals);

/*
 * Takes what is pending. An ending signal that was sent to us alone is passed on to `workload`,
 * unless that is 0. One that comes a second or more after the first ends the process.
 */
void pk_signals_take(struct pk_signals *signals, pid_t workload);
