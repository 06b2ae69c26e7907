/*
 * One thread's open calls. The kernel's depths, not the order alone, pair an exit with its entry,
 * so a missing record spoils no other call.
 */
#pragma once

#include "filters/spans/calls.h"
#include "format/support/intern.h"

/* Where the calls of every thread go. */
struct pk_call_sink {
    pk_call_handler *handler;
    void *context;
    struct pk_strings functions;
    struct pk_rows paths; /* of struct pk_call_path */
    bool lacks_entry;     /* of the call that is being ended */
    uint32_t unknown;     /* the function of a return that names none */
    bool has_gaps;        /* a thread's records may be missing, and nothing says where */
};

struct pk_open_call {
    uint32_t function, path, depth, cpu;
    uint64_t start_ns;
    uint64_t callees_ns;
    uint64_t early_ns;     /* the part of callees_ns spent under a callee that has yet to appear */
    uint64_t late_ns;      /* the part spent in interrupts that came as it returned */
    uint64_t recursive_ns; /* in whole calls of the same function */

    /* Under --focus, --ignore and --hide. */
    uint32_t flags;       /* PK_RECORD_EXCLUDED and PK_TRACE_HIDDEN */
    bool has_selected;    /* some call below it is not excluded */
    uint64_t selected_ns; /* the part of its callees' time that is not excluded */
    uint64_t excluded_ns; /* and the rest */
    uint64_t hidden_ns;   /* the own time of the hidden calls that count as this one */
};

struct pk_call_stack {
    struct pk_call_sink *sink;
    int32_t pid, tid;
    const char *comm;
    PK_VEC(struct pk_open_call) frames; /* the first stands for all that began before the trace */
    uint64_t last_ns;                   /* the latest that the thread has been seen */
};

/* Starts an empty stack. The thread has made no record since `since_ns`. */
void pk_call_stack_begin(struct pk_call_stack *stack, uint64_t since_ns);

/* The stack must have begun. `function` is the id of the event's, or 0 for a bare brace. */
void pk_call_stack_add(struct pk_call_stack *stack, const struct pk_trace *trace,
                       const struct pk_function_event *event, uint32_t function);

/* Ends every open call as a partial one, at `end_ns`, and leaves the stack empty. */
void pk_call_stack_abandon(struct pk_call_stack *stack, uint64_t end_ns);
