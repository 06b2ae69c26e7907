#include "readers/process/processes.h"

static struct pk_process *add_process(struct pk_processes *tasks, int32_t pid)
{
    struct pk_process *process = PK_NEW(struct pk_process);
    process->pid = pid;
    process->space.number = ++tasks->space_count;
    pk_map_put_pointer(&tasks->by_pid, (uint32_t)pid, process);
    return process;
}

/* A process lasts as long as one of its threads does. */
static void free_task(struct pk_processes *tasks, struct pk_process_task *task)
{
    struct pk_process *process = task->process;
    if (tasks->deinit_own)
        tasks->deinit_own(task->own);
    pk_vec_free(&task->last_stack.steps);
    free(task);
    if (--process->thread_count)
        return;
    if (pk_map_get_pointer(&tasks->by_pid, (uint32_t)process->pid) == process)
        pk_map_remove(&tasks->by_pid, (uint32_t)process->pid);
    if (process->runtimes)
        process->runtimes->release(process->runtimes);
    pk_space_deinit(&process->space);
    free(process);
}

void pk_processes_deinit(struct pk_processes *tasks)
{
    for (size_t i = 0; i < tasks->by_tid.capacity; i++)
        if (tasks->by_tid.slots[i].value)
            free_task(tasks, (struct pk_process_task *)(uintptr_t)tasks->by_tid.slots[i].value);
    pk_map_deinit(&tasks->by_tid);
    pk_map_deinit(&tasks->by_pid);
}

static void install(struct pk_processes *tasks, struct pk_process_task *task)
{
    struct pk_process_task *replaced = pk_processes_find(tasks, task->tid);
    task->process->thread_count++;
    pk_map_put_pointer(&tasks->by_tid, (uint32_t)task->tid, task);
    if (replaced)
        free_task(tasks, replaced);
}

struct pk_process_task *pk_processes_add(struct pk_processes *tasks, int32_t pid, int32_t tid)
{
    struct pk_process *process = pk_map_get_pointer(&tasks->by_pid, (uint32_t)pid);
    struct pk_process_task *task = pk_alloc(1, sizeof(struct pk_process_task) + tasks->own_size);
    task->tid = tid;
    task->process = process ? process : add_process(tasks, pid);
    if (!tid)
        pk_process_task_rename(task, "swapper");
    install(tasks, task);
    return task;
}

struct pk_process_task *pk_processes_fork(struct pk_processes *tasks, struct pk_fork fork,
                                          bool inherits)
{
    const struct pk_process_task *parent =
        pk_processes_get(tasks, fork.parent_pid, fork.parent_tid);
    struct pk_process_task *child = pk_alloc(1, sizeof(struct pk_process_task) + tasks->own_size);
    child->tid = fork.tid;
    pk_process_task_rename(child, parent->comm);
    if (fork.pid != fork.tid || fork.pid == fork.parent_pid)
        child->process = pk_map_get_pointer(&tasks->by_pid, (uint32_t)fork.pid);
    if (!child->process) {
        child->process = add_process(tasks, fork.pid);
        if (inherits) {
            pk_space_inherit(&child->process->space, &parent->process->space);
            child->process->activity = parent->process->activity;
            child->process->activity.forked = true;
        }
    }
    install(tasks, child);
    return child;
}

void pk_processes_remove(struct pk_processes *tasks, struct pk_process_task *task)
{
    pk_map_remove(&tasks->by_tid, (uint32_t)task->tid);
    free_task(tasks, task);
}

void pk_processes_exit(struct pk_processes *tasks, struct pk_process_task *task)
{
    if (task->exited)
        return;
    int32_t *slot = &tasks->exited[tasks->exit_count % PK_TASK_EXITED_KEPT];
    struct pk_process_task *oldest =
        tasks->exit_count++ < PK_TASK_EXITED_KEPT ? NULL : pk_processes_find(tasks, *slot);
    if (oldest && oldest->exited)
        pk_processes_remove(tasks, oldest);
    *slot = task->tid;
    task->exited = true;
}

void pk_processes_map(struct pk_processes *tasks, struct pk_process_task *task,
                      const struct pk_mapping *mapping, const char *path)
{
    pk_space_map(&task->process->space, mapping);
    if (*path == '/' && !task->process->activity.program)
        task->process->activity.program = mapping->binary;
    if (!strcmp(path, "[vdso]")) /* the last thing that an exec maps */
        pk_processes_end_exec(tasks, task);
}

void pk_process_task_rename(struct pk_process_task *task, const char *comm)
{
    size_t size = strnlen(comm, sizeof task->comm - 1);
    memcpy(task->comm, comm, size);
    task->comm[size] = '\0';
    task->row_generation = 0;
}

void pk_process_task_intern(struct pk_process_task *task, struct pk_writer *writer)
{
    struct pk_thread thread = {
        .pid = task->process->pid,
        .tid = task->tid,
        .comm = pk_writer_string(writer, task->comm),
        .space = task->process->space.number,
    };
    task->row = pk_writer_thread(writer, &thread);
    task->row_generation = pk_writer_generation(writer);
    task->row_space = thread.space;
}
