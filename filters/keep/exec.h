/*
 * Runs --exec for the store's finished files, one at a time and without waiting for it. A new file
 * goes first. Those that have failed take turns, after a pause that grows while none succeeds.
 */
#pragma once

#include <sys/types.h>

#include "filters/keep/store.h"

struct pk_exec {
    pid_t pid;       /* of the running command and its process group, or 0 */
    uint64_t number; /* of its file */
    uint64_t tries;
    unsigned failures; /* in a row */
    uint64_t retry_ns; /* on the monotonic clock */
};

/* Collects a command that has ended, and starts the next that is due. */
void pk_exec_tend(struct pk_exec *exec, struct pk_store *store);

/* How many finished files it has not yet succeeded on; `*untried` of them have had no try. */
size_t pk_exec_backlog(const struct pk_store *store, size_t *untried);

/* Kills the running command. */
void pk_exec_stop(struct pk_exec *exec);
