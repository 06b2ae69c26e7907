#include <stdio.h>

#include "format/command/command.h"
#include "recorder/cputime/census_state.h"
#include "recorder/rings/layout.h"

enum {
    /* A process that has run for less has touched too little memory to be slow to end. */
    SLOW_TO_END_NS = 10000000,
    /* After so many ticks, where they began hardly matters. A parent loses its phase to children.
     */
    STEADY_TICKS = 16,
};

struct pk_census *pk_census_create(const struct pk_census_setup *setup)
{
    struct pk_census *census = PK_NEW(struct pk_census);
    *census = (struct pk_census){
        .lock = PTHREAD_MUTEX_INITIALIZER, .setup = *setup, .accounts.period_ns = setup->period_ns};
    return census;
}

void pk_census_destroy(struct pk_census *census)
{
    if (!census)
        return;
    pk_vec_each(process, &census->processes)
        (*process)->is_gone = true;
    pk_census_retire(census, UINT64_MAX);
    pk_vec_free(&census->processes);
    pk_vec_free(&census->changes);
    pk_map_deinit(&census->by_pid);
    pk_map_deinit(&census->by_tid);
    pk_accounts_deinit(&census->accounts);
    free(census);
}

/* ---- Coming and going ---- */

static struct pk_census_process *find_process(const struct pk_census *census, int32_t pid)
{
    return pk_map_get_pointer(&census->by_pid, (uint32_t)pid);
}

static struct pk_census_thread *find_thread(const struct pk_census *census, int32_t pid,
                                            int32_t tid)
{
    struct pk_census_thread *thread = pk_map_get_pointer(&census->by_tid, (uint32_t)tid);
    return thread && thread->account.owed.pid == pid ? thread : NULL;
}

static struct pk_census_process *add_process(struct pk_census *census, int32_t pid, bool is_old)
{
    struct pk_census_process *earlier = find_process(census, pid);
    if (earlier)
        earlier->is_gone = true;
    struct pk_census_process *process = PK_NEW(struct pk_census_process);
    *process = (struct pk_census_process){.pid = pid, .is_old = is_old};
    pk_vec_push(&census->processes, process);
    pk_map_put_pointer(&census->by_pid, (uint32_t)pid, process);
    if (census->setup.filter)
        pk_pid_filter_add(census->setup.filter, pid);
    return process;
}

static struct pk_census_thread *add_thread(struct pk_census *census, int32_t pid, int32_t tid,
                                           bool is_old)
{
    struct pk_census_process *process =
        find_process(census, pid) ?: add_process(census, pid, is_old);
    struct pk_census_thread *thread = PK_NEW(struct pk_census_thread);
    *thread = (struct pk_census_thread){.account.owed = {.pid = pid, .tid = tid},
                                        .read_ns = pk_monotonic_ns(),
                                        .busy = 1,
                                        .is_old = is_old};
    pk_vec_push(&process->threads, thread);
    pk_map_put_pointer(&census->by_tid, (uint32_t)tid, thread);
    process->living++;
    process->ended_ns = 0;
    return thread;
}

void pk_census_add(struct pk_census *census, int32_t pid, int32_t tid)
{
    PK_LOCKED(&census->lock);
    if (!find_thread(census, pid, tid))
        add_thread(census, pid, tid, census->setup.attached);
}

void pk_census_end_thread(struct pk_census_process *process, struct pk_census_thread *thread,
                          uint64_t time_ns)
{
    if (thread->ended_ns)
        return;
    thread->ended_ns = time_ns;
    if (!--process->living)
        process->ended_ns = time_ns;
}

static void forget(struct pk_map *map, int32_t id, void *task)
{
    if (pk_map_get_pointer(map, (uint32_t)id) == task)
        pk_map_remove(map, (uint32_t)id);
    free(task);
}

/* An ending process keeps its last threads, which are charged for its ending. */
static void retire_threads(struct pk_census *census, struct pk_census_process *process,
                           uint64_t time_ns)
{
    size_t kept = 0;
    pk_vec_each(at, &process->threads) {
        struct pk_census_thread *thread = *at;
        bool is_over = process->living && thread->ended_ns && thread->ended_ns < time_ns;
        if (!is_over && !process->is_gone) {
            process->threads.items[kept++] = thread;
            continue;
        }
        thread->account.exits = process->is_gone && at == process->threads.items;
        pk_accounts_close(&census->accounts, &thread->account);
        forget(&census->by_tid, thread->account.owed.tid, thread);
    }
    process->threads.count = kept;
}

void pk_census_retire(struct pk_census *census, uint64_t time_ns)
{
    size_t kept = 0;
    pk_vec_each(at, &census->processes) {
        struct pk_census_process *process = *at;
        retire_threads(census, process, time_ns);
        if (!process->is_gone) {
            census->processes.items[kept++] = process;
            continue;
        }
        census->recent_exits++;
        if (!process->is_orphan)
            census->unexplained_ns -= (int64_t)(process->cpu_ns + process->reaped_ns);
        if (census->setup.filter)
            pk_pid_filter_remove(census->setup.filter, process->pid);
        pk_vec_free(&process->threads);
        forget(&census->by_pid, process->pid, process);
    }
    census->processes.count = kept;
}

/* ---- Records ---- */

static void note_birth(struct pk_census *census, const struct pk_census_change *change)
{
    struct pk_census_thread *parent = find_thread(census, change->parent_pid, change->parent_tid);
    if (change->pid == change->tid) {
        add_process(census, change->pid, false);
        if (parent)
            find_process(census, change->parent_pid)->has_forked = true;
    }
    struct pk_census_thread *child = add_thread(census, change->pid, change->tid, false);
    child->read_ns = change->time_ns;
    if (parent) {
        memcpy(child->account.owed.comm, parent->account.owed.comm, PK_COMM_SIZE);
        parent->ticks = 0;
    }
    census->accounts.births++;
}

/* Whether the process may be slow to end. */
static bool note_exit(struct pk_census *census, const struct pk_census_change *change)
{
    struct pk_census_thread *thread = find_thread(census, change->pid, change->tid);
    if (!thread)
        return false;
    struct pk_census_process *process = find_process(census, change->pid);
    pk_census_end_thread(process, thread, change->time_ns);
    if (!process->living || !census->setup.follows_births)
        pk_census_catch_up(census, process, 0);
    const struct pk_census_process *parent = find_process(census, change->parent_pid);
    process->is_orphan = !parent || !parent->living || parent->ignores_children;
    bool is_command = !census->setup.attached && process == census->processes.items[0];
    census->orphan_exits += process->is_orphan && !process->living && !is_command;
    return !process->living && process->cpu_ns > SLOW_TO_END_NS;
}

static void note_name(struct pk_census *census, const struct pk_census_change *change)
{
    struct pk_census_thread *thread = find_thread(census, change->pid, change->tid);
    /* Its birth was lost, or it has called exec and taken the place of its process's leader. */
    if ((!thread || thread->ended_ns) && census->setup.follows_births)
        thread = add_thread(census, change->pid, change->tid, find_process(census, change->pid));
    if (!thread)
        return;
    struct pk_census_process *process = find_process(census, change->pid);
    if (process->threads.count == 1 && thread->account.owed.comm[0]) {
        pk_census_catch_up(census, process, pk_monotonic_ns() - change->time_ns);
        pk_accounts_close(&census->accounts, &thread->account);
    }
    memcpy(thread->account.owed.comm, change->comm, PK_COMM_SIZE);
}

void pk_census_note(struct pk_census *census, const struct perf_event_header *record)
{
    bool is_birth = record->type == PERF_RECORD_FORK && census->setup.follows_births;
    struct pk_census_change change = {.type = record->type,
                                      .time_ns = pk_record_trailer(record)->time_ns};
    if (is_birth || record->type == PERF_RECORD_EXIT) {
        const struct pk_task_record *task = (const void *)record;
        change.pid = task->pid;
        change.tid = task->tid;
        change.parent_pid = task->parent_pid;
        change.parent_tid = task->parent_tid;
    } else if (record->type == PERF_RECORD_COMM) {
        const struct pk_comm_record *named = (const void *)record;
        change.pid = named->pid;
        change.tid = named->tid;
        snprintf(change.comm, sizeof change.comm, "%s", named->comm);
    } else {
        return;
    }
    pk_vec_push(&census->changes, change);
}

static int by_time(const void *first, const void *second)
{
    const struct pk_census_change *a = first, *b = second;
    return PK_COMPARE(a->time_ns, b->time_ns);
}

uint32_t pk_census_advance(struct pk_census *census, uint64_t until_ns)
{
    pk_vec_sort(&census->changes, by_time);
    PK_LOCKED(&census->lock);
    uint32_t blurred = 0;
    size_t kept = 0;
    pk_vec_each(change, &census->changes) {
        if (change->time_ns >= until_ns) {
            census->changes.items[kept++] = *change;
        } else if (change->type == PERF_RECORD_FORK) {
            note_birth(census, change);
            blurred++;
        } else if (change->type == PERF_RECORD_EXIT) {
            blurred += note_exit(census, change) && census->setup.filter;
        } else {
            note_name(census, change);
        }
    }
    census->changes.count = kept;
    return blurred;
}

void pk_census_list_threads(struct pk_census *census, pk_u32_vec *tids)
{
    PK_LOCKED(&census->lock);
    pk_vec_each(process, &census->processes)
        pk_vec_each(thread, &(*process)->threads)
            if (!(*thread)->ended_ns)
                pk_vec_push(tids, (uint32_t)(*thread)->account.owed.tid);
}

bool pk_census_has_process(struct pk_census *census, int32_t pid)
{
    pk_vec_each(change, &census->changes)
        if (change->pid == pid)
            return true;
    PK_LOCKED(&census->lock);
    return find_process(census, pid);
}

bool pk_census_tick(struct pk_census *census, int32_t pid, int32_t tid)
{
    PK_LOCKED(&census->lock);
    struct pk_census_thread *thread = find_thread(census, pid, tid);
    bool was_steady = thread && thread->ticks == STEADY_TICKS;
    if (thread && !was_steady)
        thread->ticks++;
    return was_steady;
}

bool pk_census_is_steady(struct pk_census *census, int32_t pid, int32_t tid)
{
    PK_LOCKED(&census->lock);
    const struct pk_census_thread *thread = find_thread(census, pid, tid);
    return thread && !thread->ended_ns && thread->ticks == STEADY_TICKS;
}

bool pk_census_admit_estimate(struct pk_census *census, uint64_t weight_ns)
{
    PK_LOCKED(&census->lock);
    return pk_accounts_admit_estimate(&census->accounts, weight_ns);
}

bool pk_census_sampled(struct pk_census *census, int32_t pid, int32_t tid, uint64_t period_ns)
{
    PK_LOCKED(&census->lock);
    struct pk_census_thread *thread = find_thread(census, pid, tid);
    pk_accounts_pay(&census->accounts, thread ? &thread->account : NULL, period_ns);
    return thread && thread->ended_ns;
}
