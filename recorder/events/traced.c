#include "recorder/events/traced.h"

#include "format/command/notes.h"
#include "readers/perf/decode/traced.h"
#include "recorder/events/kernel.h"
#include "recorder/system/system_files.h"
#include "recorder/system/tracepoints.h"

#define REMEDY "run as root, or with CAP_PERFMON and the right to read /sys/kernel/tracing"

/* The stack of a thread that a hard interrupt finds running says nothing of the wake-up. */
#define NOT_IN_HARDIRQ "!(common_flags & 8)"

struct wanted {
    const char *name;
    enum pk_trace_use use;
    bool unwritten;
};

static const struct wanted SCHEDULER[] = {
    {PK_TRACEPOINT_SWITCH, .use = PK_TRACE_STACKED},
    {"sched:sched_waking", .use = PK_TRACE_STACKED},
    {"sched:sched_wakeup_new", .use = PK_TRACE_STACKED},
    {"sched:sched_migrate_task", .use = PK_TRACE_EACH},
    {0},
};

static const struct wanted SYSCALLS[] = {
    {"raw_syscalls:sys_enter", .use = PK_TRACE_ENTRY},
    {"raw_syscalls:sys_exit", .use = PK_TRACE_EACH},
    {0},
};

static const struct wanted BLOCK_REQUESTS[] = {
    {PK_TRACEPOINT_REQUEST_ISSUED, .use = PK_TRACE_EACH},
    {"block:block_rq_complete", .use = PK_TRACE_EACH},
    {"block:block_rq_requeue", PK_TRACE_EACH, .unwritten = true},
    {PK_TRACEPOINT_REQUEST_MADE, PK_TRACE_ENTRY, .unwritten = true},
    {0},
};

struct pk_request *pk_plan_find_traced(const struct pk_plan *plan, const char *name)
{
    pk_vec_each(request, &plan->requests)
        if (request->trace && strcmp(request->name, name) == 0)
            return request;
    return NULL;
}

static struct pk_error *add_all(struct pk_plan *plan, struct pk_tracepoints *tracepoints,
                                const struct wanted *wanted)
{
    for (; wanted->name; wanted++) {
        uint64_t id;
        tracepoints->found.count = 0;
        PK_TRY(pk_tracepoints_find(tracepoints, wanted->name));
        PK_TRY(pk_tracepoint_load(tracepoints->found.items, plan->catalog, &id));
        struct pk_request *request =
            pk_requests_add_plain(&plan->requests, wanted->name, PERF_TYPE_TRACEPOINT, id);
        request->trace = wanted->use;
        request->unwritten = wanted->unwritten;
        request->cpu_wide = pk_perf_happens_elsewhere(wanted->name);
    }
    return NULL;
}

static bool may_trace(struct pk_tracepoints *tracepoints, struct pk_trace_catalog *catalog)
{
    uint64_t id;
    struct pk_error *error = pk_tracepoints_find(tracepoints, PK_TRACEPOINT_SWITCH);
    if (!error)
        error = pk_tracepoint_load(tracepoints->found.items, catalog, &id);
    struct perf_event_attr attr = pk_dummy_attr();
    attr.type = PERF_TYPE_TRACEPOINT;
    attr.config = error ? 0 : id;
    attr.sample_type = PERF_SAMPLE_RAW;
    bool allowed = !error && pk_kernel_takes(&attr) && pk_may_watch_cpus();
    pk_error_free(error);
    return allowed;
}

static struct pk_error *add_scheduler(struct pk_plan *plan, struct pk_tracepoints *tracepoints,
                                      bool allowed)
{
    if (allowed && pk_in_host_pid_namespace()) {
        PK_TRY(add_all(plan, tracepoints, SCHEDULER));
        /* A wait that began before the window opened needs its stack too. */
        pk_plan_find_traced(plan, PK_TRACEPOINT_SWITCH)->duty = PK_DUTY_BLOCKING;
        plan->traces_scheduler = true;
        return NULL;
    }
    pk_note("--sched has only the target's own switches here: its waits, and its delays after a "
            "preemption. Wakers, delays after a wake-up and what ran instead are missing; for "
            "those, %s",
            allowed ? "run pkrec outside this PID namespace" : REMEDY);
    return NULL;
}

struct pk_error *pk_plan_add_traced(struct pk_plan *plan, const struct pk_event_options *options)
{
    if (!options->sched && !options->syscalls && !options->io)
        return NULL;
    PK_CLEANUP(pk_tracepoints_deinit) struct pk_tracepoints tracepoints = {0};
    bool allowed = may_trace(&tracepoints, plan->catalog);
    if (!allowed && (options->syscalls || options->io))
        return pk_fail("%s needs the kernel's tracepoints, which this user may not record; " REMEDY
                       ". --sched shows waits without them",
                       options->syscalls ? "--syscalls" : "--io");
    if (options->sched)
        PK_TRY(add_scheduler(plan, &tracepoints, allowed));
    if (options->syscalls)
        PK_TRY(add_all(plan, &tracepoints, SYSCALLS));
    return options->io ? add_all(plan, &tracepoints, BLOCK_REQUESTS) : NULL;
}

/*
 * Of the events on one tracepoint, the kernel serves a thread's before a CPU's, and the last opened
 * first. So a stack always comes just before its event, whose time leaves the copying out.
 */
void pk_plan_add_stack_events(struct pk_plan *plan, const struct pk_event_options *options)
{
    enum pk_stack_method chosen = options->stacks.method;
    for (size_t i = 0, count = plan->requests.count; i < count; i++) {
        struct pk_request *request = &plan->requests.items[i];
        if (!request->trace)
            continue;
        request->stacks = PK_STACKS_NONE;
        if (request->trace == PK_TRACE_EACH || chosen == PK_STACKS_NONE ||
            (request->trace == PK_TRACE_ENTRY && chosen == PK_STACKS_UNCHOSEN))
            continue;
        /* A waker may be an interrupt, or outside the target: only the event itself sees that. */
        request->kernel_stack = request->cpu_wide && strstr(request->name, "sched_wak");
        struct pk_request model = {
            .attr = {.type = PERF_TYPE_TRACEPOINT, .config = request->attr.config},
            .filter = request->kernel_stack ? NOT_IN_HARDIRQ : request->filter,
            .stacks = chosen == PK_STACKS_FRAME_POINTERS ? chosen : PK_STACKS_DWARF,
            .duty = request->duty,
            .trace = PK_TRACE_STACK_ONLY,
            .stacks_for = (uint32_t)i,
        };
        pk_requests_add(&plan->requests, &model, pk_format("%s/stacks/", request->name));
    }
}
