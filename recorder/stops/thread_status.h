/* What /proc says of a thread that is about to be stopped, and the signal that may do it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the sets of signals, bit 0 is signal 1. */
struct pk_thread_status {
    char state;
    int32_t pid, tracer;
    uint64_t thread_count;
    uint64_t pending; /* for it or its process */
    uint64_t blocked, ignored, caught;
    uint64_t sleeps;     /* how often it has left its CPU of its own accord */
    uint64_t queue_room; /* for its user's real-time signals */
};

/* A descriptor that stays with this thread even if its id is reused, or -1. */
int pk_thread_status_open(int32_t tid);

/* False once the thread has gone. */
bool pk_thread_status_read(int fd, struct pk_thread_status *status);

/* Whether the signal does nothing, by choice or by default. */
bool pk_thread_ignores(const struct pk_thread_status *status, int number);

/* Whether any does, other than SIGCONT. */
bool pk_thread_ignores_any(const struct pk_thread_status *status);

/* Whether it blocks those that would stop it, other than for a moment inside libc. */
bool pk_program_blocks_signals(const struct pk_thread_status *status);

/* A signal outside `avoided` that the thread would not notice if it were delivered; or 0. */
int pk_harmless_signal(const struct pk_thread_status *status, uint64_t avoided);
