/* The one way to run work on another thread. Such a thread takes no signal but its own faults. */
#pragma once

#include <pthread.h>

#include "format/support/error.h"

typedef struct pk_error *pk_work(void *context);

/*
 * Makes one call at a time on a thread that it keeps. Zeroed, it is idle and has no thread yet; it
 * must not move once it has one. A call that serves until `stopping` may use the lock and the
 * condition for its own data too.
 */
struct pk_worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread, stopping;

    pthread_t thread;
    pk_work *work; /* NULL when idle */
    void *context;
    struct pk_error *outcome;
};

/*
 * The worker must be idle. Returns 0, or an errno without the call when there can be no thread.
 * The caller may hold the lock only while there is no thread.
 */
int pk_worker_start(struct pk_worker *worker, pk_work *work, void *context);

/* The same, but without a thread the call is made at once. */
void pk_worker_run(struct pk_worker *worker, pk_work *work, void *context);

/* Waits for the call, if there is one, and returns its failure. The worker is then idle. */
struct pk_error *pk_worker_wait(struct pk_worker *worker);

/* Sets `stopping`, waits for the call and ends the thread. Also serves as a PK_CLEANUP. */
void pk_worker_stop(struct pk_worker *worker);

/* For a call that nobody can wait for, and that may outlast the command. Returns 0 or an errno. */
int pk_start_detached(void *(*work)(void *), void *context);

static inline void pk_unlock_at(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds a lock until the end of the scope. */
#define PK_LOCKED(lock)                                                       \
    __attribute__((cleanup(pk_unlock_at))) pthread_mutex_t *locked_ = (lock); \
    pthread_mutex_lock(locked_)
