/* Whose a function tracer's record is, and which function it names, whether it is raw or text. */
#pragma once

#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/ftrace/events/decoder.h"

/* The tasks of one run, numbered from 0. Zeroed, there are none. */
struct pk_traced_tasks {
    PK_VEC(int32_t) tids; /* PK_NO_PID until the trace names the task */
    struct pk_map of_key;
    struct pk_map on_cpu; /* for text that has no task column; clear it at a gap */
};

void pk_traced_tasks_deinit(struct pk_traced_tasks *tasks);

/* Sets `comm` where only a switch that leads the record names the task. */
size_t pk_traced_task_of(struct pk_traced_tasks *tasks, const struct pk_dictionary *dictionary,
                         const struct pk_trace *trace, struct pk_bytes *comm);

/*
 * The function's id in `names`, or 0 for a bare brace. `by_address` is a cache, to be cleared at
 * each segment's end.
 */
uint32_t pk_traced_function_of(struct pk_strings *names, struct pk_map *by_address,
                               struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                               const struct pk_function_event *event);
