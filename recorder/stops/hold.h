/*
 * A stop that the thread cannot notice, as nothing is done to it. Its tick wakes a lane on the same
 * CPU, which the scheduler runs in its place on the way back from that interrupt. The registers are
 * the tick's, and they fit the thread's memory until it gets a CPU again.
 *
 * None of that is promised, so all is checked: that the thread was preempted at once, that it has
 * not been seen on a CPU since, that its stack is as the tick saw it, and that its clock stands.
 */
#pragma once

#include "recorder/stops/stop.h"
#include "recorder/stops/ticks.h"

/* What is kept of a thread from hold to hold. */
struct pk_thread_hold {
    int clock_fd, stat_fd;
    uint64_t cpu_ns; /* as the latest began */
    int errnum;      /* why that could not be read */
    unsigned misses; /* attempts in a row that failed */
};

#define PK_NO_HOLD ((struct pk_thread_hold){.clock_fd = -1, .stat_fd = -1})

void pk_thread_hold_deinit(struct pk_thread_hold *hold);

/* The first step of a hold. The thread's ticks and switches must be read after it. */
void pk_thread_hold_prepare(struct pk_thread_hold *hold, int32_t tid);

/*
 * Fills in the rest of `stop` if the thread has not run since this tick. If not, `*refusal` may say
 * why. `*least_delay_ns` is the lane's, and begins as 0.
 */
bool pk_thread_hold_begin(struct pk_thread_hold *hold, const struct pk_tick *tick,
                          uint64_t *least_delay_ns, struct pk_stop *stop,
                          enum pk_stop_refusal *refusal);

/* Whether the thread still has not run, so that all that was read until now is of that instant. */
bool pk_stop_lasts(const struct pk_stop *stop);

/* The base of a thread's own storage, which no tick has; or 0. */
uint64_t pk_find_thread_pointer(int32_t tid);
