#include "readers/process/sweep.h"

#include <errno.h>
#include <signal.h>

#include "format/command/command.h"
#include "readers/symbols/namer_state.h"

enum {
    SWEEP_INTERVAL_NS = 2000000000,
    LATE_NS = 1000000000, /* a record may be decoded this long out of turn */
};

/*
 * An exit record will not do: it may be lost, a thread that calls exec has none, and a task runs on
 * after it. The id of a task that only tracepoints tell of may be of another PID namespace.
 */
static bool is_gone(const struct pk_process_task *task)
{
    return task->tid > 0 && (task->exited || task->process->space.mappings.count) &&
           kill(task->tid, 0) < 0 && errno == ESRCH;
}

static void free_ended(struct pk_processes *tasks, uint64_t time_ns)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct pk_process_task *) ended = {0};
    for (size_t i = 0; i < tasks->by_tid.capacity; i++) {
        struct pk_process_task *task = (void *)(uintptr_t)tasks->by_tid.slots[i].value;
        if (task && !task->gone_ns && is_gone(task))
            task->gone_ns = pk_monotonic_ns();
        else if (task && task->gone_ns && task->gone_ns + LATE_NS < time_ns)
            pk_vec_push(&ended, task);
    }
    pk_vec_each(task, &ended)
        pk_processes_remove(tasks, *task);
}

static void mark_mapped(const struct pk_space *space)
{
    pk_vec_each(mapping, &space->mappings)
        mapping->binary->is_marked = true;
}

void pk_processes_sweep(struct pk_processes *tasks, struct pk_resolver *resolver, uint64_t time_ns)
{
    tasks->swept_ns = tasks->swept_ns ?: time_ns;
    if (time_ns < tasks->swept_ns + SWEEP_INTERVAL_NS)
        return;
    tasks->swept_ns = time_ns;
    free_ended(tasks, time_ns);
    mark_mapped(&resolver->kernel);
    /* A process whose pid has been reused is found only through its tasks. */
    for (size_t i = 0; i < tasks->by_tid.capacity; i++) {
        const struct pk_process_task *task = (void *)(uintptr_t)tasks->by_tid.slots[i].value;
        struct pk_process *process = task ? task->process : NULL;
        if (!process || process->swept_ns == time_ns)
            continue;
        process->swept_ns = time_ns;
        mark_mapped(&process->space);
        if (process->activity.program)
            process->activity.program->is_marked = true;
    }
    pk_binaries_release_unmarked(&resolver->namer->binaries, time_ns);
}
