/* A helper thread with its lock. It is started on first need, and takes no signals. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct pk_thread_state {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t handle;
    bool running, stopping;
};

#define PK_THREAD_STATE_INIT \
    ((struct pk_thread_state){PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})

/* Returns whether the thread runs. */
bool pk_thread_start(struct pk_thread_state *thread, void *(*work)(void *), void *context);

/* Sets `stopping`, wakes the thread and waits for it. Call it without the lock. */
void pk_thread_stop(struct pk_thread_state *thread);

static inline void pk_unlock_at(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds a lock until the end of the scope. */
#define PK_LOCKED(lock)                                                       \
    __attribute__((cleanup(pk_unlock_at))) pthread_mutex_t *locked_ = (lock); \
    pthread_mutex_lock(locked_)
