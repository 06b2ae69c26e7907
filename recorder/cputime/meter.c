#include "recorder/cputime/meter.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "recorder/cputime/machine_time.h"
#include "recorder/system/system_files.h"
#include "recorder/system/threads.h"

enum {
    SURVEY_INTERVAL_NS = 50000000, /* within the time that the decoder waits for late records */
    INTERVAL_PER_SURVEY = 500,     /* surveys of many threads take 1/500 of a CPU */
    REST_NS = 450000000,           /* by which the survey of tasks that only compute is put off */
    CALM_SURVEYS = 4, /* before a rest, so that the latest changes have been acted on */
    NOTABLE_PARTS = 20,
};

/* Of the tasks, since the last survey. */
enum activity {
    STIRRED, /* there has been some record other than a sample */
    CALM,
    RESTING, /* and before it too, so the next survey is put off */
};

struct pk_meter {
    struct pk_counters *counters;
    pid_t command_pid;
    bool is_open;

    /* For tasks. */
    struct pk_census *census;
    struct pk_free_clock *free_clock; /* or NULL */
    uint64_t due_ns;                  /* of the next survey, but for a rest */
    _Atomic enum activity activity;
    size_t calm_surveys;
    int stirred_fd; /* ends a rest; -1 if it takes none */
    pk_census_task_vec escaped, unfollowed;
    uint64_t estimated_ns; /* the drain's: what the free clock's samples stand for */

    /* For CPUs and cgroups, which have no census. */
    bool has_machine_time;
    uint64_t opened_at_ns, machine_ns;
};

static void add_threads(struct pk_meter *meter)
{
    const struct pk_target *target = meter->counters->target;
    if (target->kind == PK_TARGET_COMMAND)
        pk_census_add(meter->census, meter->command_pid, meter->command_pid);
    pk_vec_each(pid, &target->processes) {
        PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
        pk_system_ids(&tids, "/proc/%u/task", *pid);
        pk_vec_each(tid, &tids)
            if (pk_target_lists_thread(target, *tid))
                pk_census_add(meter->census, (int32_t)*pid, (int32_t)*tid);
    }
}

/* Tasks' clocks do not say on which CPU their time went. */
static bool covers_all_cpus(const struct pk_target *target)
{
    return !target->options->cpus.count;
}

struct pk_meter *pk_meter_create(struct pk_counters *counters, struct pk_queue *queue,
                                 pid_t command_pid)
{
    const struct pk_plan *plan = counters->plan;
    const struct pk_target *target = counters->target;
    struct pk_meter *meter = PK_NEW(struct pk_meter);
    *meter = (struct pk_meter){counters, command_pid, .due_ns = UINT64_MAX, .stirred_fd = -1};
    if (target->kind == PK_TARGET_CPUS) {
        meter->has_machine_time = true;
        return meter;
    }
    /* Time at a level that the user has left out is not missing. */
    bool owes_all = plan->clock && !plan->clock->levels_chosen && covers_all_cpus(target);
    /* A clock that sees the kernel too leaves no time of a steady task unsampled. */
    if (target->kind == PK_TARGET_COMMAND && owes_all && !plan->clock->attr.exclude_kernel)
        meter->stirred_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    meter->census = pk_census_create(&(struct pk_census_setup){
        .period_ns = owes_all ? pk_plan_clock_period_ns(plan) : 0,
        .rest_ns = meter->stirred_fd >= 0 ? REST_NS : 0,
        .follows_births = plan->follows_births,
        .attached = pk_target_is_attached(target),
        .filter = plan->pid_filter,
        .counters = counters,
        .queue = queue,
    });
    add_threads(meter);
    meter->free_clock = plan->free_clock ? pk_free_clock_create(counters) : NULL;
    meter->due_ns = pk_monotonic_ns() + SURVEY_INTERVAL_NS;
    return meter;
}

void pk_meter_destroy(struct pk_meter *meter)
{
    if (!meter)
        return;
    pk_free_clock_destroy(meter->free_clock);
    pk_census_destroy(meter->census);
    pk_close_at(&meter->stirred_fd);
    pk_vec_free(&meter->escaped);
    pk_vec_free(&meter->unfollowed);
    free(meter);
}

/* ---- For the drain ---- */

static bool has_strobes(const struct pk_meter *meter)
{
    return meter->free_clock && !meter->counters->plan->pid_filter;
}

bool pk_meter_adds_samples(const struct pk_meter *meter)
{
    return meter->free_clock && pk_free_clock_is_active(meter->free_clock);
}

bool pk_meter_strobes_into(const struct pk_meter *meter, const struct pk_ring *ring)
{
    const struct pk_plan *plan = meter->counters->plan;
    pk_vec_each(request, &plan->requests)
        if (request != plan->clock && request != plan->free_clock && !request->tracking)
            return false;
    return has_strobes(meter) &&
           pk_counters_request(meter->counters, ring->event_id) == plan->clock;
}

/*
 * Most of a strobe's samples are spare, so losing them is no loss. What another event loses in the
 * same ring is in that event's own count, which is read at the end. The kernel tells of a loss with
 * the ring's next record, however much later that is, so the sample before it gives its time too.
 */
static bool is_of_strobe(struct pk_meter *meter, const struct pk_ring *ring,
                         const struct perf_event_header *record)
{
    const struct pk_plan *plan = meter->counters->plan;
    const struct pk_record_trailer *trailer = pk_record_trailer(record);
    if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
        return pk_counters_request(meter->counters, trailer->id) == plan->free_clock;
    return record->type == PERF_RECORD_LOST && plan->clock->attr.read_format & PERF_FORMAT_LOST &&
           !pk_counters_request(meter->counters, trailer->id)->tracking &&
           (pk_free_clock_is_running(meter->free_clock, ring->last_sample_ns) ||
            pk_free_clock_is_running(meter->free_clock, trailer->time_ns));
}

bool pk_meter_take_sideband(struct pk_meter *meter, const struct pk_ring *ring,
                            const struct perf_event_header *record)
{
    if (meter->census)
        pk_census_note(meter->census, record);
    if (meter->activity != STIRRED && atomic_exchange(&meter->activity, STIRRED) == RESTING)
        eventfd_write(meter->stirred_fd, 1);
    return !has_strobes(meter) || !is_of_strobe(meter, ring, record);
}

void pk_meter_advance(struct pk_meter *meter, uint64_t until_ns)
{
    uint32_t tasks = meter->census ? pk_census_advance(meter->census, until_ns) : 0;
    if (tasks && meter->free_clock)
        pk_free_clock_call_for(meter->free_clock, tasks);
}

static bool is_outsider(struct pk_meter *meter, int32_t pid)
{
    struct pk_pid_filter *filter = meter->counters->plan->pid_filter;
    if (!filter || pk_census_has_process(meter->census, pid))
        return false;
    if (pid > 0)
        pk_pid_filter_exclude_up_to(filter, pid);
    return true;
}

/* A strobe serves only the threads that need it, as it is less exact than a clock that runs on. */
static uint64_t weigh_inherited(struct pk_meter *meter, const struct pk_sample_head *head,
                                uint64_t period_ns)
{
    if (!meter->free_clock)
        return period_ns;
    bool stays = pk_census_tick(meter->census, head->pid, head->tid) && has_strobes(meter);
    return stays || !pk_free_clock_is_running(meter->free_clock, head->time_ns) ? period_ns : 0;
}

static uint64_t weigh_free(struct pk_meter *meter, const struct pk_sample_head *head)
{
    if (is_outsider(meter, head->pid))
        return 0;
    uint32_t cpu = pk_sample_head_cpu(head, meter->counters->plan->free_clock->attr.sample_type);
    uint64_t weight_ns = pk_free_clock_weigh(meter->free_clock, head->time_ns, cpu);
    if (!weight_ns)
        return 0;
    bool is_steady = pk_census_is_steady(meter->census, head->pid, head->tid);
    pk_free_clock_spend(meter->free_clock, is_steady);
    if ((is_steady && has_strobes(meter)) || !pk_census_admit_estimate(meter->census, weight_ns))
        return 0;
    meter->estimated_ns += weight_ns;
    return weight_ns;
}

bool pk_meter_take_sample(struct pk_meter *meter, struct pk_sample_head *head, bool is_replaced)
{
    const struct pk_plan *plan = meter->counters->plan;
    const struct pk_request *request = pk_counters_request(meter->counters, head->id);
    if (!request || (request != plan->clock && request != plan->free_clock) || !meter->census)
        return true;
    uint64_t *stated_ns = pk_sample_head_period(head, request->attr.sample_type);
    uint64_t weight_ns = stated_ns ? *stated_ns : pk_plan_clock_period_ns(plan);
    weight_ns =
        request == plan->clock ? weigh_inherited(meter, head, weight_ns) : weigh_free(meter, head);
    if (!weight_ns || is_replaced)
        return false;
    if (stated_ns)
        *stated_ns = weight_ns;
    else
        weight_ns = pk_plan_clock_period_ns(plan);
    /* Ending a large process takes longer than a spell. */
    if (pk_census_sampled(meter->census, head->pid, head->tid, weight_ns) &&
        request == plan->free_clock)
        pk_free_clock_prolong(meter->free_clock);
    return true;
}

void pk_meter_count_sample(struct pk_meter *meter, int32_t pid, int32_t tid, uint64_t period_ns)
{
    pk_census_sampled(meter->census, pid, tid, period_ns);
}

/* ---- For the thread that runs the recording ---- */

static void survey(struct pk_meter *meter)
{
    bool was_calm = atomic_exchange(&meter->activity, CALM) != STIRRED;
    uint64_t before_ns = pk_thread_cpu_ns();
    bool is_owed = pk_census_survey(meter->census, &meter->escaped);
    uint64_t interval_ns = (pk_thread_cpu_ns() - before_ns) * INTERVAL_PER_SURVEY;
    meter->calm_surveys = was_calm && !is_owed ? meter->calm_surveys + 1 : 0;
    if (meter->calm_surveys >= CALM_SURVEYS && meter->stirred_fd >= 0)
        atomic_compare_exchange_strong(&meter->activity, &(enum activity){CALM}, RESTING);
    meter->due_ns = pk_monotonic_ns() + PK_MAX(interval_ns, (uint64_t)SURVEY_INTERVAL_NS);
}

static void read_machine(struct pk_meter *meter)
{
    uint64_t now_ns = 0;
    meter->has_machine_time &= pk_machine_time(meter->counters->target, &now_ns);
    if (meter->is_open && now_ns > meter->opened_at_ns)
        meter->machine_ns += now_ns - meter->opened_at_ns;
    meter->opened_at_ns = now_ns;
}

void pk_meter_set_window(struct pk_meter *meter, bool open)
{
    if (meter->census) {
        survey(meter);
        pk_census_set_window(meter->census, open);
    } else {
        read_machine(meter);
    }
    if (meter->free_clock)
        pk_free_clock_set_window(meter->free_clock, open);
    meter->is_open = open;
}

uint64_t pk_meter_due_ns(const struct pk_meter *meter)
{
    return meter->due_ns + (meter->activity == RESTING ? REST_NS : 0);
}

int pk_meter_fd(const struct pk_meter *meter)
{
    return meter->stirred_fd;
}

void pk_meter_tick(struct pk_meter *meter)
{
    if (meter->stirred_fd >= 0)
        eventfd_read(meter->stirred_fd, &(eventfd_t){0});
    if (pk_monotonic_ns() >= pk_meter_due_ns(meter))
        survey(meter);
    pk_vec_each(task, &meter->escaped) {
        struct pk_error *refusal = pk_counters_reattach(meter->counters, (uint32_t)task->pid);
        if (refusal)
            pk_vec_push(&meter->unfollowed, *task);
        pk_error_free(refusal);
    }
    meter->escaped.count = 0;
}

void pk_meter_list_threads(struct pk_meter *meter, pk_u32_vec *tids)
{
    if (meter->census)
        pk_census_list_threads(meter->census, tids);
}

void pk_meter_stop(struct pk_meter *meter)
{
    if (meter->free_clock)
        pk_free_clock_stop(meter->free_clock);
}

struct pk_meter_result pk_meter_finish(struct pk_meter *meter, uint64_t command_ns,
                                       uint64_t time_ns)
{
    if (!meter->census) {
        read_machine(meter);
        return (struct pk_meter_result){meter->has_machine_time, .cpu_ns = meter->machine_ns};
    }
    if (command_ns)
        pk_census_reaped(meter->census, meter->command_pid, command_ns);
    survey(meter);
    struct pk_meter_result result = {.has_cpu_time = covers_all_cpus(meter->counters->target)};
    pk_vec_append(&result.unfollowed, meter->unfollowed.items, meter->unfollowed.count);
    result.cpu_ns = pk_census_finish(meter->census, time_ns, &result.living);
    if (meter->estimated_ns > result.cpu_ns / NOTABLE_PARTS)
        result.strobes = pk_free_clock_stop(meter->free_clock);
    return result;
}
