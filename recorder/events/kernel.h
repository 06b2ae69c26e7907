/* perf_event_open: what this kernel lets this user ask for, and what its refusals mean. */
#pragma once

#include "recorder/events/request.h"

/* Whom an event watches, as perf_event_open takes it. */
struct pk_scope {
    int pid; /* a thread, -1 for all, or with `cgroup` that folder's descriptor */
    int cpu;
    bool cgroup;
};

/* A close-on-exec descriptor, or -1 and errno. `group` is the leader's descriptor, or -1. */
int pk_event_open(const struct perf_event_attr *attr, struct pk_scope scope, int group);

/* An event that takes no samples, is off, and needs no privilege. */
struct perf_event_attr pk_dummy_attr(void);

/* Whether the kernel takes `attr` on the calling thread. */
bool pk_kernel_takes(const struct perf_event_attr *attr);

/*
 * Has a BPF program run on a tracepoint, in every task, until the returned event is closed; or -1.
 * The event is the caller's own and is off. One that tasks inherit would not do: the first to exit
 * would take the program off again, and wait some tens of milliseconds for that.
 */
int pk_tracepoint_run_program(uint64_t tracepoint, int program_fd);

bool pk_may_sample_kernel(void);
bool pk_may_watch_cpus(void);

/* Why opening `request` on `scope` failed with `errnum`, and what to change. */
struct pk_error *pk_explain_refusal(const struct pk_request *request, struct pk_scope scope,
                                    int errnum);
