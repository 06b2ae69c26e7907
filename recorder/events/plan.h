/* The events to open, with every attribute chosen. One plan serves each run of a recording. */
#pragma once

#include <elf.h>

#include "readers/ftrace/print/catalog.h"
#include "recorder/events/options.h"
#include "recorder/system/bpf_hook.h"
#include "recorder/system/pid_filter.h"

#if defined(__x86_64__)
#define PK_HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define PK_HOST_MACHINE EM_AARCH64
#else
#error "pkrec unwinds x86-64 and arm64 only"
#endif

/* What the target and the window mean for the attributes. */
struct pk_plan_setting {
    bool on_exec;                 /* a launched command: events come on when it calls exec */
    bool delayed;                 /* the window starts closed */
    bool cpu_wide;                /* events watch CPUs, not threads */
    bool listed_threads;          /* --tid */
    pk_text_vec ftrace_events;    /* the caller's; those that the plan may take over */
    const pk_request_vec *probes; /* traced events to add, or NULL */
};

struct pk_plan {
    pk_request_vec requests;
    struct pk_trace_catalog *catalog; /* the formats of its tracepoints */
    bool kernel_allowed;              /* else events leave out kernel time */
    bool stack_size_chosen;
    bool follows_births;
    bool reads_runtimes; /* some event copies stacks, and languages' own frames are wanted */
    bool traces_scheduler;
    uint64_t birth_tracepoint;   /* task:task_newtask, if BPF could take the system calls; or 0 */
    bool replaces_ftrace_events; /* every one of them */

    /* Each may be NULL. The first two point into `requests`. */
    const struct pk_request *clock; /* the event whose samples stand for tasks' CPU time */
    const struct pk_request *free_clock;
    struct pk_pid_filter *pid_filter; /* the free clock is then CPU-wide, and else a strobe */
    struct pk_bpf_hook *hook;         /* for the events that copy stacks */
};

enum {
    PK_STROBE_PERIOD_NS =
        30000 /* a new task goes unseen this long; under 25 us, ticks get skipped */
};

/* `plan` starts zeroed. Says on standard error where it has to settle for less. */
struct pk_error *pk_plan_init(struct pk_plan *plan, const struct pk_event_options *options,
                              const struct pk_plan_setting *setting);
void pk_plan_deinit(struct pk_plan *plan);

const struct pk_request *pk_plan_tracking(const struct pk_plan *plan);

bool pk_plan_traces(const struct pk_plan *plan);
bool pk_plan_has_stack_events(const struct pk_plan *plan);

/* Of the plan's clock. */
uint64_t pk_plan_clock_period_ns(const struct pk_plan *plan);

/* About how much a busy CPU writes to its ring for samples. */
uint64_t pk_plan_bytes_per_second(const struct pk_plan *plan);

/* How long such a ring takes to fill, if only clocks write to it; else 0. */
uint64_t pk_plan_least_fill_ns(const struct pk_plan *plan, size_t ring_bytes);

/*
 * Shortens the stack copies if rings of this size would hold too few of them. Returns their new
 * size if that is short enough to tell the user of, or else 0.
 */
uint32_t pk_plan_fit_stacks(struct pk_plan *plan, size_t ring_bytes);

/* Where samples have their stack copies. It is the same for each event that takes them. */
struct pk_stack_copies {
    uint32_t size;       /* asked for; 0 when there are none */
    uint32_t after_size; /* of the fields that follow a copy and its used length */
};

struct pk_stack_copies pk_plan_stack_copies(const struct pk_plan *plan);
