#include "recorder/python/by_stops.h"

#include <stdatomic.h>

#include "format/command/thread.h"
#include "readers/process/prefetched_memory.h"
#include "readers/runtimes/python/reader.h"
#include "recorder/python/stop_sample.h"
#include "recorder/stops/registers.h"
#include "recorder/stops/stops.h"
#include "recorder/system/system_files.h"

enum {
    /* A tick may give no stop. The next one makes up for this many; then the kernel's are kept. */
    MISSES_SHIFT = 4,
    MOST_MISSES = 1 << (MISSES_SHIFT - 1),
    SHORTEST_PERIOD_NS = 200000, /* a stop takes a third of this */
};

struct lane {
    struct pk_python_reader *reader;
    struct pk_prefetched_memory *memory;
    uint64_t record[PK_STOP_SAMPLE_BYTES / sizeof(uint64_t)];
};

struct pk_python_stops {
    struct pk_python_stops_setup setup;
    const char *obstacle; /* why there can be none, or NULL */
    struct pk_stops *stops;
    uint64_t period_ns, clock_id;
    struct lane **lanes; /* each made at its first stop */
    atomic_bool has_begun;
    _Atomic uint64_t lost;

    pthread_mutex_t lock;
    struct pk_map threads; /* by tid: the time of its last stop, above the clock's ticks since */
};

/* ---- On the lanes ---- */

static struct lane *lane_of(struct pk_python_stops *stops, const struct pk_stop *stop)
{
    struct lane **lane = &stops->lanes[stop->lane];
    if (!*lane) {
        *lane = PK_NEW(struct lane);
        (*lane)->reader = pk_python_reader_create(stops->setup.captures);
        (*lane)->memory = pk_prefetched_memory_create();
    }
    return *lane;
}

static bool queue_sample(struct pk_python_stops *stops, struct lane *lane,
                         const struct pk_stop *stop, uint64_t stack_top)
{
    const struct perf_event_attr *attr = &stops->setup.counters->plan->clock->attr;
    uint64_t most_ticks = attr->sample_type & PERF_SAMPLE_PERIOD ? MOST_MISSES + 1 : 1;
    struct pk_stop_sample sample = {
        attr, stops->clock_id, PK_MIN(stop->period_ns, most_ticks * stops->period_ns), stack_top};
    struct pk_bytes record = {(const char *)lane->record,
                              pk_stop_sample_write(&sample, stop, lane->record)};
    if (!pk_stop_lasts(stop))
        return false;
    pk_python_reader_keep(lane->reader);
    stops->lost += !pk_queue_add(stops->setup.queue, PK_PRIORITY_SAMPLE, &record, 1);
    pk_meter_count_sample(stops->setup.meter, stop->pid, stop->tid, sample.period_ns);
    return true;
}

static bool visit(void *context, const struct pk_stop *stop)
{
    struct pk_python_stops *stops = context;
    struct pk_python_process process;
    if (!stop->period_ns || !stops->setup.find(stops->setup.context, stop->pid, &process))
        return true;
    struct lane *lane = lane_of(stops, stop);
    struct pk_memory memory =
        pk_prefetched_memory_begin(lane->memory, stop->pid, stop->tid, PK_PYTHON_READ_BUDGET);
    struct pk_python_thread thread = {stop->tid, stop->time_ns, pk_registers_sp(&stop->registers),
                                      pk_registers_pc(&stop->registers)};
    const struct pk_python_stack *stack =
        pk_python_reader_capture(lane->reader, &process, &memory, thread);
    if (!queue_sample(stops, lane, stop, stack->stack_top))
        return false;
    PK_LOCKED(&stops->lock);
    pk_map_put(&stops->threads, (uint32_t)stop->tid, stop->time_ns << MISSES_SHIFT);
    return true;
}

static void refused(void *context, int32_t pid, const char *cause)
{
    const struct pk_python_stops *stops = context;
    pk_python_captures_refuse(stops->setup.captures, pid, cause);
}

/* ---- Setting up ---- */

static const char *find_obstacle(const struct pk_counters *counters)
{
    const struct pk_request *clock = counters->plan->clock;
    if (counters->target->kind == PK_TARGET_CPUS)
        return "on whole CPUs they need BPF; run as root, or record the process with --pid";
    if (!clock || !clock->attr.sample_stack_user || clock->attr.exclude_user)
        return "without BPF only cpu-clock and task-clock have them; run as root";
    if (pk_plan_clock_period_ns(counters->plan) < SHORTEST_PERIOD_NS)
        return "without BPF they can be read at up to 5000 Hz; lower -F, or run as root";
    return NULL;
}

static uint64_t id_of_clock(struct pk_counters *counters)
{
    PK_LOCKED(&counters->lock);
    pk_vec_each(counter, &counters->open)
        if (&counters->plan->requests.items[counter->request] == counters->plan->clock)
            return counter->id;
    return 0;
}

struct pk_python_stops *pk_python_stops_create(const struct pk_python_stops_setup *setup)
{
    struct pk_python_stops *stops = PK_NEW(struct pk_python_stops);
    const struct pk_plan *plan = setup->counters->plan;
    const pk_u32_vec *cpus = &setup->counters->target->online_cpus;
    stops->setup = *setup;
    stops->obstacle = find_obstacle(setup->counters);
    if (stops->obstacle)
        return stops;
    stops->period_ns = pk_plan_clock_period_ns(plan);
    stops->clock_id = id_of_clock(setup->counters);
    stops->lanes = pk_alloc(cpus->count, sizeof(struct lane *));
    stops->stops = pk_stops_create(&(struct pk_stops_client){.period_ns = stops->period_ns,
                                                             .cpus = cpus,
                                                             .inherit = plan->follows_births,
                                                             .end_at_exec = true,
                                                             .visit = visit,
                                                             .refused = refused,
                                                             .context = stops});
    pk_stops_turn(stops->stops, false);
    return stops;
}

void pk_python_stops_destroy(struct pk_python_stops *stops)
{
    if (!stops)
        return;
    pk_stops_destroy(stops->stops);
    for (size_t i = 0; stops->lanes && i < stops->setup.counters->target->online_cpus.count; i++) {
        if (!stops->lanes[i])
            continue;
        pk_python_reader_destroy(stops->lanes[i]->reader);
        pk_prefetched_memory_destroy(stops->lanes[i]->memory);
        free(stops->lanes[i]);
    }
    free(stops->lanes);
    pk_map_deinit(&stops->threads);
    free(stops);
}

void pk_python_stops_turn(struct pk_python_stops *stops, bool on)
{
    if (stops->stops)
        pk_stops_turn(stops->stops, on);
}

/* Where births are not followed, only the threads that were there at the start are sampled. */
static struct pk_error *add_first_threads(struct pk_python_stops *stops, int32_t pid)
{
    const struct pk_target *target = stops->setup.counters->target;
    if (target->kind == PK_TARGET_COMMAND)
        return pid == stops->setup.command_pid ? pk_stops_add_thread(stops->stops, pid) : NULL;
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_vec_each(listed, &target->processes)
        if (*listed == (uint32_t)pid)
            pk_system_ids(&tids, "/proc/%d/task", pid);
    pk_vec_each(tid, &tids)
        if (pk_target_lists_thread(target, *tid))
            PK_TRY(pk_stops_add_thread(stops->stops, (int32_t)*tid));
    return NULL;
}

void pk_python_stops_add(struct pk_python_stops *stops, int32_t pid, bool is_fork)
{
    if (stops->obstacle)
        refused(stops, pid, stops->obstacle);
    if (stops->obstacle || is_fork)
        return;
    stops->has_begun = true;
    struct pk_error *error = stops->setup.counters->plan->follows_births
                                 ? pk_stops_add_process(stops->stops, pid)
                                 : add_first_threads(stops, pid);
    if (error)
        refused(stops, pid, error->message);
    pk_error_free(error);
}

/* ---- For the drain ---- */

/* The drain comes later than the stops, so a thread's last stop is mostly after its sample. */
bool pk_python_stops_replace(struct pk_python_stops *stops, const struct pk_sample_head *head)
{
    const struct pk_plan *plan = stops->setup.counters->plan;
    if (!stops->has_begun ||
        (head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return false;
    const struct pk_request *request = pk_counters_request(stops->setup.counters, head->id);
    if (!request || (request != plan->clock && request != plan->free_clock))
        return false;
    PK_LOCKED(&stops->lock);
    uint64_t state = pk_map_get(&stops->threads, (uint32_t)head->tid);
    if (head->time_ns <= state >> MISSES_SHIFT)
        return true;
    if (!state || state & MOST_MISSES)
        return false;
    pk_map_put(&stops->threads, (uint32_t)head->tid, state + (request == plan->clock));
    return true;
}

void pk_python_stops_end_thread(struct pk_python_stops *stops, int32_t tid)
{
    PK_LOCKED(&stops->lock);
    uint64_t state = pk_map_get(&stops->threads, (uint32_t)tid);
    if (state)
        pk_map_put(&stops->threads, (uint32_t)tid, state | MOST_MISSES);
}

void pk_python_stops_forget_thread(struct pk_python_stops *stops, int32_t tid)
{
    PK_LOCKED(&stops->lock);
    pk_map_remove(&stops->threads, (uint32_t)tid);
}

uint64_t pk_python_stops_take_lost(struct pk_python_stops *stops)
{
    return atomic_exchange(&stops->lost, 0);
}
