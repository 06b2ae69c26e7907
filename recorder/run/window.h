/* The spans of a run in which it samples and traces: --delay, --duration and --control. */
#pragma once

#include "recorder/branches/bursts.h"
#include "recorder/cputime/meter.h"
#include "recorder/python/interpreters.h"
#include "recorder/rings/early.h"
#include "recorder/rings/queue.h"
#include "recorder/tracing/tracing.h"

#define PK_NEVER UINT64_MAX

struct pk_schedule {
    uint64_t delay_ns;    /* PK_NEVER to wait for --control */
    uint64_t duration_ns; /* from when the window first opens; 0 for no limit */
};

struct pk_window {
    struct pk_schedule schedule;
    struct pk_counters *counters;
    struct pk_queue *queue;
    struct pk_early_unwinder *early;
    struct pk_meter *meter;
    struct pk_bursts *bursts;             /* or NULL */
    struct pk_tracing *tracing;           /* or NULL */
    struct pk_interpreters *interpreters; /* or NULL */

    bool is_open, has_opened;
    uint64_t opened_ns;      /* when it last did */
    uint64_t earlier_ns;     /* how long it was open before that */
    uint64_t opens_at_ns;    /* or PK_NEVER */
    uint64_t repeat_at_ns;   /* when to turn the counters on once more, or PK_NEVER */
    uint64_t repeat_wait_ns; /* how long that was put off */
    uint64_t run_ends_at_ns; /* or PK_NEVER */
};

/* Opens the window unless there is a delay. With `on_exec`, the kernel turns the counters on. */
struct pk_error *pk_window_begin(struct pk_window *window, bool on_exec);

/* Starts the delay: the workload has just begun. */
void pk_window_count_down(struct pk_window *window);

struct pk_error *pk_window_set(struct pk_window *window, bool open);

/* Does what has fallen due. */
struct pk_error *pk_window_tick(struct pk_window *window);

/* Gives events to the CPUs that have come on line. It falls due with the counters' `hotplug`. */
void pk_window_follow_cpus(struct pk_window *window);

/* When something next falls due, the end of the run included; or PK_NEVER. */
uint64_t pk_window_due_ns(const struct pk_window *window);

/* How long it has been open by `now_ns`, in all. */
uint64_t pk_window_open_ns(const struct pk_window *window, uint64_t now_ns);
