/*
 * The names of a raw trace's threads, from the kernel's cache of them (saved_cmdlines) and from the
 * scheduler's events, which name a thread that has dropped out of that cache.
 */
#pragma once

#include "format/support/map.h"
#include "readers/ftrace/print/event_format.h"

struct pk_naming_fields {
    bool examined;
    const struct pk_event_field *comm[2], *tid[2];
};

/* Zeroed, it is empty. */
struct pk_task_names {
    bool follows_renames;                   /* an event replaces a name that is known */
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

/* NULL when unknown. */
static inline const char *pk_task_names_find(const struct pk_task_names *names, int32_t tid)
{
    return pk_map_get_pointer(&names->names, (uint32_t)tid);
}

/* The writer's id for the thread. */
uint32_t pk_task_names_thread(struct pk_task_names *names, struct pk_writer *writer, int32_t tid);
