/* Turns the records of the function tracers, raw or text, into calls. */
#pragma once

#include "filters/select/scan.h"
#include "readers/ftrace/events/decoder.h"

#define PK_CALLS_WANTS (PK_TRACE_DECODER_WANTS | PK_WANT_TRACES | PK_WANT_CALLS)

enum pk_call_kind {
    PK_CALL_WHOLE,
    PK_CALL_PARTIAL, /* its entry, its return or records between are missing */
    PK_CALL_UNTIMED, /* from the function tracer, which sees no returns */
};

/* Ids of functions and paths are dense, count from 1, and last as long as the pk_calls. */
struct pk_call {
    enum pk_call_kind kind;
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

/* Give it every step of a scan that has PK_CALLS_WANTS. Calls still open end with their run. */
void pk_calls_step(struct pk_calls *calls, const struct pk_step *step);

const char *pk_calls_function(const struct pk_calls *calls, uint32_t function);
struct pk_call_path pk_calls_path(const struct pk_calls *calls, uint32_t path);
