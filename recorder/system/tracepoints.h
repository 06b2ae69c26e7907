/* This kernel's tracepoints. Finding them leaves the mount table as it is. */
#pragma once

#include "format/support/arena.h"
#include "format/support/vec.h"
#include "readers/ftrace/print/catalog.h"

struct pk_tracepoint {
    const char *system, *name;
    const struct pk_tracefs *tracefs; /* its list's */
};

/* Zeroed, it is empty. */
struct pk_tracepoints {
    PK_VEC(struct pk_tracepoint) found;
    struct pk_arena arena;
    struct pk_tracefs *tracefs; /* kept open: closing a mount is slow */
};

void pk_tracepoints_deinit(struct pk_tracepoints *tracepoints);

/*
 * Appends those that match SYSTEM:NAME, in order of name. Either part may be a glob, so "*:*"
 * lists them all; one part alone is a system or a name. No match is an error.
 */
struct pk_error *pk_tracepoints_find(struct pk_tracepoints *tracepoints, const char *pattern);

/*
 * Replaces the list with what --ftrace-event selects, as in "sched:sched_switch,irq if FILTER".
 * `*filter` then points into `selection`, or is NULL.
 */
struct pk_error *pk_tracepoints_select(struct pk_tracepoints *tracepoints, const char *selection,
                                       const char **filter);

/* Gives the id for perf_event_attr.config, and adds the tracepoint's format to `catalog`. */
struct pk_error *pk_tracepoint_load(const struct pk_tracepoint *tracepoint,
                                    struct pk_trace_catalog *catalog, uint64_t *id);

/* Gives `catalog` this kernel's symbols and constant strings. Call it once, if any was loaded. */
void pk_tracepoints_describe_kernel(struct pk_trace_catalog *catalog);
