/*
 * Turns the records of the function tracers, raw or text, into calls. spans.h hands them over as
 * spans; call trees read them here, with their paths of callers.
 */
#pragma once

#include "filters/spans/gaps.h"
#include "readers/ftrace/events/decoder.h"

/* Whether its records are the entries and returns of the tracer function_graph. */
static inline bool pk_event_is_graph(const char *name)
{
    return strstr(name, "funcgraph_") || strstr(name, "fgraph_retaddr_");
}

/* Whether its records are those of either function tracer. */
static inline bool pk_event_is_call(const struct pk_event *event)
{
    return pk_event_is_graph(event->name) || !strcmp(event->name, "function") ||
           !strcmp(event->name, "ftrace:function");
}

enum pk_call_kind {
    PK_CALL_WHOLE,
    PK_CALL_PARTIAL, /* its entry, its return or records between are missing */
    PK_CALL_UNTIMED, /* from the function tracer, which sees no returns */
};

/* Ids of functions and paths are dense, count from 1, and last as long as the pk_calls. */
struct pk_call {
    enum pk_call_kind kind;
    bool lacks_entry;
    uint32_t function;
    uint32_t path; /* the function under its callers */
    uint32_t cpu;
    int32_t pid, tid;     /* PK_NO_PID where the trace does not say */
    const char *comm;     /* "" likewise; lasts as long as the pk_calls */
    uint64_t start_ns;    /* or PK_NO_TIME */
    uint64_t duration_ns; /* of a partial call, the part that the trace shows */
    uint64_t selected_ns; /* the same, less what --focus and --ignore leave out of it */
    uint64_t self_ns; /* less its callees and the interrupts traced in it; no two calls share any */
    uint64_t outer_ns; /* selected, less the whole calls of the same function in it */
};

struct pk_call_path {
    uint32_t function;
    uint32_t caller; /* a path with a lower id, or 0 */
};

/* A call comes when it ends, so after its callees. */
typedef void pk_call_handler(void *context, const struct pk_call *call);

struct pk_calls;

struct pk_calls *pk_calls_create(pk_call_handler *handler, void *context);
void pk_calls_destroy(struct pk_calls *calls);
PK_DEFINE_CLEANUP(struct pk_calls, pk_calls_destroy)

/* As those of spans.h. A batch needs its order only if it has both trace records and losses. */
void pk_calls_add(struct pk_calls *calls, const struct pk_run *run,
                  const struct pk_dictionary *dictionary, const struct pk_gaps *gaps,
                  const struct pk_batch *batch);
void pk_calls_end_segment(struct pk_calls *calls);
void pk_calls_end_run(struct pk_calls *calls);
void pk_calls_each_open(const struct pk_calls *calls, pk_call_handler *handler, void *context);

const char *pk_calls_function(const struct pk_calls *calls, uint32_t function);
struct pk_call_path pk_calls_path(const struct pk_calls *calls, uint32_t path);
