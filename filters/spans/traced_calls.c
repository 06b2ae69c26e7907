#include "filters/spans/traced_calls.h"

#include <inttypes.h>

#include "readers/ftrace/text/text_line.h"

void pk_traced_tasks_deinit(struct pk_traced_tasks *tasks)
{
    pk_vec_free(&tasks->tids);
    pk_map_deinit(&tasks->of_key);
    pk_map_deinit(&tasks->on_cpu);
    tasks->last_tid = 0;
}

/* Every CPU has an idle thread with tid 0, and perhaps one that the trace does not name. */
static uint64_t task_key(int32_t tid, uint32_t cpu)
{
    return pk_pair(tid > 0 ? 0 : cpu, (uint32_t)tid);
}

/* Plus 1, as the maps have it. */
static uint64_t find_task(struct pk_traced_tasks *tasks, int32_t tid, uint32_t cpu)
{
    uint64_t task = pk_map_get(&tasks->of_key, task_key(tid, cpu));
    if (!task) {
        pk_vec_push(&tasks->tids, tid);
        pk_map_put(&tasks->of_key, task_key(tid, cpu), task = tasks->tids.count);
    }
    return task;
}

/* Without a task column, only the ornament at each switch says who runs, and who ran until then. */
static uint64_t task_by_switches(struct pk_traced_tasks *tasks, const struct pk_trace *trace,
                                 struct pk_bytes *comm)
{
    uint64_t task =
        pk_map_get(&tasks->on_cpu, trace->cpu) ?: find_task(tasks, PK_NO_PID, trace->cpu);
    struct pk_text_line line;
    if (!pk_text_record_switch(trace->payload, &line))
        return task;
    uint64_t previous = task_key(line.previous_tid, trace->cpu);
    if (tasks->tids.items[task - 1] == PK_NO_PID && !pk_map_get(&tasks->of_key, previous)) {
        tasks->tids.items[task - 1] = line.previous_tid;
        pk_map_put(&tasks->of_key, previous, task);
    }
    task = find_task(tasks, line.tid, trace->cpu);
    pk_map_put(&tasks->on_cpu, trace->cpu, task);
    *comm = line.comm;
    return task;
}

size_t pk_traced_tasks_find(struct pk_traced_tasks *tasks, int32_t tid,
                            const struct pk_trace *trace, struct pk_bytes *comm)
{
    if (tid == PK_NO_PID && !(trace->flags & PK_TRACE_RAW))
        return task_by_switches(tasks, trace, comm) - 1;
    return find_task(tasks, tid, trace->cpu) - 1;
}

uint32_t pk_traced_function_add(struct pk_strings *names, struct pk_map *by_address,
                                struct pk_trace_decoder *decoder, uint64_t address)
{
    const char *name = pk_trace_symbol(decoder, address);
    PK_AUTO_FREE char *number = pk_format("0x%" PRIx64, address);
    uint32_t function = pk_strings_intern_text(names, name && *name ? name : number);
    pk_map_put(by_address, address, function);
    return function;
}
