#include "recorder/events/traced.h"

#include <inttypes.h>

#include "format/command/library.h"
#include "format/command/notes.h"
#include "format/command/output.h"
#include "format/support/scanner.h"
#include "readers/ftrace/events/system_calls.h"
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
    bool unwritten, is_static;
};

static const struct wanted SCHEDULER[] = {
    {PK_TRACEPOINT_SWITCH, .use = PK_TRACE_STACKED},
    {"sched:sched_waking", .use = PK_TRACE_STACKED},
    {"sched:sched_wakeup_new", .use = PK_TRACE_STACKED},
    {"sched:sched_migrate_task", .use = PK_TRACE_EACH},
    {0},
};

static const struct wanted SYSCALLS[] = {
    {PK_TRACEPOINT_SYSCALL_ENTRY, .use = PK_TRACE_ENTRY},
    {PK_TRACEPOINT_SYSCALL_EXIT, .use = PK_TRACE_EACH},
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

struct adder {
    struct pk_plan *plan;
    struct pk_tracepoints tracepoints;
};

static void adder_deinit(struct adder *adder)
{
    pk_tracepoints_deinit(&adder->tracepoints);
}

/* Leaves the list of tracepoints as it was. */
static struct pk_error *load(struct adder *adder, const char *name, uint64_t *id)
{
    size_t count = adder->tracepoints.found.count;
    PK_TRY(pk_tracepoints_find(&adder->tracepoints, name));
    adder->tracepoints.found.count = count;
    return pk_tracepoint_load(&adder->tracepoints.found.items[count], adder->plan->catalog, id);
}

static struct pk_error *add(struct adder *adder, const struct wanted *wanted)
{
    if (pk_plan_find_traced(adder->plan, wanted->name))
        return NULL;
    uint64_t id;
    PK_TRY(load(adder, wanted->name, &id));
    struct pk_request *request =
        pk_requests_add_plain(&adder->plan->requests, wanted->name, PERF_TYPE_TRACEPOINT, id);
    request->trace = wanted->use;
    request->unwritten = wanted->unwritten;
    request->cpu_wide = pk_perf_happens_elsewhere(wanted->name);
    request->is_static = wanted->is_static;
    return NULL;
}

static struct pk_error *add_all(struct adder *adder, const struct wanted *list, bool unwritten)
{
    for (; list->name; list++)
        PK_TRY(add(adder, &(struct wanted){list->name, list->use, list->unwritten || unwritten,
                                           .is_static = true}));
    return NULL;
}

/* Opening a tracepoint would tell too, but closing it again is slow. */
static bool may_trace(struct adder *adder)
{
    struct perf_event_attr privileged = pk_dummy_attr();
    privileged.namespaces = 1; /* takes CAP_PERFMON */
    if (!pk_kernel_takes(&privileged) &&
        (pk_kernel_setting("perf_event_paranoid", 0) >= 0 || !pk_may_watch_cpus()))
        return false;
    uint64_t id;
    struct pk_error *error = load(adder, PK_TRACEPOINT_SWITCH, &id);
    bool allowed = !error;
    pk_error_free(error);
    return allowed;
}

static struct pk_error *add_scheduler(struct adder *adder, bool allowed)
{
    if (allowed && pk_in_host_pid_namespace()) {
        PK_TRY(add_all(adder, SCHEDULER, false));
        /* A wait that began before the window opened needs its stack too. */
        pk_plan_find_traced(adder->plan, PK_TRACEPOINT_SWITCH)->duty = PK_DUTY_BLOCKING;
        adder->plan->traces_scheduler = true;
        return NULL;
    }
    pk_note("--sched has only the target's own switches here: its waits, and its delays after a "
            "preemption. Wakers, delays after a wake-up and what ran instead are missing; for "
            "those, %s",
            allowed ? "run pkrec outside this PID namespace" : REMEDY);
    return NULL;
}

/* ---- System calls ---- */

static struct pk_error *write_call_filter(const char *list, struct pk_output *filter)
{
    PK_AUTO_FREE char *names = pk_strdup(list);
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, ",");
        uint64_t number;
        if (!pk_text_decimal(pk_text_of(name), &number))
            number = (uint64_t)pk_system_call_number(PK_NATIVE_CALL_ABI, name);
        if (number > INT32_MAX)
            return pk_fail_usage(
                "'%s' is not a system call on this machine; give strace's names or "
                "numbers, as in --syscalls=read,openat",
                name);
        pk_output_printf(filter, "id == %" PRIu64 "%s", number, rest ? " || " : "");
        /* It restores the registers that hold its own number. */
        if ((int64_t)number == pk_system_call_number(PK_NATIVE_CALL_ABI, "rt_sigreturn"))
            pk_output_text(filter, rest ? "id == -1 || " : " || id == -1");
    }
    return NULL;
}

static struct pk_error *add_syscalls(struct adder *adder, const char *filter)
{
    PK_TRY(add_all(adder, SYSCALLS, false));
    for (const struct wanted *wanted = SYSCALLS; wanted->name && *filter; wanted++) {
        struct pk_request *request = pk_plan_find_traced(adder->plan, wanted->name);
        request->filter = request->made_filter = pk_strdup(filter);
    }
    return NULL;
}

/* ---- --ftrace-event ---- */

static bool is_sampled(const struct pk_plan *plan, const char *name)
{
    pk_vec_each(request, &plan->requests)
        if (!request->trace && strcmp(request->name, name) == 0)
            return true;
    return false;
}

static struct pk_error *take_over(struct adder *adder, const char *name, const char *filter)
{
    struct pk_request *request = pk_plan_find_traced(adder->plan, name);
    if (request && !request->unwritten && !request->from_ftrace && (filter || request->filter))
        return pk_fail_usage("--sched, --syscalls or --io records %s already, so --ftrace-event "
                             "cannot filter it differently; drop one of them",
                             name);
    bool is_request = pk_perf_follows_request(name);
    if (is_request)
        PK_TRY(add_all(adder, BLOCK_REQUESTS, true));
    PK_TRY(add(adder, &(struct wanted){name, .use = is_request ? PK_TRACE_EACH : PK_TRACE_ENTRY}));
    request = pk_plan_find_traced(adder->plan, name);
    request->unwritten = false;
    request->from_ftrace = true;
    request->filter = filter;
    return NULL;
}

/* Two passes, since one completion brings in the other events of a request, whatever their order.
 */
static struct pk_error *add_ftrace_events(struct adder *adder,
                                          const struct pk_plan_setting *setting, bool stacks)
{
    struct pk_plan *plan = adder->plan;
    for (int pass = 0; pass < 2; pass++) {
        plan->replaces_ftrace_events = true;
        pk_vec_each(selection, &setting->ftrace_events) {
            const char *filter;
            PK_TRY(pk_tracepoints_select(&adder->tracepoints, *selection, &filter));
            for (size_t i = 0; i < adder->tracepoints.found.count; i++) {
                const struct pk_tracepoint *event = &adder->tracepoints.found.items[i];
                PK_AUTO_FREE char *name = pk_format("%s:%s", event->system, event->name);
                bool needed = stacks || (!setting->cpu_wide && pk_perf_follows_request(name));
                if (pk_plan_find_traced(plan, name) || (needed && !is_sampled(plan, name)))
                    PK_TRY(take_over(adder, name, filter));
                else
                    plan->replaces_ftrace_events = false;
            }
        }
    }
    return NULL;
}

/* ---- All of them ---- */

struct pk_error *pk_plan_add_traced(struct pk_plan *plan, const struct pk_event_options *options,
                                    const struct pk_plan_setting *setting)
{
    if (!options->sched && !options->syscalls && !options->io && !setting->ftrace_events.count)
        return NULL;
    PK_CLEANUP(pk_output_deinit) struct pk_output call_filter = PK_OUTPUT_IN_MEMORY;
    if (options->syscalls && *options->syscalls)
        PK_TRY(write_call_filter(options->syscalls, &call_filter));
    PK_CLEANUP(adder_deinit) struct adder adder = {.plan = plan};
    bool allowed = may_trace(&adder);
    if (!allowed && (options->syscalls || options->io))
        return pk_fail("%s needs the kernel's tracepoints, which this user may not record; " REMEDY
                       ". --sched shows waits without them",
                       options->syscalls ? "--syscalls" : "--io");
    if (options->sched)
        PK_TRY(add_scheduler(&adder, allowed));
    if (options->syscalls)
        PK_TRY(add_syscalls(&adder, pk_output_string(&call_filter)));
    /* The program has no filter, and a stack's copy must come just before its event's sample. */
    if (options->syscalls && !*options->syscalls && options->stacks.method <= PK_STACKS_NONE &&
        pk_in_host_pid_namespace())
        pk_error_ignore(load(&adder, "task:task_newtask", &plan->birth_tracepoint));
    if (options->io)
        PK_TRY(add_all(&adder, BLOCK_REQUESTS, false));
    if (!allowed || !pk_in_host_pid_namespace() || !setting->ftrace_events.count)
        return NULL;
    return add_ftrace_events(&adder, setting, options->stacks.method > PK_STACKS_NONE);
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
