/*
 * Scheduling. Perfetto takes a thread's state to last until its next, and has no state for "not
 * known". So a stand-in named "unknown" takes over the CPU of a thread that goes out of view.
 */
#include "reporters/export/perfetto/perfetto.h"

typedef Perfetto__GenericKernelTaskStateEvent__TaskState task_state;
#define STATE(name) PERFETTO__GENERIC_KERNEL_TASK_STATE_EVENT__TASK_STATE__TASK_STATE_##name

/* Plus the CPU. Linux has no tid above 2^22. */
#define FIRST_STAND_IN_TID (1 << 30)

struct change {
    uint64_t time_ns;
    size_t turn;
    uint32_t cpu, task;
    int32_t tid;
    task_state state; /* UNKNOWN where the stand-in takes over from the thread */
};

struct thread {
    struct change latest;
    size_t batch; /* in which that was made; it is then the change of index `latest.turn` */
};

struct pk_perfetto_states {
    struct pk_output *out;
    const struct pk_timeline *timeline;
    struct pk_map number_of_tid; /* in `threads`, from 1 */
    PK_VEC(struct thread) threads;
    PK_VEC(struct change) changes; /* of the batch */
    size_t batch;
    pk_u8_vec is_taken; /* by CPU: a real thread has run there since the stand-in did */
    struct pk_arena arena;
};

struct pk_perfetto_states *pk_perfetto_states_create(struct pk_output *out,
                                                     const struct pk_timeline *timeline)
{
    struct pk_perfetto_states *states = PK_NEW(struct pk_perfetto_states);
    *states = (struct pk_perfetto_states){.out = out, .timeline = timeline, .batch = 1};
    return states;
}

void pk_perfetto_states_destroy(struct pk_perfetto_states *states)
{
    pk_map_deinit(&states->number_of_tid);
    pk_vec_free(&states->threads);
    pk_vec_free(&states->changes);
    pk_vec_free(&states->is_taken);
    pk_arena_deinit(&states->arena);
    free(states);
}

static struct thread *thread_of(struct pk_perfetto_states *states, int32_t tid)
{
    uint64_t number = pk_map_get(&states->number_of_tid, (uint32_t)tid);
    if (!number) {
        pk_vec_extend(&states->threads, number = states->threads.count + 1);
        pk_map_put(&states->number_of_tid, (uint32_t)tid, number);
    }
    return &states->threads.items[number - 1];
}

static void add_change(struct pk_perfetto_states *states, struct change change)
{
    struct thread *thread = thread_of(states, change.tid);
    bool is_at_once = thread->batch && thread->latest.time_ns == change.time_ns;
    if (is_at_once && thread->latest.state == change.state)
        return;
    /* A state of no length is left out. */
    if (is_at_once && thread->batch == states->batch) {
        change.turn = thread->latest.turn;
        states->changes.items[change.turn] = change;
    } else {
        change.turn = states->changes.count;
        pk_vec_push(&states->changes, change);
    }
    *thread = (struct thread){change, states->batch};
}

static task_state state_of(const struct pk_span *span)
{
    return span->kind == PK_SPAN_RUNNING             ? STATE(RUNNING)
           : span->kind == PK_SPAN_RUNQUEUE          ? STATE(RUNNABLE)
           : span->state == PK_STATE_UNINTERRUPTIBLE ? STATE(UNINTERRUPTIBLE_SLEEP)
           : span->state == PK_STATE_STOPPED         ? STATE(STOPPED)
                                                     : STATE(INTERRUPTIBLE_SLEEP);
}

void pk_perfetto_add_state(struct pk_perfetto_states *states, const struct pk_span *span,
                           uint32_t task, bool has_ended)
{
    bool runs = span->kind == PK_SPAN_RUNNING;
    /* Of a wait whose start was not seen, the state is not known either. */
    if (span->thread.tid <= 0 || (runs && span->cpu == PK_NO_CPU) ||
        (span->kind == PK_SPAN_WAIT && !span->state))
        return;
    struct change change = {.time_ns = span->start_ns,
                            .cpu = span->cpu == PK_NO_CPU ? 0 : span->cpu,
                            .task = task,
                            .tid = span->thread.tid,
                            .state = state_of(span)};
    add_change(states, change);
    if (!runs || !has_ended)
        return;
    /* It holds only if no state follows at once. */
    change.time_ns += span->duration_ns;
    change.state = span->ends_thread ? STATE(DESTROYED) : STATE(UNKNOWN);
    add_change(states, change);
}

/* At one time, a CPU is left before it is taken. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = PK_COMPARE(a->time_ns, b->time_ns);
    order = order ?: PK_COMPARE(a->state == STATE(RUNNING), b->state == STATE(RUNNING));
    return order ?: PK_COMPARE(a->turn, b->turn);
}

static void write_change(struct pk_perfetto_states *states, const struct change *change)
{
    bool is_known = change->state != STATE(UNKNOWN);
    const char *comm = is_known ? pk_timeline_comm(states->timeline, change->task) : "unknown";
    Perfetto__GenericKernelTaskStateEvent event = PERFETTO__GENERIC_KERNEL_TASK_STATE_EVENT__INIT;
    PK_SET(&event, cpu, (int32_t)change->cpu);
    PK_SET(&event, tid, is_known ? change->tid : FIRST_STAND_IN_TID + (int64_t)change->cpu);
    PK_SET(&event, state, is_known ? change->state : STATE(RUNNING));
    event.comm = pk_protobuf_text(&states->arena, comm ?: "", comm ? strlen(comm) : 0);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.generic_kernel_task_state_event = &event;
    pk_perfetto_write_packet(states->out, &packet, PK_PERFETTO_PLAIN_SEQUENCE, change->time_ns);
    pk_arena_clear(&states->arena);
}

/* Perfetto refuses a thread that starts to run while it is running. */
static bool is_news(struct pk_perfetto_states *states, const struct change *change)
{
    pk_vec_extend(&states->is_taken, (size_t)change->cpu + 1);
    uint8_t *is_taken = &states->is_taken.items[change->cpu];
    if (change->state != STATE(UNKNOWN)) {
        *is_taken |= change->state == STATE(RUNNING);
        return true;
    }
    bool was_taken = *is_taken;
    *is_taken = false;
    return was_taken;
}

void pk_perfetto_flush_states(struct pk_perfetto_states *states)
{
    pk_vec_sort(&states->changes, compare_changes);
    pk_vec_each(change, &states->changes)
        if (is_news(states, change))
            write_change(states, change);
    states->changes.count = 0;
    states->batch++;
}
