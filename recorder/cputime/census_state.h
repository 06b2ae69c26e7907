/* What census.c, which follows the records, shares with survey.c, which reads the clocks. */
#pragma once

#include "format/command/thread.h"
#include "format/support/map.h"
#include "recorder/cputime/accounts.h"
#include "recorder/cputime/census.h"

struct pk_census_thread {
    struct pk_account account; /* has its ids and name */
    uint64_t cpu_ns;           /* of its clock, as far as it has been charged */
    uint64_t read_ns;          /* when that was read, or it was born */
    uint64_t ended_ns;         /* or 0 */
    double busy;               /* the part of the time that it lately ran */
    uint32_t ticks;            /* of its inherited clock, since it was born or gave birth */
    bool is_old;               /* its clock has time from before we met it, and is yet to be read */
};

struct pk_census_process {
    int32_t pid;
    uint64_t cpu_ns;    /* of its clock, as far as it has been charged */
    uint64_t reaped_ns; /* of the children that it has reaped */
    uint64_t ended_ns;  /* when its last thread did, or 0 */
    size_t living;      /* of its threads */
    PK_VEC(struct pk_census_thread *) threads;
    bool is_old, has_forked, is_gone;
    bool ignores_children; /* so the kernel reaps them, and tells nobody their time */
    bool is_orphan;        /* no process that we read will reap it */
};

struct pk_census_change {
    uint64_t time_ns;
    uint32_t type; /* PERF_RECORD_FORK, _EXIT or _COMM */
    int32_t pid, tid, parent_pid, parent_tid;
    char comm[PK_COMM_SIZE];
};

struct pk_census {
    PK_VEC(struct pk_census_change) changes; /* the drain's own: noted, and not yet acted on */

    pthread_mutex_t lock;
    struct pk_census_setup setup;
    struct pk_accounts accounts;
    bool is_open;
    PK_VEC(struct pk_census_process *) processes; /* parents before their children */
    struct pk_map by_pid, by_tid;

    /* What parents have gained by reaping, less what was charged to their children in life. */
    int64_t unexplained_ns;
    uint64_t recent_exits;
    uint64_t orphan_exits; /* since the last survey */
};

/* These need the lock. */
void pk_census_end_thread(struct pk_census_process *process, struct pk_census_thread *thread,
                          uint64_t time_ns);

/* Reads the process's clock at once, and charges all but its last `later_ns`. */
void pk_census_catch_up(struct pk_census *census, struct pk_census_process *process,
                        uint64_t later_ns);

/* Forgets the threads that ended before `time_ns`, and the processes that are gone. */
void pk_census_retire(struct pk_census *census, uint64_t time_ns);
