#include "recorder/stops/stops.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "recorder/stops/placement.h"
#include "recorder/stops/registers.h"
#include "recorder/stops/ticks.h"
#include "recorder/stops/tracer.h"
#include "recorder/system/system_files.h"
#include "recorder/system/threads.h"

enum {
    FEWEST_THREADS_TO_SWEEP = 64,
    MOST_LISTINGS = 4, /* of a process's threads, while it keeps making more */
};

static const char *const CAUSES[] = {
    [PK_STOP_DEBUGGED] = "it is being debugged or traced",
    [PK_STOP_FORBIDDEN] =
        "ptrace is not allowed on it; run as root, or see kernel.yama.ptrace_scope",
    [PK_STOP_NO_TURN] =
        "the scheduler does not let pkrec take its CPU for a moment; give pkrec the same priority",
    [PK_STOP_PRIVILEGED] = "it gains privileges; run as root",
    [PK_STOP_UNPRIVILEGED] =
        "it began during a stop, and so runs without its file's privileges; run as root",
    [PK_STOP_CUT_WRITE] =
        "an ignored signal during a stop may have cut a write short, so a thread is traced no more",
    [PK_STOP_NO_TIMER] = "the kernel gave no timer for it; raise `ulimit -n`",
    [PK_STOP_NO_TRACER] = "pkrec cannot start a thread or a timer; raise `ulimit -u` or `-i`",
};

struct followed_thread {
    struct pk_tracee tracee;
    struct pk_thread_hold hold;
    int32_t pid;
    struct pk_tick tick; /* the latest. Only those of its source count */
    uint64_t periods;    /* since its last stop */
    bool taken;          /* by a lane, which alone may use the first two */
};

/* One tracer at a time serves it, and hands it to a new one before it ends. */
struct lane {
    struct pk_stops *stops;
    struct pk_ring *ring;
    uint64_t tick_count, period_ends_at;
    uint64_t least_delay_ns;
    uint64_t crowded_ns;                  /* until then, its ring may have lost records */
    PK_VEC(struct followed_thread *) due; /* all taken */
    struct pk_record_buffer scratch;
    struct pk_lane_placement placement;
};

struct pk_stops {
    struct pk_stops_client client;
    struct pk_ticks ticks;
    atomic_bool on, ending;
    int end_fd;

    pthread_mutex_t start_lock;
    struct lane *lanes; /* one for each ring, once started */
    int start_errnum;

    pthread_mutex_t lock;
    pthread_cond_t tracer_ended;
    size_t tracer_count;
    struct pk_map threads; /* by tid */
    size_t sweep_at;       /* this many threads */
    struct pk_map told;    /* pairs of a pid and a refusal */
};

/* ---- The threads that have ticked ---- */

static void destroy_thread(struct followed_thread *thread)
{
    pk_tracee_deinit(&thread->tracee);
    pk_thread_hold_deinit(&thread->hold);
    free(thread);
}

static void forget_thread(struct pk_stops *stops, struct followed_thread *thread)
{
    pk_map_remove(&stops->threads, (uint64_t)thread->tracee.tid);
    destroy_thread(thread);
}

static void forget_ended_threads(struct pk_stops *stops)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct followed_thread *) ended = {0};
    for (size_t i = 0; i < stops->threads.capacity; i++) {
        struct followed_thread *thread = (void *)(uintptr_t)stops->threads.slots[i].value;
        if (thread && !thread->taken && !pk_tracee_exists(&thread->tracee))
            pk_vec_push(&ended, thread);
    }
    pk_vec_each(thread, &ended)
        forget_thread(stops, *thread);
    stops->sweep_at = 2 * stops->threads.count + FEWEST_THREADS_TO_SWEEP;
}

static struct followed_thread *find_thread(struct pk_stops *stops, const struct pk_tick *tick)
{
    struct followed_thread *thread = pk_map_get_pointer(&stops->threads, (uint64_t)tick->tid);
    if (thread)
        return thread;
    if (stops->threads.count >= stops->sweep_at)
        forget_ended_threads(stops);
    struct pk_tracee tracee;
    if (!pk_tracee_init(&tracee, tick->tid))
        return NULL;
    thread = PK_NEW(struct followed_thread);
    *thread = (struct followed_thread){.tracee = tracee, .hold = PK_NO_HOLD, .pid = tick->pid};
    pk_map_put_pointer(&stops->threads, (uint64_t)tick->tid, thread);
    return thread;
}

/* The count varies, so as not to keep step with the workload. */
static bool ends_period(struct lane *lane)
{
    uint32_t ticks = lane->stops->client.ticks_a_period;
    if (ticks < 2)
        return true;
    if (lane->tick_count++ < lane->period_ends_at)
        return false;
    lane->period_ends_at += ticks - 1 + pk_hash_u64(lane->tick_count) % 3;
    return true;
}

static void take_tick(struct lane *lane, const struct pk_tick *tick)
{
    struct pk_stops *stops = lane->stops;
    PK_LOCKED(&stops->lock);
    struct followed_thread *thread = find_thread(stops, tick);
    if (!thread || tick->source < thread->tick.source)
        return;
    if (tick->time_ns > thread->tick.time_ns)
        thread->tick = *tick;
    thread->periods += ends_period(lane);
    if (thread->taken || !thread->periods)
        return;
    thread->taken = true;
    pk_vec_push(&lane->due, thread);
}

static void take_record(void *context, struct pk_ring *ring, const struct perf_event_header *record)
{
    struct lane *lane = context;
    struct pk_stops *stops = lane->stops;
    struct pk_tick tick;
    if (stops->on && pk_tick_read(&stops->ticks, ring, record, &tick)) {
        take_tick(lane, &tick);
        return;
    }
    PK_LOCKED(&stops->lock);
    struct followed_thread *thread =
        pk_map_get_pointer(&stops->threads, (uint64_t)pk_switching_thread(record));
    if (thread)
        pk_tick_follow(&thread->tick, record);
}

/* ---- A lane ---- */

static void drain(struct lane *lane)
{
    bool is_crowded = pk_ring_is_crowded(lane->ring);
    pk_ring_drain(lane->ring, &lane->scratch, take_record, lane);
    if (is_crowded)
        lane->crowded_ns = pk_monotonic_ns();
}

static struct pk_tick latest_tick(struct lane *lane, const struct followed_thread *thread)
{
    drain(lane);
    PK_LOCKED(&lane->stops->lock);
    struct pk_tick tick = thread->tick;
    tick.has_resumed |= tick.time_ns < lane->crowded_ns;
    return tick;
}

static void tell_refusal(struct pk_stops *stops, int32_t pid, enum pk_stop_refusal refusal)
{
    uint64_t key = pk_pair((uint32_t)pid, refusal);
    pthread_mutex_lock(&stops->lock);
    bool is_new = !pk_map_get(&stops->told, key);
    pk_map_put(&stops->told, key, 1);
    pthread_mutex_unlock(&stops->lock);
    if (is_new)
        stops->client.refused(stops->client.context, pid, CAUSES[refusal]);
}

static uint64_t count_periods(struct pk_stops *stops, const struct followed_thread *thread)
{
    PK_LOCKED(&stops->lock);
    return thread->periods;
}

static void spend_periods(struct pk_stops *stops, struct followed_thread *thread, uint64_t periods)
{
    PK_LOCKED(&stops->lock);
    thread->periods -= PK_MIN(periods, thread->periods);
}

static void pass_refusal_on(struct pk_stops *stops, struct followed_thread *thread,
                            enum pk_stop_refusal refusal)
{
    if (!refusal)
        return;
    spend_periods(stops, thread, UINT64_MAX);
    tell_refusal(stops, thread->pid, refusal);
}

static bool visit(struct pk_stops *stops, struct followed_thread *thread, struct pk_stop *stop)
{
    uint64_t periods = count_periods(stops, thread);
    stop->period_ns = periods * stops->client.period_ns;
    bool served = stops->client.visit(stops->client.context, stop);
    if (served)
        spend_periods(stops, thread, periods);
    return served;
}

static bool trace_thread(struct lane *lane, struct pk_tracer *tracer,
                         struct followed_thread *thread, struct pk_stop *stop)
{
    if (!pk_tracer_stop(tracer, &thread->tracee, stop)) {
        pass_refusal_on(lane->stops, thread, tracer->refusal);
        return false;
    }
    visit(lane->stops, thread, stop);
    pk_tracer_resume(tracer);
    pk_lane_placement_review(&lane->placement);
    return true;
}

static bool hold_thread(struct lane *lane, struct followed_thread *thread, struct pk_stop *stop)
{
    struct pk_stops *stops = lane->stops;
    enum pk_stop_refusal refusal;
    pk_lane_placement_return(&lane->placement);
    pk_thread_hold_prepare(&thread->hold, stop->tid);
    struct pk_tick tick = latest_tick(lane, thread);
    if (!pk_thread_hold_begin(&thread->hold, &tick, &lane->least_delay_ns, stop, &refusal)) {
        pass_refusal_on(stops, thread, refusal);
        return false;
    }
    if (stops->client.wants_tracees)
        pk_registers_set_thread_pointer(&stop->registers, pk_find_thread_pointer(stop->tid));
    return visit(stops, thread, stop);
}

static bool stop_thread(struct lane *lane, struct pk_tracer *tracer, struct followed_thread *thread)
{
    struct pk_stop stop = {.pid = thread->pid,
                           .tid = thread->tracee.tid,
                           .cpu = lane->ring->cpu,
                           .lane = (uint32_t)(lane - lane->stops->lanes)};
    if (lane->stops->client.wants_tracees && !thread->tracee.spared_for) {
        bool traced = trace_thread(lane, tracer, thread, &stop);
        if (!thread->tracee.spared_for)
            return traced;
    }
    thread->tracee.spared_for -= !!thread->tracee.spared_for;
    return hold_thread(lane, thread, &stop);
}

static void give_back(struct pk_stops *stops, struct followed_thread *thread, bool has_ended)
{
    PK_LOCKED(&stops->lock);
    assert(thread->taken);
    thread->taken = false;
    /* Its id may come to mean another thread. */
    if (has_ended)
        forget_thread(stops, thread);
}

/* Returns the thread for which the tracer must end, still taken; or NULL at the end of all. */
static struct followed_thread *serve(struct lane *lane, struct pk_tracer *tracer)
{
    struct pk_stops *stops = lane->stops;
    while (!stops->ending) {
        if (!lane->due.count) {
            struct pollfd watched[] = {{.fd = lane->ring->fd, .events = POLLIN},
                                       {.fd = stops->end_fd, .events = POLLIN}};
            poll(watched, PK_COUNT(watched), -1);
            drain(lane);
            continue;
        }
        struct followed_thread *thread = lane->due.items[--lane->due.count];
        bool failed = stops->on && !stop_thread(lane, tracer, thread);
        if (pk_tracer_must_end(tracer))
            return thread;
        give_back(stops, thread, failed && !pk_tracee_exists(&thread->tracee));
    }
    return NULL;
}

static void count_tracer(struct pk_stops *stops, bool starts)
{
    PK_LOCKED(&stops->lock);
    stops->tracer_count = starts ? stops->tracer_count + 1 : stops->tracer_count - 1;
    if (!stops->tracer_count)
        pthread_cond_signal(&stops->tracer_ended);
}

static void start_tracer(struct lane *lane);

static void *trace(void *context)
{
    struct lane *lane = context;
    struct pk_stops *stops = lane->stops;
    pk_lane_placement_init(&lane->placement, lane->ring->cpu);
    pk_make_this_thread_punctual();
    struct pk_tracer tracer;
    if (pk_tracer_init(&tracer)) {
        tell_refusal(stops, 0, PK_STOP_NO_TRACER);
    } else {
        struct followed_thread *last = serve(lane, &tracer);
        if (last)
            start_tracer(lane);
        pk_tracer_end(&tracer);
        if (last) {
            pass_refusal_on(stops, last, tracer.refusal);
            give_back(stops, last, false);
        }
    }
    count_tracer(stops, false);
    return NULL;
}

static void start_tracer(struct lane *lane)
{
    count_tracer(lane->stops, true);
    if (!pk_start_detached(trace, lane))
        return;
    tell_refusal(lane->stops, 0, PK_STOP_NO_TRACER);
    count_tracer(lane->stops, false);
}

/* ---- The whole ---- */

struct pk_stops *pk_stops_create(const struct pk_stops_client *client)
{
    struct pk_stops *stops = PK_NEW(struct pk_stops);
    *stops = (struct pk_stops){
        .client = *client,
        .ticks = {.period_ns = client->period_ns / PK_MAX(client->ticks_a_period, 1U),
                  .inherit = client->inherit,
                  .end_at_exec = client->end_at_exec,
                  .lock = PTHREAD_MUTEX_INITIALIZER},
        .on = true,
        .end_fd = -1,
        .start_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .tracer_ended = PTHREAD_COND_INITIALIZER};
    return stops;
}

static int start_lanes(struct pk_stops *stops)
{
    stops->lanes = pk_alloc(stops->client.cpus->count, sizeof *stops->lanes);
    stops->end_fd = eventfd(0, EFD_CLOEXEC);
    int errnum = stops->end_fd < 0 ? errno : pk_ticks_add_rings(&stops->ticks, stops->client.cpus);
    /* Or each stop would wake the main thread. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    for (size_t i = 0; !errnum && i < stops->ticks.rings.count; i++) {
        struct lane *lane = &stops->lanes[i];
        lane->stops = stops;
        lane->ring = &stops->ticks.rings.items[i];
        start_tracer(lane);
    }
    return errnum;
}

static int start_once(struct pk_stops *stops)
{
    PK_LOCKED(&stops->start_lock);
    if (!stops->lanes)
        stops->start_errnum = start_lanes(stops);
    return stops->start_errnum;
}

struct pk_error *pk_stops_add_thread(struct pk_stops *stops, int32_t tid)
{
    if (!PK_CAN_STOP)
        return pk_fail("threads can be stopped only on x86-64");
    int errnum = start_once(stops);
    if (!errnum)
        errnum = pk_ticks_add(&stops->ticks, tid);
    return errnum && errnum != ESRCH ? pk_fail_errno(errnum, "cannot set a timer on thread %d", tid)
                                     : NULL;
}

struct pk_error *pk_stops_add_process(struct pk_stops *stops, int32_t pid)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map added = {0};
    size_t known = SIZE_MAX;
    for (int i = 0; i < MOST_LISTINGS && added.count != known; i++) {
        known = added.count;
        PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
        pk_system_ids(&tids, "/proc/%d/task", pid);
        pk_vec_each(tid, &tids) {
            if (!pk_map_get(&added, *tid))
                PK_TRY(pk_stops_add_thread(stops, (int32_t)*tid));
            pk_map_put(&added, *tid, 1);
        }
    }
    return NULL;
}

void pk_stops_turn(struct pk_stops *stops, bool on)
{
    stops->on = on;
}

static void await_tracers(struct pk_stops *stops)
{
    PK_LOCKED(&stops->lock);
    while (stops->tracer_count)
        pthread_cond_wait(&stops->tracer_ended, &stops->lock);
}

void pk_stops_destroy(struct pk_stops *stops)
{
    if (!stops)
        return;
    stops->ending = true;
    if (stops->end_fd >= 0)
        eventfd_write(stops->end_fd, 1);
    await_tracers(stops);
    for (size_t i = 0; i < stops->ticks.rings.count; i++)
        pk_vec_free(&stops->lanes[i].due);
    for (size_t i = 0; i < stops->threads.capacity; i++)
        if (stops->threads.slots[i].value)
            destroy_thread((void *)(uintptr_t)stops->threads.slots[i].value);
    pk_map_deinit(&stops->threads);
    pk_map_deinit(&stops->told);
    pk_ticks_deinit(&stops->ticks);
    pk_close_at(&stops->end_fd);
    free(stops->lanes);
    free(stops);
}
