/* The threads and processes of a recording, as they are at the record being decoded. */
#pragma once

#include <stddef.h>

#include "readers/process/resolver.h"

enum {
    PK_TASK_COMM_SIZE = 128, /* the kernel's limit is 16, but Android's tools give package names */
    /* A thread runs on for a moment after its exit record, so this many are kept. */
    PK_TASK_EXITED_KEPT = 1024,
};

/* What decides whether a process's mappings can be trusted after a loss. */
struct pk_process_activity {
    uint64_t checked_ns;            /* losses up to this time have been allowed for */
    uint64_t sampled_ns, loaded_ns; /* its last sample, and its last mapping of code */
    struct pk_binary *program;      /* the first file that it mapped */
    bool forked;                    /* it still runs its parent's program */
    bool on_probation;              /* some of its mappings are doubted */
    bool unheard;                   /* it has mapped code while no event was tracking it */
};

/* The head of what a higher layer keeps for a process. */
struct pk_process_attachment {
    void (*release)(struct pk_process_attachment *attachment);
};

struct pk_process {
    int32_t pid;
    uint32_t thread_count;
    struct pk_space space;
    struct pk_process_activity activity;
    struct pk_process_attachment *runtimes; /* or NULL */
    uint64_t swept_ns;
};

struct pk_process_task {
    int32_t tid;
    bool exited;
    uint64_t gone_ns; /* when a sweep found that the machine no longer has it; or 0 */
    struct pk_process *process;
    uint32_t row, row_generation, row_space; /* its id in the writer, and what that is good for */
    struct pk_last_stack last_stack;
    char comm[PK_TASK_COMM_SIZE];
    max_align_t own[]; /* `own_size` bytes, zeroed at first */
};

/* Zeroed, it is empty. */
struct pk_processes {
    /* What the owner keeps for each task, and how it is released; or 0 and NULL. */
    size_t own_size;
    void (*deinit_own)(void *own);

    struct pk_map by_tid, by_pid;
    uint32_t space_count;
    int32_t exited[PK_TASK_EXITED_KEPT];
    size_t exit_count;
    uint64_t swept_ns;
};

void pk_processes_deinit(struct pk_processes *tasks);

/* Or NULL. */
static inline struct pk_process_task *pk_processes_find(const struct pk_processes *tasks,
                                                        int32_t tid)
{
    return pk_map_get_pointer(&tasks->by_tid, (uint32_t)tid);
}

/* Adds a nameless thread, in place of any with that tid. */
struct pk_process_task *pk_processes_add(struct pk_processes *tasks, int32_t pid, int32_t tid);

static inline struct pk_process_task *pk_processes_get(struct pk_processes *tasks, int32_t pid,
                                                       int32_t tid)
{
    struct pk_process_task *task = pk_processes_find(tasks, tid);
    bool same = task && (task->process->pid == pid || (pid == PK_NO_PID && tid != PK_NO_PID));
    return same ? task : pk_processes_add(tasks, pid, tid);
}

struct pk_fork {
    int32_t pid, parent_pid, tid, parent_tid;
};

/* The child has its parent's name and, if it is a new process and `inherits`, its mappings. */
struct pk_process_task *pk_processes_fork(struct pk_processes *tasks, struct pk_fork fork,
                                          bool inherits);

/* Frees the thread, and with its last one a process. */
void pk_processes_remove(struct pk_processes *tasks, struct pk_process_task *task);

/* May free threads that exited earlier. */
void pk_processes_exit(struct pk_processes *tasks, struct pk_process_task *task);

/* The process runs its new program, if an exec was under way. */
static inline void pk_processes_end_exec(struct pk_processes *tasks, struct pk_process_task *task)
{
    if (task->process->space.has_stale)
        pk_space_end_exec(&task->process->space, ++tasks->space_count);
}

/* The process maps a file, or memory, that the kernel calls `path`. */
void pk_processes_map(struct pk_processes *tasks, struct pk_process_task *task,
                      const struct pk_mapping *mapping, const char *path);

void pk_process_task_rename(struct pk_process_task *task, const char *comm);

void pk_process_task_intern(struct pk_process_task *task, struct pk_writer *writer);

/* The thread's id in the writer, whose generation is `generation`. */
static inline uint32_t pk_process_task_row(struct pk_process_task *task, struct pk_writer *writer,
                                           uint32_t generation)
{
    if (task->row_generation != generation || task->row_space != task->process->space.number)
        pk_process_task_intern(task, writer);
    return task->row;
}
