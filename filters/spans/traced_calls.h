/* Whose a function tracer's record is, and which function it names, whether it is raw or text. */
#pragma once

#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/ftrace/events/decoder.h"

/* The tasks of one run, numbered from 0. Zeroed, there are none. */
struct pk_traced_tasks {
    PK_VEC(int32_t) tids; /* PK_NO_PID until the trace names the task */
    struct pk_map of_key;
    int32_t last_tid; /* a task makes many records in a row */
    size_t last_task;
    struct pk_map on_cpu; /* for text that has no task column; clear it at a gap */
};

void pk_traced_tasks_deinit(struct pk_traced_tasks *tasks);

/* The slow halves of the two functions below. */
size_t pk_traced_tasks_find(struct pk_traced_tasks *tasks, int32_t tid,
                            const struct pk_trace *trace, struct pk_bytes *comm);
uint32_t pk_traced_function_add(struct pk_strings *names, struct pk_map *by_address,
                                struct pk_trace_decoder *decoder, uint64_t address);

/* Sets `comm` where only a switch that leads the record names the task. */
static inline size_t pk_traced_task_of(struct pk_traced_tasks *tasks,
                                       const struct pk_dictionary *dictionary,
                                       const struct pk_trace *trace, struct pk_bytes *comm)
{
    int32_t tid = dictionary->threads[trace->thread].tid;
    if (tid <= 0 || tid != tasks->last_tid) {
        tasks->last_tid = tid;
        tasks->last_task = pk_traced_tasks_find(tasks, tid, trace, comm);
    }
    return tasks->last_task;
}

/*
 * The function's id in `names`, or 0 for a bare brace. `by_address` is a cache, to be cleared at
 * each segment's end.
 */
static inline uint32_t pk_traced_function_of(struct pk_strings *names, struct pk_map *by_address,
                                             struct pk_trace_decoder *decoder,
                                             const struct pk_trace *trace,
                                             const struct pk_function_event *event)
{
    if (!(trace->flags & PK_TRACE_RAW))
        return event->name.size ? pk_strings_intern(names, event->name.data, event->name.size) : 0;
    return (uint32_t)pk_map_get(by_address, event->address)
               ?: pk_traced_function_add(names, by_address, decoder, event->address);
}
