#include "recorder/cputime/free_clock.h"

#include <sys/ioctl.h>
#include <time.h>

#include "format/command/command.h"
#include "recorder/cputime/vantage.h"
#include "recorder/system/threads.h"

enum {
    NS_PER_SECOND = 1000000000,
    /* A birth puts about one sample in doubt, so spells cover all but 1% of the doubt. */
    SAMPLES_PER_TASK = 100,
    STEADY_SAMPLE_COST = 4,
    MOST_SAMPLES_AHEAD = 400,
    LINGER_NS = 2 * NS_PER_SECOND, /* after the last birth, however few samples follow */
    HISTORY = 256,                 /* more strobes than the drain falls behind */

    TICKS_PER_PACE = 12, /* of a CPU's timer, before its period changes */

    SHORTEST_SLOT_NS = 1000000,
    MOST_TICKS_PER_STROBE = 8,
    /* A wake-up later than this came when some task gave way, which is no random moment. */
    MOST_LATENESS_NS = 200000,
    SLOT_PER_SWITCHING = 25, /* switching takes at most 1/25 of the time */
    WARM_UP_NS = 30000,      /* until every task's clock ticks, and this thread is off its CPU */
    LAST_DISABLES = 4,
};

struct stretch {
    uint64_t from_ns, to_ns;
    uint64_t weight_ns; /* of its samples */
    uint32_t blind_cpu; /* as in struct pk_vantage */
};

/* The latest stretches, in time order. */
struct history {
    struct stretch items[HISTORY];
    size_t count; /* ever added */
};

struct pk_free_clock {
    struct pk_worker worker;
    struct pk_counters *counters;
    pk_ring_vec rings; /* a view of those at the start, which takes no lock */
    uint64_t period_ns;
    uint64_t random;

    /* Under the lock. */
    bool is_open;
    uint64_t samples_ahead, called_ns;
    struct history spells, strobes;

    struct pk_strobe_counts counts; /* the thread's own */
};

struct pk_free_clock *pk_free_clock_create(struct pk_counters *counters)
{
    struct pk_free_clock *clock = PK_NEW(struct pk_free_clock);
    clock->counters = counters;
    clock->rings = counters->rings;
    clock->period_ns = pk_plan_clock_period_ns(counters->plan);
    clock->random = pk_monotonic_ns();
    return clock;
}

struct pk_strobe_counts pk_free_clock_stop(struct pk_free_clock *clock)
{
    if (!clock->worker.stopping)
        pk_worker_stop(&clock->worker);
    return clock->counts;
}

void pk_free_clock_destroy(struct pk_free_clock *clock)
{
    if (clock)
        pk_free_clock_stop(clock);
    free(clock);
}

static struct stretch *nth_latest(struct history *history, size_t n)
{
    bool is_kept = n < PK_MIN(history->count, (size_t)HISTORY);
    return is_kept ? &history->items[(history->count - 1 - n) % HISTORY] : NULL;
}

static const struct stretch *stretch_at(struct history *history, uint64_t time_ns)
{
    const struct stretch *stretch;
    for (size_t n = 0; (stretch = nth_latest(history, n)) && time_ns < stretch->from_ns;)
        n++;
    return stretch && time_ns < stretch->to_ns ? stretch : NULL;
}

static void remember(struct pk_free_clock *clock, struct history *history, struct stretch stretch)
{
    PK_LOCKED(&clock->worker.lock);
    history->items[history->count++ % HISTORY] = stretch;
}

/* ---- The thread ---- */

static uint64_t random_below(struct pk_free_clock *clock, uint64_t limit)
{
    return pk_hash_u64(pk_hash_u64(clock->random++)) % limit;
}

static bool is_called_for(const struct pk_free_clock *clock)
{
    return clock->samples_ahead && pk_monotonic_ns() < clock->called_ns + LINGER_NS;
}

static bool is_wanted(const struct pk_free_clock *clock)
{
    return clock->is_open && !clock->worker.stopping && is_called_for(clock);
}

/* Returns whether the spell goes on. Only the end of the run cuts the sleep short. */
static bool sleep_until(struct pk_free_clock *clock, uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
    PK_LOCKED(&clock->worker.lock);
    while (!clock->worker.stopping && pk_monotonic_ns() < time_ns)
        pthread_cond_clockwait(&clock->worker.changed, &clock->worker.lock, CLOCK_MONOTONIC, &time);
    return is_wanted(clock);
}

static void turn(struct pk_free_clock *clock, bool on)
{
    pk_counters_turn(clock->counters, PK_DUTY_FREE_CLOCK, on);
}

static void begin_spell(struct pk_free_clock *clock, uint64_t time_ns)
{
    remember(clock, &clock->spells,
             (struct stretch){time_ns, UINT64_MAX, clock->period_ns, PK_NO_CPU});
}

static void end_spell(struct pk_free_clock *clock)
{
    PK_LOCKED(&clock->worker.lock);
    nth_latest(&clock->spells, 0)->to_ns = pk_monotonic_ns();
}

/* Setting a period starts it afresh, so the pace ends half a period after its last tick. */
static bool keep_pace(struct pk_free_clock *clock, uint64_t pace_ns)
{
    uint64_t tick_ns = 2 * pace_ns / (2 * TICKS_PER_PACE + 1);
    pk_counters_control(clock->counters, PK_DUTY_FREE_CLOCK, PERF_EVENT_IOC_PERIOD,
                        (uintptr_t)&tick_ns);
    turn(clock, true); /* for a CPU that has come on line */
    return sleep_until(clock, pk_monotonic_ns() + pace_ns);
}

/* Faster and slower by turns, lest the timers keep step with tasks that come at a steady rate. */
static void run_cpu_timers(struct pk_free_clock *clock)
{
    uint64_t pace_ns = TICKS_PER_PACE * clock->period_ns, swing_ns;
    turn(clock, true);
    begin_spell(clock, pk_monotonic_ns());
    do
        swing_ns = random_below(clock, pace_ns / 4);
    while (keep_pace(clock, pace_ns - swing_ns) && keep_pace(clock, pace_ns + swing_ns));
    end_spell(clock);
    turn(clock, false);
}

/*
 * A task that runs throughout a stretch of whole ticks is sampled exactly that many times in it,
 * whatever its phase. So only those samples count, however late the clock is turned off. Returns
 * what switching cost.
 */
static uint64_t strobe(struct pk_free_clock *clock, const struct pk_vantage *vantage,
                       uint64_t stands_for_ns)
{
    uint64_t ticks = PK_MIN(stands_for_ns / clock->period_ns, (uint64_t)MOST_TICKS_PER_STROBE);
    uint64_t before_ns = pk_thread_cpu_ns();
    turn(clock, true);
    uint64_t cost_ns = pk_thread_cpu_ns() - before_ns;
    uint64_t from_ns = pk_monotonic_ns() + WARM_UP_NS,
             to_ns = from_ns + ticks * PK_STROBE_PERIOD_NS;
    double weight_ns = vantage->weight * (double)stands_for_ns / (double)ticks;
    remember(clock, &clock->strobes,
             (struct stretch){from_ns, to_ns, (uint64_t)weight_ns, vantage->blind_cpu});
    sleep_until(clock, to_ns);
    turn(clock, false);
    return 2 * cost_ns;
}

/* A strobe's spare samples must not crowd out others that the drain has yet to take. */
static bool rings_have_room(const struct pk_free_clock *clock)
{
    pk_vec_each(ring, &clock->rings)
        if (pk_ring_is_crowded(ring))
            return false;
    return true;
}

/* One strobe at a random moment of each slot. Slots are whole periods, and longer when need be. */
static void run_strobes(struct pk_free_clock *clock)
{
    uint64_t period_ns = clock->period_ns, start_ns = pk_monotonic_ns(), cost_ns = 0;
    PK_CLEANUP(pk_vantage_deinit) struct pk_vantage vantage;
    pk_vantage_init(&vantage, clock->counters->target->online_cpus.count);
    begin_spell(clock, start_ns);
    for (uint64_t slot_ns;; start_ns += slot_ns) {
        uint64_t wanted_ns = PK_MAX(cost_ns * SLOT_PER_SWITCHING, (uint64_t)SHORTEST_SLOT_NS);
        slot_ns = PK_MAX(wanted_ns / period_ns, 1U) * period_ns;
        uint64_t time_ns = start_ns + random_below(clock, slot_ns);
        if (!sleep_until(clock, time_ns))
            break;
        clock->counts.due++;
        if (pk_monotonic_ns() - time_ns > MOST_LATENESS_NS || !rings_have_room(clock)) {
            clock->counts.missed++;
            continue;
        }
        cost_ns = (7 * cost_ns + strobe(clock, &vantage, slot_ns)) / 8;
        pk_vantage_update(&vantage);
    }
    end_spell(clock);
    /* A task that was being forked as the strobe went off has a copy that is on. */
    for (unsigned i = 0; i < LAST_DISABLES; i++) {
        if (sleep_until(clock, pk_monotonic_ns() + ((uint64_t)SHORTEST_SLOT_NS << i)))
            return;
        turn(clock, false);
    }
}

static bool await_call(struct pk_free_clock *clock)
{
    PK_LOCKED(&clock->worker.lock);
    while (!clock->worker.stopping && !is_wanted(clock))
        pthread_cond_wait(&clock->worker.changed, &clock->worker.lock);
    return !clock->worker.stopping;
}

static bool attach_filter(const struct pk_free_clock *clock)
{
    const struct pk_plan *plan = clock->counters->plan;
    int program = pk_pid_filter_load(plan->pid_filter, plan->hook);
    return program >= 0 && pk_counters_filter_free_clock(clock->counters, program);
}

static struct pk_error *run(void *context)
{
    struct pk_free_clock *clock = context;
    bool has_cpu_timers = clock->counters->plan->pid_filter;
    pk_make_this_thread_punctual();
    if (has_cpu_timers && !attach_filter(clock))
        return NULL;
    while (await_call(clock))
        (has_cpu_timers ? run_cpu_timers : run_strobes)(clock);
    return NULL;
}

/* ---- For other threads ---- */

void pk_free_clock_set_window(struct pk_free_clock *clock, bool open)
{
    PK_LOCKED(&clock->worker.lock);
    clock->is_open = open;
    pthread_cond_signal(&clock->worker.changed);
}

void pk_free_clock_call_for(struct pk_free_clock *clock, uint32_t tasks)
{
    PK_LOCKED(&clock->worker.lock);
    bool was_wanted = is_wanted(clock);
    clock->samples_ahead = PK_MIN(clock->samples_ahead + (uint64_t)tasks * SAMPLES_PER_TASK,
                                  MOST_SAMPLES_AHEAD * clock->counters->target->online_cpus.count);
    clock->called_ns = pk_monotonic_ns();
    /* Without the thread there are no spells, and what brief tasks take counts as unsampled. */
    if (!clock->worker.stopping && !clock->worker.has_thread)
        pk_worker_start(&clock->worker, run, clock);
    if (!was_wanted)
        pthread_cond_signal(&clock->worker.changed);
}

void pk_free_clock_spend(struct pk_free_clock *clock, bool is_steady)
{
    PK_LOCKED(&clock->worker.lock);
    clock->samples_ahead -= PK_MIN(clock->samples_ahead, is_steady ? STEADY_SAMPLE_COST : 1U);
}

void pk_free_clock_prolong(struct pk_free_clock *clock)
{
    PK_LOCKED(&clock->worker.lock);
    clock->samples_ahead++;
    clock->called_ns = pk_monotonic_ns();
}

bool pk_free_clock_is_running(struct pk_free_clock *clock, uint64_t time_ns)
{
    PK_LOCKED(&clock->worker.lock);
    return stretch_at(&clock->spells, time_ns);
}

bool pk_free_clock_is_active(struct pk_free_clock *clock)
{
    PK_LOCKED(&clock->worker.lock);
    return is_called_for(clock) || stretch_at(&clock->spells, pk_monotonic_ns());
}

uint64_t pk_free_clock_weigh(struct pk_free_clock *clock, uint64_t time_ns, uint32_t cpu)
{
    PK_LOCKED(&clock->worker.lock);
    bool has_cpu_timers = clock->counters->plan->pid_filter;
    const struct stretch *stretch =
        stretch_at(has_cpu_timers ? &clock->spells : &clock->strobes, time_ns);
    return stretch && cpu != stretch->blind_cpu ? stretch->weight_ns : 0;
}
