/* The launched command. It is forked first and held, so that events can be opened on it. */
#pragma once

#include <sys/resource.h>

#include "recorder/system/signals.h"

enum {
    PK_EXIT_OWN_FAILURE = 125,
    PK_EXIT_CANNOT_RUN = 126,
    PK_EXIT_NOT_FOUND = 127,
    PK_EXIT_SIGNAL_BASE = 128,
};

struct pk_launch {
    char *const *argv;
    const struct pk_signals *signals;
    struct rlimit descriptor_limit, lock_limit; /* as pkrec found them */
    bool dumpable;                              /* likewise */
    bool divert_output;                         /* its standard output goes to standard error */
};

/* Zeroed, there is none. */
struct pk_workload {
    pid_t pid; /* 0 once it has been reaped */
    const char *name;
    int gate_fd;
    bool held, ended;
    bool never_ran;  /* its status is then PK_EXIT_CANNOT_RUN or PK_EXIT_NOT_FOUND */
    int status;      /* once it has ended, as a shell gives it */
    int signal;      /* that ended it, or 0 */
    uint64_t cpu_ns; /* once it has ended, with the descendants that it reaped */
};

struct pk_error *pk_workload_fork(struct pk_workload *workload, const struct pk_launch *launch);

/* Lets it call exec, and returns once it has. */
struct pk_error *pk_workload_release(struct pk_workload *workload);

/* Ends one that is still held. */
void pk_workload_abandon(struct pk_workload *workload);

/* Reaps it if it has exited, without waiting. Returns `ended`. */
bool pk_workload_poll(struct pk_workload *workload);
