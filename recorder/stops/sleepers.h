/*
 * A signal that a thread ignores is dropped as it is sent, unless the thread is traced. Then it
 * wakes the thread, or while that is stopped, another of its process. Most system calls go on
 * unnoticed after that. The few that fail with EINTR, such as epoll_wait, are *fragile*, and a
 * tracer has to make them again.
 */
#pragma once

#include "format/support/vec.h"
#include "recorder/stops/thread_status.h"

struct pk_sleeper {
    int32_t tid;
    int status_fd;
    bool has_children;  /* as of the last search, for a sibling */
    uint64_t asleep_ns; /* when its latest sleep was first seen */
    uint64_t sleeps;    /* how many it had begun by then */
};

/* False once it has gone. */
bool pk_sleeper_observe(struct pk_sleeper *sleeper, struct pk_thread_status *status);

bool pk_sleeper_is_fragile(const struct pk_sleeper *sleeper);

/*
 * For a stopped tracee. If its call has failed with EINTR, has it made again unless a handler runs
 * first. Where it can, it takes the time already slept off the timeout.
 */
void pk_sleeper_restart(const struct pk_sleeper *sleeper);

/* The other threads of a process that have been seen in a fragile call. Zeroed, there are none. */
struct pk_siblings {
    PK_VEC(struct pk_sleeper) list;
    uint64_t search_at_ns;
};

/* Looks for more if that is due. It takes about a hundredth of the time at most. */
void pk_siblings_search(struct pk_siblings *siblings, int32_t tid);
void pk_siblings_deinit(struct pk_siblings *siblings);

/* SIGCHLD goes first to the thread that made the child. */
bool pk_thread_has_children(int32_t tid);
