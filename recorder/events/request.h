/* An event to ask the kernel for. syntax.h says which it is; plan.h fills in the rest. */
#pragma once

#include <linux/perf_event.h>

#include "format/command/options.h"
#include "readers/perf/decode/decoder.h"

enum pk_stack_method {
    PK_STACKS_UNCHOSEN,
    PK_STACKS_NONE,
    PK_STACKS_DWARF,
    PK_STACKS_FRAME_POINTERS,
    PK_STACKS_LBR,
};

/* Only the first follows the window and the CPUs chosen. The decoder clips what the others write.
 */
enum pk_duty {
    PK_DUTY_SAMPLING,
    PK_DUTY_TRACKING,   /* the tracking event and its group */
    PK_DUTY_BLOCKING,   /* marks where threads leave the CPU, for --off-cpu */
    PK_DUTY_FREE_CLOCK, /* stands in for the clock while tasks are being born */
};

/* A traced event is a tracepoint of which every occurrence is recorded, to be paired into spans. */
enum pk_trace_use {
    PK_TRACE_NOT,
    PK_TRACE_EACH,
    PK_TRACE_ENTRY,      /* -g gives it stacks */
    PK_TRACE_STACKED,    /* it has them by default */
    PK_TRACE_STACK_ONLY, /* takes the stacks of the request `stacks_for` */
};

struct pk_request {
    char *name;
    struct perf_event_attr attr;
    pk_range_vec cpus;  /* those of its PMU; empty for all */
    const char *filter; /* a tracepoint's kernel-side filter, or NULL */
    char *made_filter;  /* owns that text, if no option does */
    enum pk_stack_method stacks;
    bool member;        /* of the same group as the request before it */
    bool levels_chosen; /* by the modifiers u, k and h */
    bool most_precise;  /* precise_ip falls until the kernel takes it */
    bool only_counts;   /* it is there for the sake of its group's other events */
    bool reads_group;   /* samples for its whole group */

    bool tracking; /* asks for the sideband */
    enum pk_duty duty;

    enum pk_trace_use trace;
    uint32_t stacks_for;
    bool cpu_wide;     /* whatever the target; the decoder keeps what concerns that */
    bool kernel_stack; /* of its own */
    bool is_static;    /* built into the kernel, so that nobody waits to remove it */
    bool from_ftrace;  /* --ftrace-event asked for it */
    bool keeps_task;   /* reads its count, so that no switch hands it to a related task */
    bool unwritten;    /* it is only there for the decoder */
    struct pk_payload_rewriter rewriter; /* a probe's */
};

typedef PK_VEC(struct pk_request) pk_request_vec;

void pk_requests_deinit(pk_request_vec *requests);

/* Adds a copy of `model` under `name`, which it takes. Returns it, valid until the next is added.
 */
struct pk_request *pk_requests_add(pk_request_vec *requests, const struct pk_request *model,
                                   char *name);

/* Adds an event with nothing but a type and a config. */
struct pk_request *pk_requests_add_plain(pk_request_vec *requests, const char *name, uint32_t type,
                                         uint64_t config);

bool pk_request_is_software(const struct pk_request *request, uint64_t config);

/* Whether some CPU could run both. */
bool pk_requests_share_cpus(const struct pk_request *first, const struct pk_request *second);
