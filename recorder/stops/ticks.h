/*
 * The clocks that say when a thread is due to be stopped. New threads and children inherit them,
 * so nobody has to be traced to be followed. Every call is safe on any thread.
 */
#pragma once

#include <pthread.h>
#include <sys/user.h>

#include "format/support/map.h"
#include "recorder/rings/ring.h"

/* Zeroed but for the first three fields and the lock, it has no rings and no clocks. */
struct pk_ticks {
    uint64_t period_ns;
    bool inherit, end_at_exec;

    pthread_mutex_t lock;
    pk_ring_vec rings; /* readable at each tick */
    PK_VEC(struct pk_tick_clock {
        int fd;
        uint64_t id;
    }) clocks;
    size_t sweep_at;            /* this many clocks */
    struct pk_map source_of_id; /* the number of the pk_ticks_add() that made a clock */
    uint64_t source_count;
};

/* These two return 0 or an errno. The rings are added once, before any clock. */
int pk_ticks_add_rings(struct pk_ticks *ticks, const pk_u32_vec *cpus);
int pk_ticks_add(struct pk_ticks *ticks, int32_t tid);
void pk_ticks_deinit(struct pk_ticks *ticks);

enum {
    PK_TICK_STACK_BYTES = 512
};

struct pk_tick {
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t source; /* a thread may have clocks from several; later ones have higher numbers */
    uint64_t time_ns;
    struct user_regs_struct registers;
    size_t stack_size;
    char stack[PK_TICK_STACK_BYTES]; /* from the stack pointer up */

    /* What became of the thread next. */
    uint64_t preempted_ns; /* or 0 */
    bool has_resumed;      /* or has gone to sleep */
};

/* False for any other record. */
bool pk_tick_read(struct pk_ticks *ticks, const struct pk_ring *ring,
                  const struct perf_event_header *record, struct pk_tick *tick);

/* For the record of a context switch, whose it is; else 0. */
int32_t pk_switching_thread(const struct perf_event_header *record);

/* Takes in such a record of the tick's thread. */
void pk_tick_follow(struct pk_tick *tick, const struct perf_event_header *record);
