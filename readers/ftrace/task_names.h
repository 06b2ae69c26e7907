/*
 * The threads of a trace.dat. Its list of names is the kernel's cache at the end of the trace; a
 * thread that has dropped out of it is named by the scheduler's events.
 */
#pragma once

#include "format/support/map.h"
#include "readers/ftrace/event_format.h"

struct pk_naming_fields {
    bool examined;
    const struct pk_event_field *comm[2], *tid[2];
};

/* Zeroed, it is empty. */
struct pk_task_names {
    struct pk_map names;                    /* by tid */
    struct pk_map threads;                  /* by tid: the writer's generation above its id */
    PK_VEC(struct pk_naming_fields) events; /* by id */
    struct pk_arena arena;
};

void pk_task_names_deinit(struct pk_task_names *names);

/* Adds lines of "TID NAME". */
void pk_task_names_parse(struct pk_task_names *names, struct pk_bytes text);

/* `format` is that of the event, or NULL. */
void pk_task_names_learn(struct pk_task_names *names, const struct pk_event_format *format,
                         struct pk_bytes event, struct pk_trace_abi abi);

/* The writer's id for the thread. */
uint32_t pk_task_names_thread(struct pk_task_names *names, struct pk_writer *writer, int32_t tid);
