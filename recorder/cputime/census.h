/*
 * The living tasks of a command or an attached process, and the CPU time that each is charged.
 * The drain tells it of births, deaths and samples, and another thread surveys the kernel's clocks.
 */
#pragma once

#include <linux/perf_event.h>

#include "recorder/rings/queue.h"
#include "recorder/system/pid_filter.h"
#include "recorder/target/counters.h"

struct pk_census_setup {
    uint64_t period_ns;           /* of the clock that is sampled; 0 to leave out unsampled time */
    uint64_t rest_ns;             /* how much further apart than usual surveys may be */
    bool follows_births;          /* else only the threads added count */
    bool attached;                /* the processes may have children that are not followed */
    struct pk_pid_filter *filter; /* kept up to date; or NULL */
    struct pk_counters *counters; /* its clock has counted the processes that nobody reaps */
    struct pk_queue *queue;       /* takes the unsampled time */
};

struct pk_census;

struct pk_census *pk_census_create(const struct pk_census_setup *setup);
void pk_census_destroy(struct pk_census *census);

/* A thread that is there from the start. Unless attached, all of its time so far counts. */
void pk_census_add(struct pk_census *census, int32_t pid, int32_t tid);

/* ---- For the drain ---- */

/* Takes any record but a sample, in any order. */
void pk_census_note(struct pk_census *census, const struct perf_event_header *record);

/*
 * Acts on the records before `until_ns`, which must all have been noted. Returns how many of them
 * call for the free clock: births and, where it could sample them, slow deaths.
 */
uint32_t pk_census_advance(struct pk_census *census, uint64_t until_ns);

bool pk_census_has_process(struct pk_census *census, int32_t pid);

/* Whether the thread has run long enough for its own clock to serve it well. */
bool pk_census_is_steady(struct pk_census *census, int32_t pid, int32_t tid);

/* Counts a tick of that clock. Returns whether the thread was steady before it. */
bool pk_census_tick(struct pk_census *census, int32_t pid, int32_t tid);

/* As pk_accounts_admit_estimate(). */
bool pk_census_admit_estimate(struct pk_census *census, uint64_t weight_ns);

/* Counts a sample of the clock. Returns whether the thread is past its exit record. */
bool pk_census_sampled(struct pk_census *census, int32_t pid, int32_t tid, uint64_t period_ns);

/* ---- For one other thread ---- */

struct pk_census_task {
    int32_t pid;
    char comm[PK_COMM_SIZE];
};

typedef PK_VEC(struct pk_census_task) pk_census_task_vec;

/*
 * Charges the time used since the last survey, and queues what is unsampled. Adds to `escaped` the
 * processes that the kernel has taken the events from because they gained privileges. Returns
 * whether any was unsampled.
 */
bool pk_census_survey(struct pk_census *census, pk_census_task_vec *escaped);

/* Adds the threads that live. */
void pk_census_list_threads(struct pk_census *census, pk_u32_vec *tids);

/* Whether time counts from now on; at first it does not. Call it just after a survey. */
void pk_census_set_window(struct pk_census *census, bool open);

/* The command has been reaped, and took this long with the descendants that it reaped. */
void pk_census_reaped(struct pk_census *census, int32_t pid, uint64_t cpu_ns);

/* After the last sample and survey. Returns the CPU time charged, and adds who still lives. */
uint64_t pk_census_finish(struct pk_census *census, uint64_t time_ns, pk_census_task_vec *living);
