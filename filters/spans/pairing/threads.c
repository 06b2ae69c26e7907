/* The threads that have something open, from birth through exec to exit. */
#include <assert.h>

#include "filters/spans/pairing/pairer.h"

enum {
    FEWEST_TO_SWEEP = 1024,
    LONGEST_EXIT_NS = 1000000000, /* from a thread's exit record to its last switch */
};

struct pk_paired_thread *pk_pairer_add_thread(struct pk_spans *spans, uint64_t key, int32_t tid)
{
    assert(tid > 0);
    struct pk_paired_thread *thread = PK_NEW(struct pk_paired_thread);
    thread->id = (struct pk_span_thread){PK_NO_PID, tid, 0};
    thread->key = key;
    thread->index = spans->threads.count;
    thread->phase = PK_PHASE_UNKNOWN;
    thread->cpu = PK_NO_CPU;
    TAILQ_INIT(&thread->nested);
    TAILQ_INIT(&thread->left);
    pk_vec_push(&spans->threads, thread);
    pk_map_put_pointer(&spans->thread_of_key, key, thread);
    return thread;
}

struct pk_span_thread pk_pairer_thread_id(struct pk_spans *spans, uint32_t row)
{
    const struct pk_thread *thread = &spans->dictionary->threads[row];
    return row ? (struct pk_span_thread){thread->pid, thread->tid,
                                         pk_pairer_string(spans, thread->comm)}
               : (struct pk_span_thread){PK_NO_PID, PK_NO_PID, 0};
}

struct pk_paired_thread *pk_pairer_own_thread(struct pk_spans *spans, uint32_t row)
{
    struct pk_span_thread id = pk_pairer_thread_id(spans, row);
    if (id.tid <= 0)
        return NULL;
    struct pk_paired_thread *thread = pk_pairer_thread(spans, (uint64_t)id.tid);
    thread->id.pid = id.pid;
    thread->id.comm = thread->id.comm && spans->has_switch_events ? thread->id.comm : id.comm;
    thread->is_target |= id.pid != PK_NO_PID;
    thread->is_followed |= pk_pairer_follows(spans, id.pid);
    return thread;
}

uint64_t pk_pairer_unseen_start(const struct pk_spans *spans, const struct pk_paired_thread *thread,
                                uint64_t end_ns)
{
    bool saw_all = !pk_pairer_may_lack(spans, 0) && !spans->gaps->has_unplaced;
    return saw_all ? PK_MIN(PK_MAX(spans->first_ns, thread->born_ns), end_ns) : end_ns;
}

static void cut_code(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns)
{
    pk_open_spans_cut(spans, &thread->left, end_ns);
    pk_open_spans_cut(spans, &thread->nested, end_ns);
}

void pk_pairer_drop_thread(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns)
{
    assert(spans->threads.items[thread->index] == thread);
    pk_states_end(spans, thread, end_ns);
    pk_syscalls_cut(spans, thread, end_ns);
    cut_code(spans, thread, end_ns);
    struct pk_paired_thread *last = spans->threads.items[--spans->threads.count];
    spans->threads.items[last->index = thread->index] = last;
    pk_map_remove(&spans->thread_of_key, thread->key);
    pk_vec_free(&thread->ran_instead);
    pk_span_edge_deinit(&thread->syscall.begin);
    free(thread);
}

static bool is_idle(const struct pk_spans *spans, const struct pk_paired_thread *thread)
{
    if (thread->exit_ns)
        return pk_elapsed_ns(thread->exit_ns, spans->last_ns) > LONGEST_EXIT_NS;
    bool has_state = thread->was_seen && (thread->is_target || !spans->has_outsiders);
    return !has_state && thread->phase != PK_PHASE_RUNNING && !thread->in_syscall &&
           TAILQ_EMPTY(&thread->nested) && TAILQ_EMPTY(&thread->left);
}

void pk_pairer_sweep_threads(struct pk_spans *spans)
{
    if (spans->threads.count < spans->sweep_at + FEWEST_TO_SWEEP)
        return;
    for (size_t i = spans->threads.count; i--;)
        if (is_idle(spans, spans->threads.items[i]))
            pk_pairer_drop_thread(spans, spans->threads.items[i], spans->last_ns);
    spans->sweep_at = 2 * spans->threads.count;
}

/* ---- Birth, exec and exit ---- */

static struct pk_paired_thread *give_birth(struct pk_spans *spans, uint64_t key, uint64_t time_ns)
{
    struct pk_paired_thread *thread = pk_pairer_thread(spans, key);
    if (thread->exit_ns) {
        pk_pairer_drop_thread(spans, thread, time_ns);
        thread = pk_pairer_thread(spans, key);
    }
    thread->born_ns = thread->born_ns ?: time_ns;
    return thread;
}

/* It goes on running for a while, which only sched_switch shows. */
static void exit_thread(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t time_ns)
{
    thread->exit_ns = time_ns;
    if (spans->has_switch_events && thread->phase != PK_PHASE_UNKNOWN) {
        pk_syscalls_cut(spans, thread, time_ns);
        cut_code(spans, thread, time_ns);
    } else {
        pk_pairer_drop_thread(spans, thread, time_ns);
    }
}

/* The only thread of a process that lives through an exec is the one that called it. */
static struct pk_paired_thread *find_survivor(const struct pk_spans *spans,
                                              const struct pk_paired_thread *leader)
{
    pk_vec_each(item, &spans->threads) {
        struct pk_paired_thread *other = *item;
        if (other != leader && other->id.pid == leader->id.tid && !other->exit_ns &&
            (other->in_syscall ? strstr(pk_spans_text(spans, other->syscall.name), "execve") != NULL
                               : other->phase == PK_PHASE_RUNNING))
            return other;
    }
    return NULL;
}

/* As the kernel does, when the caller of exec was not the first thread of its process. */
static void exchange_tids(struct pk_spans *spans, struct pk_paired_thread *leader,
                          struct pk_paired_thread *caller)
{
    uint64_t key = leader->key;
    int32_t tid = leader->id.tid;
    struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, caller->cpu);
    if (cpu && cpu->running == caller->key)
        cpu->running = key;
    pk_map_put_pointer(&spans->thread_of_key, leader->key = caller->key, leader);
    pk_map_put_pointer(&spans->thread_of_key, caller->key = key, caller);
    caller->id.tid = tid;
    caller->id.comm = leader->id.comm;
}

struct pk_paired_thread *pk_pairer_exec(struct pk_spans *spans, struct pk_paired_thread *thread,
                                        uint64_t time_ns)
{
    bool is_caller = !thread->exit_ns && (thread->born_ns || thread->phase == PK_PHASE_RUNNING);
    struct pk_paired_thread *caller = is_caller ? NULL : find_survivor(spans, thread);
    if (caller) {
        exchange_tids(spans, thread, caller);
        exit_thread(spans, thread, thread->exit_ns ?: time_ns);
        thread = caller;
    }
    thread->exit_ns = 0;
    thread->born_ns = thread->born_ns ?: time_ns;
    cut_code(spans, thread, time_ns);
    return thread;
}

void pk_pairer_follow_task(struct pk_spans *spans, const struct pk_sideband *record)
{
    struct pk_span_thread id = pk_pairer_thread_id(spans, record->thread);
    if (record->type == PK_SIDEBAND_MMAP) {
        /* Only a 32-bit program has its vDSO below 4 GiB. */
        if (!strcmp(pk_string(spans->dictionary, record->path), "[vdso]"))
            pk_syscalls_set_compat(spans, id, record->address <= UINT32_MAX);
        return;
    }
    if (record->type == PK_SIDEBAND_FORK && record->time_ns && id.pid != record->other_pid) {
        struct pk_span_thread parent = {record->other_pid, record->other_tid, 0};
        pk_syscalls_set_compat(spans, id, pk_syscalls_is_compat(spans, parent));
    }
    if (!spans->in_window || record->time_ns == PK_NO_TIME || id.tid <= 0)
        return;
    if (record->type == PK_SIDEBAND_FORK)
        give_birth(spans, (uint64_t)id.tid, record->time_ns);
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, record->thread);
    if (record->type == PK_SIDEBAND_COMM)
        thread->id.comm = id.comm;
    if (record->type == PK_SIDEBAND_EXIT)
        exit_thread(spans, thread, record->time_ns);
    else if (record->flags & PK_SIDEBAND_EXEC)
        pk_pairer_exec(spans, thread, record->time_ns);
}

static void add_fork(struct pk_spans *spans, struct pk_bound_event *bound,
                     const struct pk_trace_event *event)
{
    uint64_t child;
    if (!pk_bound_number(spans, bound, event, 0, &child) || (int32_t)child <= 0)
        return;
    struct pk_paired_thread *thread =
        give_birth(spans, pk_pairer_kernel_key(spans, (int32_t)child), event->time_ns);
    struct pk_span_thread parent = pk_pairer_thread_id(spans, event->thread);
    if (parent.pid == PK_NO_PID)
        pk_syscalls_set_compat(spans, thread->id, pk_syscalls_is_compat(spans, parent));
}

static void add_exec(struct pk_spans *spans, struct pk_bound_event *bound,
                     const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, event->thread), *caller;
    uint64_t old_tid;
    if (!thread)
        return;
    /* A trace may have no pids, which find_survivor() goes by. */
    if (pk_bound_number(spans, bound, event, 0, &old_tid) && !spans->has_namespace &&
        (caller = pk_map_get_pointer(&spans->thread_of_key, old_tid)) && caller != thread &&
        !caller->exit_ns) {
        caller->id.pid = thread->id.tid;
        thread->exit_ns = thread->exit_ns ?: event->time_ns;
    }
    pk_pairer_exec(spans, thread, event->time_ns);
}

static void add_exit(struct pk_spans *spans, struct pk_bound_event *bound,
                     const struct pk_trace_event *event)
{
    (void)bound;
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, event->thread);
    if (thread)
        exit_thread(spans, thread, event->time_ns);
}

const struct pk_event_role pk_thread_roles[] = {
    {"sched_process_fork", PK_ALL_SPANS, add_fork, .fields = {"child_pid"}},
    {"sched_process_exec", PK_ALL_SPANS, add_exec, .fields = {"old_pid"}},
    {"sched_process_exit", PK_ALL_SPANS, .handler = add_exit},
    {0},
};
