/* The threads and processes of a recording, as they are at the record being decoded. */
#pragma once

#include <stddef.h>

#include "readers/perf/decode/resolver.h"

enum {
    PK_PERF_COMM_SIZE = 128, /* the kernel's limit is 16, but simpleperf writes package names */
    /* A thread runs on for a moment after its exit record, so this many are kept. */
    PK_PERF_EXITED_KEPT = 1024,
};

/* What decides whether a process's mappings can be trusted after a loss. */
struct pk_perf_activity {
    uint64_t checked_ns;             /* losses up to this time have been allowed for */
    uint64_t sampled_ns, loaded_ns;  /* its last sample, and its last mapping of code */
    const struct pk_binary *program; /* the first file that it mapped */
    bool unheard;                    /* it has mapped code while no event was tracking it */
};

struct pk_perf_process {
    int32_t pid;
    uint32_t thread_count;
    struct pk_perf_space space;
    struct pk_perf_activity activity;
};

struct pk_perf_task {
    int32_t tid;
    bool exited;
    struct pk_perf_process *process;
    uint32_t row, row_generation, row_space; /* its id in the writer, and what that is good for */
    struct pk_perf_last_stack last_stack;
    char comm[PK_PERF_COMM_SIZE];
    max_align_t own[]; /* `own_size` bytes, zeroed at first */
};

/* Zeroed, it is empty. */
struct pk_perf_tasks {
    /* What the owner keeps for each task, and how it is released; or 0 and NULL. */
    size_t own_size;
    void (*deinit_own)(void *own);

    struct pk_map by_tid, by_pid;
    uint32_t space_count;
    int32_t exited[PK_PERF_EXITED_KEPT];
    size_t exit_count;
};

void pk_perf_tasks_deinit(struct pk_perf_tasks *tasks);

/* Or NULL. */
static inline struct pk_perf_task *pk_perf_tasks_find(const struct pk_perf_tasks *tasks,
                                                      int32_t tid)
{
    return pk_map_get_pointer(&tasks->by_tid, (uint32_t)tid);
}

/* Adds a nameless thread, in place of any with that tid. */
struct pk_perf_task *pk_perf_tasks_add(struct pk_perf_tasks *tasks, int32_t pid, int32_t tid);

static inline struct pk_perf_task *pk_perf_tasks_get(struct pk_perf_tasks *tasks, int32_t pid,
                                                     int32_t tid)
{
    struct pk_perf_task *task = pk_perf_tasks_find(tasks, tid);
    bool same = task && (task->process->pid == pid || (pid == PK_NO_PID && tid != PK_NO_PID));
    return same ? task : pk_perf_tasks_add(tasks, pid, tid);
}

struct pk_perf_fork {
    int32_t pid, parent_pid, tid, parent_tid;
};

/* The child has its parent's name and, if it is a new process and `inherits`, its mappings. */
struct pk_perf_task *pk_perf_tasks_fork(struct pk_perf_tasks *tasks, struct pk_perf_fork fork,
                                        bool inherits);

/* May free threads that exited earlier. */
void pk_perf_tasks_exit(struct pk_perf_tasks *tasks, struct pk_perf_task *task);

/* The process runs its new program, if an exec was under way. */
static inline void pk_perf_tasks_end_exec(struct pk_perf_tasks *tasks, struct pk_perf_task *task)
{
    if (task->process->space.has_stale)
        pk_perf_space_end_exec(&task->process->space, ++tasks->space_count);
}

void pk_perf_task_rename(struct pk_perf_task *task, const char *comm);

void pk_perf_task_intern(struct pk_perf_task *task, struct pk_writer *writer);

/* The thread's id in the writer, whose generation is `generation`. */
static inline uint32_t pk_perf_task_row(struct pk_perf_task *task, struct pk_writer *writer,
                                        uint32_t generation)
{
    if (task->row_generation != generation || task->row_space != task->process->space.number)
        pk_perf_task_intern(task, writer);
    return task->row;
}
