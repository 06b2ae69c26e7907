/*
 * Reading the kernel's CPU clocks. A process's clock has its ended threads too, and a parent's
 * count of its children has the processes that came and went unread.
 */
#include <time.h>

#include "format/command/command.h"
#include "recorder/cputime/census_state.h"
#include "recorder/system/system_files.h"

enum {
    /* Beyond this, an attached parent has reaped a child from before the attach. */
    MOST_UNREAD_PER_EXIT_NS = 5000000,
    /* A survey has read whatever ran for longer. */
    MOST_UNREAD_PER_ORPHAN_NS = 50000000,
};

#define UNREAD UINT64_MAX

/* A process, whose threads' readings follow it. */
struct reading {
    struct pk_census_process *process;
    struct pk_census_thread *thread; /* or NULL */
    uint64_t cpu_ns;                 /* as last charged, until it is read */
    bool wants_task, has_task;
    struct pk_proc_stat task;
};

typedef PK_VEC(struct reading) reading_vec;

static uint64_t process_clock_ns(int32_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time) < 0)
        return UNREAD;
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static uint64_t thread_clock_ns(const struct pk_census_thread *thread)
{
    const struct pk_unsampled_time *ids = &thread->account.owed;
    PK_AUTO_FREE char *text = pk_system_text("/proc/%d/task/%d/schedstat", ids->pid, ids->tid);
    return text ? strtoull(text, NULL, 10) : UNREAD;
}

/* ---- Charging ---- */

static void charge(struct pk_census *census, struct pk_census_process *process,
                   struct pk_census_thread *thread, uint64_t ns)
{
    process->cpu_ns += ns;
    thread->cpu_ns += ns;
    if (census->is_open && !process->is_old)
        pk_accounts_charge(&census->accounts, &thread->account, ns);
}

/* At most `most_ns`: its process's clock was read first. */
static void charge_thread(struct pk_census *census, struct pk_census_process *process,
                          struct pk_census_thread *thread, uint64_t cpu_ns, uint64_t most_ns)
{
    uint64_t now_ns = pk_monotonic_ns();
    if (cpu_ns == UNREAD) {
        pk_census_end_thread(process, thread, now_ns);
        return;
    }
    if (thread->is_old || cpu_ns < thread->cpu_ns)
        thread->cpu_ns = cpu_ns;
    uint64_t ns = PK_MIN(cpu_ns - thread->cpu_ns, most_ns);
    charge(census, process, thread, ns);
    thread->busy = (double)ns / (double)(now_ns - thread->read_ns + 1);
    thread->read_ns = now_ns;
    thread->is_old = false;
}

/* A guess at how long it ran unread, which only decides the name that the time goes under. */
static double unread_ns(const struct pk_census_thread *thread)
{
    if (!thread->ended_ns)
        return 0;
    return 1 + thread->busy * (double)(PK_MAX(thread->ended_ns, thread->read_ns) - thread->read_ns);
}

/* What the threads' own clocks do not explain goes to those that have ended, or else the first. */
static void charge_process(struct pk_census *census, struct pk_census_process *process,
                           uint64_t cpu_ns)
{
    if (cpu_ns == UNREAD || cpu_ns < process->cpu_ns)
        return;
    double rest_ns = (double)(cpu_ns - process->cpu_ns), guessed_ns = 0;
    pk_vec_each(thread, &process->threads)
        guessed_ns += unread_ns(*thread);
    pk_vec_each(thread, &process->threads)
        if ((*thread)->ended_ns)
            charge(census, process, *thread, (uint64_t)(rest_ns * unread_ns(*thread) / guessed_ns));
    charge(census, process, process->threads.items[0], cpu_ns - PK_MIN(process->cpu_ns, cpu_ns));
}

void pk_census_catch_up(struct pk_census *census, struct pk_census_process *process,
                        uint64_t later_ns)
{
    if (!census->setup.follows_births) {
        pk_vec_each(thread, &process->threads)
            charge_thread(census, process, *thread, thread_clock_ns(*thread), UINT64_MAX);
        return;
    }
    uint64_t cpu_ns = process_clock_ns(process->pid);
    if (cpu_ns != UNREAD && cpu_ns > later_ns)
        charge_process(census, process, cpu_ns - later_ns);
}

static void charge_unexplained(struct pk_census *census)
{
    if (census->unexplained_ns <= 0)
        return;
    uint64_t ns = (uint64_t)census->unexplained_ns;
    if (census->setup.attached)
        ns = PK_MIN(ns, census->recent_exits * MOST_UNREAD_PER_EXIT_NS);
    if (census->is_open && census->setup.follows_births)
        pk_accounts_charge_exits(&census->accounts, ns);
    census->unexplained_ns = 0;
    census->recent_exits = 0;
}

/*
 * An orphan's clock goes with it, often before it is read, and no parent tells of it. The sampling
 * clock has counted it all the same, up to its exit; CPU timers have sampled even that. Both also
 * count time that a hypervisor stole, so they serve for nothing else.
 */
static void charge_orphans(struct pk_census *census, uint64_t exits, uint64_t counted_ns)
{
    struct pk_accounts *accounts = &census->accounts;
    uint64_t ns = counted_ns - PK_MIN(accounts->charged_ns, counted_ns);
    if (census->setup.filter && accounts->owed_ns < 0)
        ns = PK_MAX(ns, (uint64_t)-accounts->owed_ns);
    uint64_t most_ns = exits * (MOST_UNREAD_PER_ORPHAN_NS + census->setup.rest_ns);
    if (census->is_open)
        pk_accounts_charge_exits(accounts, PK_MIN(ns, most_ns));
}

/* ---- A survey. Thousands of threads take long to read, so the drain is not kept waiting. ---- */

static uint64_t take_orphan_exits(struct pk_census *census)
{
    PK_LOCKED(&census->lock);
    uint64_t exits = census->orphan_exits;
    census->orphan_exits = 0;
    return census->setup.follows_births ? exits : 0;
}

static void list_readings(struct pk_census *census, reading_vec *readings)
{
    PK_LOCKED(&census->lock);
    pk_vec_each(at, &census->processes) {
        struct pk_census_process *process = *at;
        pk_vec_push(readings,
                    {.process = process,
                     .cpu_ns = process->cpu_ns,
                     .wants_task = process->is_old || process->has_forked || process->ended_ns});
        bool is_alone = process->threads.count == 1 && census->setup.follows_births;
        pk_vec_each(thread, &process->threads)
            if (!(*thread)->ended_ns && (!is_alone || (*thread)->is_old))
                pk_vec_push(readings, {.process = process,
                                       .thread = *thread,
                                       .cpu_ns = (*thread)->cpu_ns,
                                       .wants_task = (*thread)->is_old});
    }
}

/* Only this thread frees tasks, and their ids never change. */
static void take_readings(const reading_vec *readings)
{
    bool has_run = true;
    pk_vec_each(reading, readings) {
        uint32_t pid = (uint32_t)reading->process->pid, tid = pid;
        if (reading->thread) {
            tid = (uint32_t)reading->thread->account.owed.tid;
            if (has_run || reading->wants_task)
                reading->cpu_ns = thread_clock_ns(reading->thread);
        } else {
            uint64_t cpu_ns = process_clock_ns((int32_t)pid);
            has_run = cpu_ns != reading->cpu_ns;
            reading->cpu_ns = cpu_ns;
            reading->wants_task &= has_run && cpu_ns != UNREAD;
        }
        reading->has_task = reading->wants_task && pk_proc_stat_read(pid, tid, &reading->task);
    }
}

/* The kernel writes an exit record, too, when an exec gains privileges and loses its events. */
static void note_escape(struct pk_census *census, const struct reading *reading, uint64_t survey_ns,
                        pk_census_task_vec *escaped)
{
    struct pk_census_process *process = reading->process;
    if (!process->ended_ns || process->ended_ns > survey_ns || reading->task.exiting)
        return;
    struct pk_census_task task = {.pid = process->pid};
    memcpy(task.comm, reading->task.comm, sizeof task.comm);
    pk_vec_push(escaped, task);
    struct pk_census_thread *thread = process->threads.items[0];
    pk_accounts_close(&census->accounts, &thread->account);
    memcpy(thread->account.owed.comm, task.comm, sizeof task.comm);
    thread->ended_ns = process->ended_ns = 0;
    process->living = 1;
    process->has_forked = true;
}

static void apply_thread(struct pk_census *census, const struct reading *reading,
                         uint64_t process_ns)
{
    struct pk_census_process *process = reading->process;
    if (reading->has_task)
        memcpy(reading->thread->account.owed.comm, reading->task.comm, PK_COMM_SIZE);
    charge_thread(census, process, reading->thread, reading->cpu_ns,
                  process_ns - PK_MIN(process->cpu_ns, process_ns));
}

static void apply_process(struct pk_census *census, const struct reading *reading)
{
    struct pk_census_process *process = reading->process;
    if (census->setup.follows_births)
        charge_process(census, process, reading->cpu_ns);
    if (reading->has_task && reading->task.reaped_ns > process->reaped_ns) {
        if (!process->is_old)
            census->unexplained_ns += (int64_t)(reading->task.reaped_ns - process->reaped_ns);
        process->reaped_ns = reading->task.reaped_ns;
    }
    if (reading->has_task)
        process->ignores_children = reading->task.ignores_children;
    process->is_old = false;
    process->is_gone |= reading->cpu_ns == UNREAD;
}

static bool collect(struct pk_census *census, bool last, uint64_t time_ns)
{
    PK_CLEANUP(pk_vec_free) pk_account_vec threads = {0};
    PK_CLEANUP(pk_vec_free) pk_unsampled_time_vec unsampled = {0};
    pk_vec_each(process, &census->processes)
        pk_vec_each(thread, &(*process)->threads)
            pk_vec_push(&threads, &(*thread)->account);
    if (census->setup.period_ns)
        pk_accounts_collect(&census->accounts, &threads, last, &unsampled);
    pk_queue_add_unsampled(census->setup.queue, &unsampled, time_ns);
    return unsampled.count;
}

bool pk_census_survey(struct pk_census *census, pk_census_task_vec *escaped)
{
    uint64_t survey_ns = pk_monotonic_ns();
    uint64_t orphan_exits = take_orphan_exits(census);
    uint64_t counted_ns = orphan_exits ? pk_counters_clock_ns(census->setup.counters) : 0;
    PK_CLEANUP(pk_vec_free) reading_vec readings = {0};
    list_readings(census, &readings);
    take_readings(&readings);

    PK_LOCKED(&census->lock);
    for (size_t first = 0, next; first < readings.count; first = next) {
        const struct reading *reading = &readings.items[first];
        if (reading->has_task)
            note_escape(census, reading, survey_ns, escaped);
        for (next = first + 1; next < readings.count && readings.items[next].thread; next++)
            apply_thread(census, &readings.items[next], reading->cpu_ns);
        apply_process(census, reading);
    }
    pk_census_retire(census, survey_ns);
    charge_unexplained(census);
    if (orphan_exits)
        charge_orphans(census, orphan_exits, counted_ns);
    return census->is_open && collect(census, false, survey_ns);
}

void pk_census_set_window(struct pk_census *census, bool open)
{
    PK_LOCKED(&census->lock);
    census->is_open = open;
}

void pk_census_reaped(struct pk_census *census, int32_t pid, uint64_t cpu_ns)
{
    PK_LOCKED(&census->lock);
    struct pk_census_process *process = pk_map_get_pointer(&census->by_pid, (uint32_t)pid);
    if (!process)
        return;
    process->is_orphan = false;
    census->unexplained_ns += (int64_t)cpu_ns;
}

uint64_t pk_census_finish(struct pk_census *census, uint64_t time_ns, pk_census_task_vec *living)
{
    PK_LOCKED(&census->lock);
    collect(census, true, time_ns);
    pk_vec_each(process, &census->processes) {
        struct pk_census_task task = {.pid = (*process)->pid};
        memcpy(task.comm, (*process)->threads.items[0]->account.owed.comm, sizeof task.comm);
        if ((*process)->living)
            pk_vec_push(living, task);
    }
    return census->accounts.charged_ns;
}
