/*
 * The tracepoints that a recorder takes for spans. A wake-up or a completion happens in whichever
 * task is running, so some of them watch whole CPUs, and only what concerns the target is written.
 */
#pragma once

#include "readers/ftrace/raw/fields.h"
#include "readers/perf/decode/requests.h"

#define PK_TRACEPOINT_SWITCH "sched:sched_switch"
#define PK_TRACEPOINT_REQUEST_ISSUED "block:block_rq_issue"
#define PK_TRACEPOINT_REQUEST_MADE "block:block_getrq"

enum {
    PK_KERNEL_COMM_SIZE = 16,
    PK_EVENT_IN_HARDIRQ = 0x08, /* in common_flags */
};

/* Those from the switch on watch whole CPUs. */
enum pk_perf_traced_kind {
    PK_WATCHED_NOT,
    PK_WATCHED_OWN,   /* happens in the target's own threads */
    PK_WATCHED_STACK, /* only gives another event its stacks */
    PK_WATCHED_SYSCALL_ENTRY,
    PK_WATCHED_SYSCALL_EXIT,
    PK_WATCHED_SWITCH,
    PK_WATCHED_WAKEUP, /* or a migration: something done to another thread */
    PK_WATCHED_REQUEST_MADE,
    PK_WATCHED_REQUEST_ISSUED,
    PK_WATCHED_REQUEST_REQUEUED,
    PK_WATCHED_REQUEST_COMPLETED,
    PK_WATCHED_REQUEST_ENDED, /* says more of the completion just before it */
};

/* What the decoder keeps for each event. A field that the event lacks has a size of 0. */
struct pk_perf_traced_event {
    enum pk_perf_traced_kind kind;
    uint32_t stacks_for;  /* of a PK_WATCHED_STACK */
    uint32_t stacks_from; /* the reverse, or 0: the first event gives no other its stacks */
    struct pk_payload_rewriter rewriter;
    struct pk_event_field subject, cpu, state, name, next_name;
    struct pk_event_field device, sector, sectors, operation;
};

struct pk_perf_traced_cpu {
    bool used;   /* by the target */
    int32_t tid; /* switched to last, and its name */
    char comm[PK_KERNEL_COMM_SIZE];
    struct pk_perf_owner completed; /* of the block request that completed last */
};

/* Zeroed, it is ready. */
struct pk_perf_traced {
    PK_VEC(struct pk_perf_traced_cpu) cpus;
    struct pk_map stack_samples; /* the last one of each event and CPU, in a pk_u8_vec */
    pk_u8_vec exec_call;         /* a launched command's open system call, until its exec */
    struct pk_perf_requests requests;
    struct pk_callchain chain;
    pk_u8_vec payload; /* an amended copy */
};

struct pk_perf_event;
struct pk_trace_catalog;

struct pk_perf_traced_event pk_perf_traced_describe(const struct pk_perf_event *event,
                                                    struct pk_trace_catalog *catalog);

/* Whether the tracepoint has to watch whole CPUs to see all that concerns a thread. */
bool pk_perf_happens_elsewhere(const char *name);

/* Whether it is one of the steps of a block request after its making. */
bool pk_perf_follows_request(const char *name);

void pk_perf_traced_deinit(struct pk_perf_traced *traced);
