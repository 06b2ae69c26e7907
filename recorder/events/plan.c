#include "recorder/events/plan.h"

#include <elf.h>
#include <inttypes.h>
#include <time.h>

#include "format/command/notes.h"
#include "readers/unwind/unwind.h"
#include "recorder/events/hardware.h"
#include "recorder/events/kernel.h"
#include "recorder/events/syntax.h"
#include "recorder/events/terms.h"
#include "recorder/events/traced.h"
#include "recorder/system/system_files.h"
#include "recorder/system/tracepoints.h"

enum {
    DEFAULT_FREQUENCY_HZ = 999, /* out of step with timers that tick each millisecond */
    SHORTEST_CLOCK_PERIOD_NS = 10000,
    /*
     * A copy ends with the stack, so asking for much costs only room in the ring. This leaves 4 KiB
     * of a record's 64 for the rest.
     */
    LONG_STACK_COPY = 60 << 10,
    SHORT_STACK_COPY = 32 << 10,
    SHORTEST_STACK_COPY = 8 << 10,
    /* How long a busy CPU must take to fill its ring, for long copies and for the others. */
    LEAST_RING_SPAN_MS = 25,
    LEAST_SHORT_RING_SPAN_MS = 15,
    LEAST_RATE_FOR_STROBES_HZ = 10000, /* below it the kernel would throttle each one */
    /* Guesses, for the size of rings. */
    PLAIN_SAMPLE_BYTES = 256,
    BRANCH_STACK_BYTES = 1024,
    UNTIMED_SAMPLES_HZ = 500000,
    UNTIMED_COPIES_HZ = 4000,
    TRACED_BYTES_PER_SECOND = 400 << 20, /* however many events there are, a CPU makes no more */
};

static bool is_clock(const struct pk_request *request)
{
    return pk_request_is_software(request, PERF_COUNT_SW_CPU_CLOCK) ||
           pk_request_is_software(request, PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_dummy(const struct pk_request *request)
{
    return pk_request_is_software(request, PERF_COUNT_SW_DUMMY);
}

static bool is_tracepoint(const struct pk_request *request)
{
    return request->attr.type == PERF_TYPE_TRACEPOINT;
}

/* ---- Which events ---- */

static struct pk_error *add_default_event(struct pk_plan *plan,
                                          const struct pk_event_options *options)
{
    bool branches = options->branch_filter || options->stacks.method == PK_STACKS_LBR;
    if (options->branch_filter && pk_cpu_has_brs()) {
        PK_TRY(pk_requests_parse(&plan->requests, plan->catalog, PK_BRS_EVENT));
        if (!options->frequency_hz)
            plan->requests.items->attr.sample_period = options->period ?: PK_BRS_PERIOD;
        return NULL;
    }
    PK_TRY(pk_requests_parse(&plan->requests, plan->catalog, branches ? "cycles" : "cpu-clock"));
    pk_vec_each(request, &plan->requests)
        PK_TRY(pk_request_apply_modifiers(request, branches ? "P" : ""));
    return NULL;
}

static struct pk_error *add_choice(struct pk_plan *plan, const struct pk_event_choice *choice)
{
    size_t first = plan->requests.count;
    if (strcmp(choice->text, PK_NO_EVENTS) != 0)
        PK_TRY(pk_requests_parse(&plan->requests, plan->catalog, choice->text));
    for (size_t i = first; i < plan->requests.count && choice->filter; i++) {
        if (!is_tracepoint(&plan->requests.items[i]))
            return pk_fail_usage("--filter needs tracepoints, and %s is not one",
                                 plan->requests.items[i].name);
        plan->requests.items[i].filter = choice->filter;
    }
    return NULL;
}

/* Reports add up the events of one name, so a repeat would double every figure. Probes that share a
 * name fire at different places. */
static struct pk_error *refuse_repeats(const pk_request_vec *requests)
{
    pk_vec_each(request, requests)
        for (const struct pk_request *other = requests->items; other < request; other++)
            if (strcmp(other->name, request->name) == 0 && pk_requests_share_cpus(other, request) &&
                !other->rewriter.rewrite)
                return pk_fail_usage("the event %s is given twice; drop one, or rename it as in "
                                     "EVENT/name=second/",
                                     request->name);
    return NULL;
}

static struct pk_error *add_events(struct pk_plan *plan, const struct pk_event_options *options,
                                   const struct pk_plan_setting *setting)
{
    if (!options->choices.count)
        PK_TRY(add_default_event(plan, options));
    pk_vec_each(choice, &options->choices)
        PK_TRY(add_choice(plan, choice));
    PK_TRY(pk_requests_add_auxiliaries(&plan->requests));
    PK_TRY(pk_plan_add_traced(plan, options, setting));
    if (setting->probes)
        pk_vec_each(probe, setting->probes)
            pk_requests_add(&plan->requests, probe, pk_strdup(probe->name));
    pk_plan_add_stack_events(plan, options);
    pk_vec_each(request, &plan->requests)
        if (is_tracepoint(request)) {
            pk_tracepoints_describe_kernel(plan->catalog);
            break;
        }
    return refuse_repeats(&plan->requests);
}

/* An exact name wins over one that only lacks the terms and modifiers. */
static struct pk_request *find_request(const pk_request_vec *requests, const char *name)
{
    struct pk_request *found = NULL;
    size_t length = strlen(name);
    pk_vec_each(request, requests) {
        if (strncmp(request->name, name, length) != 0)
            continue;
        if (!request->name[length])
            return request;
        if (!found && strchr(":/", request->name[length]))
            found = request;
    }
    return found;
}

static struct pk_error *choose_tracking(pk_request_vec *requests, const char *name)
{
    struct pk_request *chosen = find_request(requests, name);
    if (!chosen && strcmp(name, "dummy") == 0)
        chosen = pk_requests_add_plain(requests, name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    if (!chosen)
        return pk_fail_usage("--tracking-event %s is not one of the events; add `-e %s`", name,
                             name);
    chosen->tracking = true;
    /* A group is on or off as a whole. */
    while (chosen->member)
        chosen--;
    do
        chosen++->duty = PK_DUTY_TRACKING;
    while (chosen < requests->items + requests->count && chosen->member);
    return NULL;
}

/* ---- What each sample holds ---- */

static struct pk_error *set_rate(struct pk_request *request, const struct pk_event_options *options)
{
    struct perf_event_attr *attr = &request->attr;
    bool each_time = is_tracepoint(request) || attr->type == PERF_TYPE_BREAKPOINT;
    if (!attr->sample_period) {
        attr->freq = !options->period && (options->frequency_hz || !each_time);
        uint64_t frequency_hz =
            options->frequency_hz ? options->frequency_hz : DEFAULT_FREQUENCY_HZ;
        attr->sample_period = attr->freq ? frequency_hz : PK_MAX(options->period, 1U);
    }
    if (!attr->freq && is_clock(request) && attr->sample_period < SHORTEST_CLOCK_PERIOD_NS)
        return pk_fail_usage("the period of %s is in nanoseconds, and the kernel's shortest is %d",
                             request->name, SHORTEST_CLOCK_PERIOD_NS);
    /* Asked for the period, a software event ignores a fixed one and samples every time. */
    if (attr->freq || (is_tracepoint(request) && attr->sample_period == 1))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    return NULL;
}

static void limit_frequency(struct perf_event_attr *attr)
{
    uint64_t limit_hz = (uint64_t)pk_kernel_setting("perf_event_max_sample_rate", INT64_MAX);
    if (attr->sample_freq > limit_hz && attr->sample_freq != PK_HIGHEST_FREQUENCY)
        pk_note("sampling at %" PRIu64 " Hz, the most that "
                "kernel.perf_event_max_sample_rate allows",
                limit_hz);
    attr->sample_freq = PK_MIN(attr->sample_freq, limit_hz);
}

static void set_stacks(struct pk_request *request, const struct pk_stack_choice *choice)
{
    struct perf_event_attr *attr = &request->attr;
    if (request->stacks == PK_STACKS_UNCHOSEN)
        request->stacks = choice->method;
    /* An event that samples every occurrence can come too fast for copies, and lose its count. */
    bool each_time = !attr->freq && attr->sample_period == 1 && request->duty != PK_DUTY_BLOCKING;
    if (request->stacks == PK_STACKS_UNCHOSEN)
        request->stacks = each_time ? PK_STACKS_NONE : PK_STACKS_DWARF;
    if (request->duty == PK_DUTY_BLOCKING && request->stacks == PK_STACKS_LBR)
        request->stacks = PK_STACKS_DWARF;
    if (request->stacks == PK_STACKS_NONE && !request->kernel_stack)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_user = request->kernel_stack;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    if (request->stacks == PK_STACKS_LBR) {
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
                                   PERF_SAMPLE_BRANCH_HW_INDEX;
    } else if (request->stacks == PK_STACKS_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = pk_unwind_register_mask(PK_HOST_MACHINE);
        attr->sample_stack_user = choice->copy_bytes ? choice->copy_bytes : LONG_STACK_COPY;
        /* A precise sample has the registers of an earlier instant than its copy of the stack. */
        if (request->most_precise)
            attr->precise_ip = 0;
    } else if (PK_HOST_MACHINE == EM_AARCH64 && request->stacks == PK_STACKS_FRAME_POINTERS) {
        /* A leaf without a frame has its caller only there. */
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = UINT64_C(1) << pk_architecture_of(EM_AARCH64)->link;
    }
}

/* Kernel time is left out where it is forbidden, unless it is the very thing asked for. */
static void set_levels(struct pk_request *request, bool kernel_allowed)
{
    if (is_dummy(request) ||
        (!kernel_allowed && !request->levels_chosen && !is_tracepoint(request)))
        request->attr.exclude_kernel = request->attr.exclude_hv = 1;
}

static struct pk_error *set_contents(struct pk_request *request,
                                     const struct pk_event_options *options)
{
    struct perf_event_attr *attr = &request->attr;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr->sample_type |= request->keeps_task ? PERF_SAMPLE_READ : 0;
    if (is_dummy(request)) {
        attr->sample_period = 1;
        return NULL;
    }
    if (request->only_counts)
        return NULL;
    if (request->trace)
        attr->sample_period = 1;
    PK_TRY(set_rate(request, options));
    if (attr->freq)
        limit_frequency(attr);
    if (request->duty != PK_DUTY_BLOCKING && !request->trace)
        attr->branch_sample_type = options->branch_filter;
    set_stacks(request, &options->stacks);
    attr->sample_type |= (attr->branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0) |
                         (is_tracepoint(request) ? PERF_SAMPLE_RAW : 0) |
                         (options->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
                         (options->weight ? PERF_SAMPLE_WEIGHT : 0);
    return NULL;
}

/* With :S the leader's samples carry the counts of the whole group, whose members take none. */
static void set_group_reads(pk_request_vec *requests)
{
    const struct pk_request *leader = requests->items;
    pk_vec_each(request, requests) {
        if (!request->member)
            leader = request;
        if (!leader->reads_group)
            continue;
        request->attr.read_format |= PERF_FORMAT_ID | PERF_FORMAT_GROUP;
        request->attr.sample_type |= PERF_SAMPLE_READ;
        if (request->member)
            request->attr.sample_period = request->attr.freq = 0;
    }
}

/* ---- When and for whom they are on ---- */

static void set_tracking(struct perf_event_attr *attr, bool kernel_allowed)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->ksymbol = kernel_allowed;
    struct perf_event_attr probe = pk_dummy_attr();
    probe.build_id = 1; /* since Linux 5.12 */
    attr->build_id = pk_kernel_takes(&probe);
}

static void set_reach(struct pk_request *request, const struct pk_event_options *options,
                      const struct pk_plan_setting *setting)
{
    struct perf_event_attr *attr = &request->attr;
    attr->size = sizeof *attr;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->disabled = !request->member;
    attr->enable_on_exec = setting->on_exec && !request->member &&
                           (request->duty != PK_DUTY_SAMPLING || !setting->delayed);
    /* No exec turns on an event of a CPU, and the exec is itself the first system call. */
    if (attr->enable_on_exec &&
        (request->cpu_wide ||
         (request->trace && request->trace != PK_TRACE_STACK_ONLY &&
          strncmp(request->name, "raw_syscalls:", strlen("raw_syscalls:")) == 0)))
        attr->disabled = attr->enable_on_exec = 0;
    /* Only a thread's own events hear of its mmap, so tracking follows every thread. */
    bool follows =
        request->duty == PK_DUTY_TRACKING && (is_dummy(request) || setting->listed_threads);
    attr->inherit = !setting->cpu_wide && !request->cpu_wide &&
                    (follows || !(setting->listed_threads || options->no_inherit));
}

/* Switch records go with an event of their own, as the tracking event's ring wakes at each. */
static void add_blocking(struct pk_plan *plan)
{
    /* The scheduler's own event has the stacks, if it is there. */
    uint64_t config = plan->traces_scheduler ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CONTEXT_SWITCHES;
    struct pk_request *request =
        pk_requests_add_plain(&plan->requests, "off-cpu", PERF_TYPE_SOFTWARE, config);
    request->duty = PK_DUTY_BLOCKING;
    request->attr.sample_period = request->attr.context_switch = 1;
}

/* ---- The clock for brief tasks ---- */

static struct pk_request *find_clock(const pk_request_vec *requests)
{
    pk_vec_each(request, requests)
        if (is_clock(request) && request->attr.sample_period && !request->reads_group)
            return request;
    return NULL;
}

uint64_t pk_plan_clock_period_ns(const struct pk_plan *plan)
{
    const struct perf_event_attr *attr = &plan->clock->attr;
    return attr->freq ? 1000000000 / attr->sample_freq : attr->sample_period;
}

static bool may_strobe(const struct pk_plan *plan)
{
    return pk_plan_clock_period_ns(plan) > 2 * (uint64_t)PK_STROBE_PERIOD_NS &&
           pk_kernel_setting("perf_event_max_sample_rate", 0) >= LEAST_RATE_FOR_STROBES_HZ;
}

static void add_free_clock(struct pk_plan *plan)
{
    plan->pid_filter = pk_may_watch_cpus() ? pk_pid_filter_create() : NULL;
    if (!plan->pid_filter && !may_strobe(plan))
        return;
    struct pk_request model = {.attr = plan->clock->attr, .duty = PK_DUTY_FREE_CLOCK};
    struct perf_event_attr *attr = &model.attr;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->sample_period = plan->pid_filter ? pk_plan_clock_period_ns(plan) : PK_STROBE_PERIOD_NS;
    attr->disabled = 1;
    attr->freq = attr->enable_on_exec = attr->pinned = attr->exclusive = 0;
    attr->mmap = attr->mmap2 = attr->comm = attr->task = attr->ksymbol = attr->build_id = 0;
    attr->inherit = !plan->pid_filter;
    attr->exclude_idle = !attr->inherit;
    attr->read_format = 0;
    plan->free_clock = pk_requests_add(&plan->requests, &model, pk_strdup(plan->clock->name));
    plan->clock = find_clock(&plan->requests);
}

struct pk_error *pk_plan_init(struct pk_plan *plan, const struct pk_event_options *options,
                              const struct pk_plan_setting *setting)
{
    plan->catalog = pk_trace_catalog_create();
    plan->stack_size_chosen = options->stacks.copy_bytes;
    PK_TRY(add_events(plan, options, setting));
    PK_TRY(choose_tracking(&plan->requests,
                           options->tracking_event ? options->tracking_event : "dummy"));
    if (pk_wants_waits(options))
        add_blocking(plan);

    plan->kernel_allowed = pk_may_sample_kernel();
    struct perf_event_attr counts_losses = pk_dummy_attr();
    counts_losses.read_format = PERF_FORMAT_LOST; /* since Linux 6.0 */
    uint64_t read_format = pk_kernel_takes(&counts_losses) ? PERF_FORMAT_LOST : 0;
    pk_vec_each(request, &plan->requests) {
        request->attr.read_format = read_format;
        set_levels(request, plan->kernel_allowed);
        PK_TRY(set_contents(request, options));
        set_reach(request, options, setting);
        if (request->tracking)
            set_tracking(&request->attr, plan->kernel_allowed);
    }
    set_group_reads(&plan->requests);
    plan->follows_births = !setting->cpu_wide && !setting->listed_threads && !options->no_inherit;
    plan->clock = find_clock(&plan->requests);
    if (plan->clock && plan->follows_births)
        add_free_clock(plan);
    plan->reads_runtimes = !options->no_runtimes && pk_plan_stack_copies(plan).size;
    plan->hook = plan->reads_runtimes && plan->kernel_allowed ? pk_bpf_hook_create() : NULL;
    return NULL;
}

void pk_plan_deinit(struct pk_plan *plan)
{
    pk_requests_deinit(&plan->requests);
    pk_trace_catalog_destroy(plan->catalog);
    pk_pid_filter_destroy(plan->pid_filter);
    pk_bpf_hook_destroy(plan->hook);
}

const struct pk_request *pk_plan_tracking(const struct pk_plan *plan)
{
    const struct pk_request *request = plan->requests.items;
    while (!request->tracking)
        request++;
    return request;
}

bool pk_plan_traces(const struct pk_plan *plan)
{
    pk_vec_each(request, &plan->requests)
        if (request->trace)
            return true;
    return false;
}

bool pk_plan_has_stack_events(const struct pk_plan *plan)
{
    pk_vec_each(request, &plan->requests)
        if (request->trace == PK_TRACE_STACK_ONLY)
            return true;
    return false;
}

/* ---- Room in the rings ---- */

static uint64_t samples_per_second(const struct pk_request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    if (is_dummy(request) || !attr->sample_period || request->trace ||
        request->duty == PK_DUTY_FREE_CLOCK)
        return 0;
    if (attr->freq)
        return attr->sample_freq;
    if (is_clock(request))
        return 1000000000 / attr->sample_period;
    return attr->sample_stack_user ? UNTIMED_COPIES_HZ : UNTIMED_SAMPLES_HZ;
}

uint64_t pk_plan_bytes_per_second(const struct pk_plan *plan)
{
    uint64_t total = pk_plan_traces(plan) ? TRACED_BYTES_PER_SECOND : 0;
    pk_vec_each(request, &plan->requests)
        total += samples_per_second(request) *
                 (PLAIN_SAMPLE_BYTES + request->attr.sample_stack_user +
                  (request->attr.branch_sample_type ? BRANCH_STACK_BYTES : 0));
    return total;
}

uint64_t pk_plan_least_fill_ns(const struct pk_plan *plan, size_t ring_bytes)
{
    uint64_t rate = pk_plan_bytes_per_second(plan);
    uint64_t depth = (uint64_t)pk_kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    pk_vec_each(request, &plan->requests) {
        if (!is_clock(request) && !is_dummy(request))
            return 0;
        if (request->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
            rate += samples_per_second(request) * depth * sizeof(uint64_t);
    }
    return rate ? ring_bytes * UINT64_C(1000000000) / rate : 0;
}

/* A guessed rate is no reason to cut stacks short. */
static uint64_t timed_copies_per_second(const struct pk_plan *plan)
{
    uint64_t total = 0;
    pk_vec_each(request, &plan->requests)
        if (request->attr.sample_stack_user && (request->attr.freq || is_clock(request)))
            total += samples_per_second(request);
    return total;
}

uint32_t pk_plan_fit_stacks(struct pk_plan *plan, size_t ring_bytes)
{
    uint32_t before = pk_plan_stack_copies(plan).size;
    if (plan->stack_size_chosen ||
        ring_bytes >= pk_plan_bytes_per_second(plan) * LEAST_RING_SPAN_MS / 1000)
        return 0;
    uint64_t copies = timed_copies_per_second(plan) * LEAST_SHORT_RING_SPAN_MS / 1000;
    uint32_t size = PK_MIN(before, (uint32_t)SHORT_STACK_COPY);
    while (size > SHORTEST_STACK_COPY && copies * (size + PLAIN_SAMPLE_BYTES) > ring_bytes)
        size /= 2;
    pk_vec_each(request, &plan->requests)
        if (request->attr.sample_stack_user)
            request->attr.sample_stack_user = size;
    return size < before && size < SHORT_STACK_COPY ? size : 0;
}

struct pk_stack_copies pk_plan_stack_copies(const struct pk_plan *plan)
{
    pk_vec_each(request, &plan->requests) {
        uint64_t later = request->attr.sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
        if (request->attr.sample_stack_user)
            return (struct pk_stack_copies){
                .size = request->attr.sample_stack_user,
                .after_size = (uint32_t)(sizeof(uint64_t) * (size_t)__builtin_popcountll(later))};
    }
    return (struct pk_stack_copies){0};
}
