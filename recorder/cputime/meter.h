/*
 * All of a run's CPU time: what the kernel charged, samples that are fair to brief tasks, and the
 * rest as unsampled time.
 */
#pragma once

#include "recorder/cputime/census.h"
#include "recorder/cputime/free_clock.h"
#include "recorder/rings/layout.h"
#include "recorder/target/counters.h"

struct pk_meter;

/* Once the counters are open. `command_pid` is for a PK_TARGET_COMMAND. */
struct pk_meter *pk_meter_create(struct pk_counters *counters, struct pk_queue *queue,
                                 pid_t command_pid);
void pk_meter_destroy(struct pk_meter *meter);

/* ---- For the drain ---- */

/* Whether only a strobe and the clock that it stands in for write to the ring. */
bool pk_meter_strobes_into(const struct pk_meter *meter, const struct pk_ring *ring);

/* Whether samples may come faster than the plan says, until the next round. */
bool pk_meter_adds_samples(const struct pk_meter *meter);

/* Whether to keep a record of the ring other than a sample. */
bool pk_meter_take_sideband(struct pk_meter *meter, const struct pk_ring *ring,
                            const struct perf_event_header *record);

/* The records of tasks before `until_ns` have all been taken. */
void pk_meter_advance(struct pk_meter *meter, uint64_t until_ns);

/*
 * Whether to keep the sample. May correct the period in `head`, a copy of its first words. One that
 * `is_replaced` is not kept, and stands for no time.
 */
bool pk_meter_take_sample(struct pk_meter *meter, struct pk_sample_head *head, bool is_replaced);

/* Counts a sample that was made in place of the clock's. Safe on any thread. */
void pk_meter_count_sample(struct pk_meter *meter, int32_t pid, int32_t tid, uint64_t period_ns);

/* ---- For the thread that runs the recording ---- */

void pk_meter_set_window(struct pk_meter *meter, bool open);

/* When pk_meter_tick() is next due; or UINT64_MAX. */
uint64_t pk_meter_due_ns(const struct pk_meter *meter);

/* Readable when pk_meter_tick() is due sooner than that; or -1. */
int pk_meter_fd(const struct pk_meter *meter);

/* Opens new counters, off, on any process that has lost its own by gaining privileges. */
void pk_meter_tick(struct pk_meter *meter);

/* Before the counters are stopped. */
void pk_meter_stop(struct pk_meter *meter);

struct pk_meter_result {
    bool has_cpu_time;
    uint64_t cpu_ns;
    struct pk_strobe_counts strobes; /* zero unless their samples are a notable part */
    pk_census_task_vec unfollowed;   /* gained privileges, and were refused new counters */
    pk_census_task_vec living;       /* both are the caller's to free */
};

/* Once the drain has ended. `command_ns` is the command's rusage if it was reaped, else 0. */
struct pk_meter_result pk_meter_finish(struct pk_meter *meter, uint64_t command_ns,
                                       uint64_t time_ns);

/* Adds the living threads of a target of tasks. */
void pk_meter_list_threads(struct pk_meter *meter, pk_u32_vec *tids);
