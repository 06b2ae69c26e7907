/*
 * A traced call as a sample: its stack is its path of callers, and its period its own time. Tables,
 * pictures and exports all take calls in this form, and so have the same figures.
 */
#pragma once

#include "filters/select/scan.h"
#include "reporters/model/profile/call_tree.h"
#include "reporters/model/profile/tally.h"

/* The events that calls count under. No recording describes them. */
enum pk_call_event {
    PK_NOT_A_CALL,
    PK_TIMED_CALLS,
    PK_UNTIMED_CALLS,
    PK_CALL_EVENT_COUNT,
};

extern const struct pk_event pk_call_events[PK_CALL_EVENT_COUNT];

/* All that tells calls apart but their stacks. It has no padding, so it compares as bytes. */
struct pk_call_origin {
    const char *comm;
    uint32_t event; /* enum pk_call_event */
    int32_t pid, tid;
    uint32_t cpu;
};

struct pk_call_sample {
    struct pk_call_origin origin;
    uint32_t stack; /* for pk_call_tree_resolve_call(); dense, and lasts as long as the calls */
    struct pk_cost cost;
};

/* The own time of a partial call goes to a frame "[partial call]" below its function's. */
static inline bool pk_call_is_marked(const struct pk_call *call)
{
    return call->kind == PK_CALL_PARTIAL && call->self_ns;
}

static inline uint32_t pk_call_stack_of_path(uint32_t path, bool marked)
{
    return path * 2 + marked;
}

static inline struct pk_call_sample pk_call_as_sample(const struct pk_call *call)
{
    bool timed = call->kind != PK_CALL_UNTIMED;
    return (struct pk_call_sample){
        {call->comm, timed ? PK_TIMED_CALLS : PK_UNTIMED_CALLS, call->pid, call->tid, call->cpu},
        pk_call_stack_of_path(call->path, pk_call_is_marked(call)),
        {1, timed ? call->self_ns : 1}};
}

/* As pk_call_tree_resolve(), for the stack of a call. A tree takes those of one `calls` only. */
uint32_t pk_call_tree_resolve_call(struct pk_call_tree *tree, const struct pk_calls *calls,
                                   uint32_t root, uint32_t stack);
