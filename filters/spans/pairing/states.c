/*
 * Running, runnable and blocked: from the scheduler's tracepoints, or else from switch records and
 * off-CPU samples. A change that cannot follow the state before it shows that records are missing.
 */
#include <assert.h>

#include "filters/spans/pairing/pairer.h"
#include "format/support/scanner.h"

enum {
    /* How long a thread may take to leave its CPU after the wake-up that it is about to wait for.
     */
    LONGEST_RACE_NS = 1000000,
    DEAD = PK_SPAN_STATES,
};

static uint32_t name_of_wait(struct pk_spans *spans, const struct pk_paired_thread *thread)
{
    return thread->wait_name.call
               ?: pk_strings_intern_text(&spans->texts, thread->state ? "[sleeping]" : "[waiting]");
}

bool pk_states_span(struct pk_spans *spans, const struct pk_paired_thread *thread, uint64_t end_ns,
                    struct pk_span *span)
{
    enum pk_span_kind kind = (enum pk_span_kind)thread->phase;
    bool is_outsider = spans->has_outsiders && !thread->is_target;
    if (thread->phase == PK_PHASE_UNKNOWN || !pk_pairer_wants(spans, kind) ||
        (is_outsider && !spans->options.with_outsiders))
        return false;
    bool is_off = kind != PK_SPAN_RUNNING, waits = kind == PK_SPAN_WAIT;
    *span = (struct pk_span){
        .kind = kind,
        .state = thread->state,
        .name = waits ? name_of_wait(spans, thread) : thread->id.comm,
        .caller = waits ? thread->wait_name.caller : 0,
        .thread = thread->id,
        .cpu = thread->cpu,
        .start_ns = thread->since_ns,
        .duration_ns = pk_elapsed_ns(thread->since_ns, end_ns),
        .is_partial = thread->lacks_start || pk_pairer_may_lack(spans, thread->losses),
        .lacks_start = thread->lacks_start,
        .ends_thread = thread->is_leaving && !is_off,
        .is_outsider = is_outsider,
        .stack = is_off ? thread->stack : (struct pk_stack_ref){0},
        .waker = is_off && thread->has_waker ? &thread->waker : NULL,
        .delayed = kind == PK_SPAN_RUNQUEUE ? thread : NULL,
    };
    return true;
}

static inline void end_state(struct pk_spans *spans, const struct pk_paired_thread *thread,
                             uint64_t end_ns, bool is_cut)
{
    struct pk_span span;
    if (!(spans->options.kinds & PK_SPAN_BIT(thread->phase)) ||
        !pk_states_span(spans, thread, end_ns, &span))
        return;
    span.is_partial |= is_cut;
    pk_pairer_deliver(spans, &span);
}

/* The state has ended unseen, and the next began unseen. */
static void lose_track(struct pk_spans *spans, struct pk_paired_thread *thread)
{
    end_state(spans, thread, PK_MAX(thread->since_ns, thread->sampled_ns), true);
    thread->phase = PK_PHASE_UNKNOWN;
    thread->has_waker = false;
    thread->stack.id = 0;
    thread->wait_name = (struct pk_wait_name){0};
}

static inline void begin_state(const struct pk_spans *spans, struct pk_paired_thread *thread,
                               enum pk_thread_phase phase, enum pk_span_state state,
                               uint64_t time_ns)
{
    thread->phase = phase;
    thread->state = state;
    thread->since_ns = thread->counted_ns = time_ns;
    thread->losses = spans->losses;
    thread->was_seen = true;
    thread->is_leaving = false;
    thread->lacks_start = false;
    thread->sampled_ns = thread->ran_instead.count = 0;
}

/* For a record that ends `phase`, in a thread that was not known to be in it. */
static void assume(struct pk_spans *spans, struct pk_paired_thread *thread,
                   enum pk_thread_phase phase, uint64_t time_ns)
{
    lose_track(spans, thread);
    uint64_t since_ns = thread->was_seen ? time_ns : pk_pairer_unseen_start(spans, thread, time_ns);
    begin_state(spans, thread, phase, PK_STATE_NONE, since_ns);
    thread->lacks_start = true;
}

void pk_states_end(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns)
{
    bool ran_to_exit = thread->exit_ns && thread->phase == PK_PHASE_RUNNING;
    if (thread->exit_ns)
        end_ns = PK_MAX(thread->exit_ns, thread->since_ns);
    else if (pk_pairer_may_lack(spans, thread->losses))
        end_ns = thread->since_ns;
    thread->is_leaving = ran_to_exit;
    end_state(spans, thread, thread->sampled_ns ?: end_ns, !ran_to_exit);
    thread->phase = PK_PHASE_UNKNOWN;
}

/* ---- Changes ---- */

static void set_stack(struct pk_spans *spans, struct pk_paired_thread *thread, uint32_t stack,
                      uint32_t row)
{
    thread->stack = pk_pairer_stack(spans, stack, row);
    if (thread->phase != PK_PHASE_BLOCKED || !pk_pairer_wants(spans, PK_SPAN_WAIT))
        return;
    thread->wait_name =
        stack || spans->traced_stack ? pk_pairer_name_wait(spans, stack) : (struct pk_wait_name){0};
    if (!thread->wait_name.call && thread->in_syscall)
        thread->wait_name.call = thread->syscall.name;
}

static void switch_out(struct pk_spans *spans, struct pk_paired_thread *thread, uint32_t cpu,
                       enum pk_span_state state, uint64_t time_ns)
{
    if (thread->phase != PK_PHASE_RUNNING || thread->cpu != cpu)
        assume(spans, thread, PK_PHASE_RUNNING, time_ns);
    thread->cpu = cpu;
    thread->is_leaving = (unsigned)state == DEAD;
    end_state(spans, thread, time_ns, false);
    if (thread->is_leaving)
        state = PK_STATE_SLEEP;
    begin_state(spans, thread, state == PK_STATE_PREEMPTED ? PK_PHASE_RUNNABLE : PK_PHASE_BLOCKED,
                state, time_ns);
    thread->has_waker = false;
    if (state == PK_STATE_PREEMPTED || time_ns - thread->early_wake_ns > LONGEST_RACE_NS)
        thread->early_wake_ns = 0;
}

static void wake(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t time_ns)
{
    assert(thread->phase == PK_PHASE_BLOCKED);
    thread->has_waker = spans->options.details & PK_DETAIL_WAKERS;
    end_state(spans, thread, time_ns, false);
    begin_state(spans, thread, PK_PHASE_RUNNABLE, PK_STATE_WOKEN, time_ns);
}

/* Where it does not, every wait lasts until its thread runs. */
static bool expects_wakeups(const struct pk_spans *spans)
{
    return spans->has_switch_events && spans->has_wakeups && !spans->has_only_own &&
           (spans->saw_wakeup || !spans->has_filtered_wakeups);
}

static void switch_in(struct pk_spans *spans, struct pk_paired_thread *thread, uint32_t cpu,
                      uint64_t time_ns)
{
    bool lacks_wakeup = false;
    if (thread->phase == PK_PHASE_BLOCKED && thread->early_wake_ns) {
        /* No record says when the wake-up took effect. */
        wake(spans, thread, thread->since_ns);
        thread->lacks_start = true;
    } else if (thread->phase == PK_PHASE_BLOCKED) {
        lacks_wakeup = expects_wakeups(spans);
    } else if (!thread->was_seen && thread->born_ns && !spans->losses &&
               !spans->has_switch_events) {
        begin_state(spans, thread, PK_PHASE_RUNNABLE, PK_STATE_WOKEN, thread->born_ns);
    } else if (thread->phase == PK_PHASE_UNKNOWN || thread->phase == PK_PHASE_RUNNING) {
        assume(spans, thread, spans->has_wakeups ? PK_PHASE_RUNNABLE : PK_PHASE_BLOCKED, time_ns);
    }
    /* A preempted thread stays in its CPU's queue; a woken one is put in that of its next CPU. */
    if (thread->phase == PK_PHASE_RUNNABLE) {
        if (thread->state == PK_STATE_PREEMPTED && thread->cpu != cpu)
            pk_cpus_count(spans, thread, time_ns);
        thread->cpu = cpu;
    }
    end_state(spans, thread, time_ns, lacks_wakeup);
    begin_state(spans, thread, PK_PHASE_RUNNING, PK_STATE_NONE, time_ns);
    thread->cpu = cpu;
    thread->early_wake_ns = 0;
    thread->has_waker = false;
}

/* The CPU goes from the thread with the key `previous`, which is `id`, to `next`. 0 is unknown. */
static inline void hand_over(struct pk_spans *spans, uint32_t number, uint64_t previous,
                             struct pk_span_thread id, uint64_t next, uint64_t time_ns)
{
    struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, number);
    if (!cpu)
        return;
    /* In merged parts, a switch between two of them is there twice, each time with one blank. */
    if (cpu->running != previous && (previous || !spans->gaps->has_blanks)) {
        struct pk_paired_thread *gone = pk_map_get_pointer(&spans->thread_of_key, cpu->running);
        bool left_unseen = gone && gone->phase == PK_PHASE_RUNNING && gone->cpu == number;
        if (left_unseen && gone->exit_ns)
            pk_states_end(spans, gone, time_ns);
        else if (left_unseen)
            lose_track(spans, gone);
        /* The thread that leaves came unseen, and so was not there from the start. */
        struct pk_paired_thread *came = pk_map_get_pointer(&spans->thread_of_key, previous);
        if (came && cpu->running)
            came->was_seen = true;
    }
    if (spans->options.details & PK_DETAIL_RAN_INSTEAD) {
        if (!previous || cpu->running != previous || pk_pairer_may_lack(spans, cpu->losses))
            id = (struct pk_span_thread){PK_NO_PID, PK_NO_PID, 0};
        pk_cpus_add_slice(spans, number, (struct pk_cpu_slice){time_ns, id});
    }
    cpu->running = next;
    cpu->losses = spans->losses;
}

void pk_states_resume(struct pk_spans *spans, struct pk_paired_thread *thread, uint32_t number,
                      uint64_t time_ns)
{
    struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, number);
    bool sees_switches = spans->has_switch_events || spans->waits.has_states;
    if (!cpu || thread->phase != PK_PHASE_UNKNOWN || !sees_switches || spans->has_namespace)
        return;
    begin_state(spans, thread, PK_PHASE_RUNNING, PK_STATE_NONE, time_ns);
    thread->lacks_start = true;
    thread->cpu = number;
    cpu->running = thread->key;
    cpu->losses = spans->losses;
}

/* ---- Tracepoints ---- */

enum {
    PREVIOUS_TID,
    NEXT_TID,
    PREVIOUS_STATE,
    PREVIOUS_COMM,
    NEXT_COMM,
};

enum {
    TID,
    TARGET_CPU,
    COMM,
};

/* An enum pk_span_state, or DEAD. */
static unsigned state_of_letters(struct pk_bytes letters)
{
    if (pk_text_starts(letters, "R") || pk_text_has(letters, '+'))
        return PK_STATE_PREEMPTED;
    if (pk_text_has(letters, 'X') || pk_text_has(letters, 'Z') || pk_text_has(letters, 'x'))
        return DEAD;
    if (pk_text_has(letters, 'T') || pk_text_has(letters, 't'))
        return PK_STATE_STOPPED;
    /* With N, it is an idle kernel thread. */
    return pk_text_has(letters, 'D') && !pk_text_has(letters, 'N') ? PK_STATE_UNINTERRUPTIBLE
                                                                   : PK_STATE_SLEEP;
}

/* Kernels number the states differently, and agree on the letters that their formats print. */
static unsigned previous_state(struct pk_spans *spans, const struct pk_bound_event *bound,
                               const struct pk_trace_event *event)
{
    uint64_t number;
    if (event->form != PK_PAYLOAD_RAW ||
        !pk_bound_number(spans, bound, event, PREVIOUS_STATE, &number)) {
        struct pk_field_value value = pk_bound_value(spans, bound, event, PREVIOUS_STATE);
        if (value.kind != PK_VALUE_NUMBER)
            return state_of_letters(value.bytes);
        number = value.number;
    }
    uint64_t state = pk_map_get(&spans->state_of_number, number);
    if (!state) {
        static const char lowest_bits[] = "SDTtXZPI";
        struct pk_bytes letters =
            pk_trace_label(spans->decoder, event, bound->fields[PREVIOUS_STATE].id);
        if (!letters.size)
            letters = (struct pk_bytes){
                number & UINT8_MAX ? &lowest_bits[__builtin_ctzll(number)] : "R", 1};
        pk_map_put(&spans->state_of_number, number, state = state_of_letters(letters));
    }
    return (unsigned)state;
}

/* A thread's name seldom changes, so this compares before it looks one up. */
static inline void read_comm(struct pk_spans *spans, struct pk_paired_thread *thread,
                             const struct pk_bound_event *bound, const struct pk_trace_event *event,
                             size_t field)
{
    const struct pk_field_location *at = &bound->fields[field].location;
    bool is_in_place = event->form == PK_PAYLOAD_RAW && at->text_size == sizeof thread->raw_comm &&
                       at->offset + sizeof thread->raw_comm <= event->payload.size;
    const char *raw = is_in_place ? event->payload.data + at->offset : NULL;
    if (raw && !memcmp(raw, thread->raw_comm, sizeof thread->raw_comm)) {
        thread->id.comm = thread->raw_comm_text;
        return;
    }
    struct pk_field_value value = pk_bound_value(spans, bound, event, field);
    if (value.kind == PK_VALUE_TEXT)
        thread->id.comm = pk_pairer_intern(spans, value.bytes);
    if (raw) {
        memcpy(thread->raw_comm, raw, sizeof thread->raw_comm);
        thread->raw_comm_text = thread->id.comm;
    }
}

static inline struct pk_paired_thread *named_thread(struct pk_spans *spans, uint64_t tid)
{
    return (int32_t)tid > 0 ? pk_pairer_thread(spans, pk_pairer_kernel_key(spans, (int32_t)tid))
                            : NULL;
}

/* The same, but NULL for one that may come and go unseen. */
static inline struct pk_paired_thread *followed_thread(struct pk_spans *spans, uint64_t tid)
{
    if (!spans->follows_some)
        return named_thread(spans, tid);
    struct pk_paired_thread *thread =
        pk_map_get_pointer(&spans->thread_of_key, pk_pairer_kernel_key(spans, (int32_t)tid));
    return thread && thread->is_followed ? thread : NULL;
}

static struct pk_paired_thread *leaving_thread(struct pk_spans *spans, uint64_t tid, uint32_t row)
{
    const struct pk_thread *own = &spans->dictionary->threads[row];
    /* perf gives a record the ids of its own pid namespace, and fields have the kernel's. */
    if (own->tid != (int32_t)tid && own->tid > 0 && own->pid > 0 && (int32_t)tid > 0)
        spans->has_namespace = true;
    struct pk_paired_thread *thread =
        pk_pairer_follows(spans, own->pid) ? named_thread(spans, tid) : followed_thread(spans, tid);
    if (thread)
        thread->is_followed = true;
    if (thread && own->pid > 0 &&
        (own->tid == (int32_t)tid || (spans->has_namespace && own->tid > 0))) {
        thread->id.pid = own->pid;
        thread->id.tid = own->tid;
        thread->is_target = true;
    }
    return thread;
}

static void add_switch(struct pk_spans *spans, struct pk_bound_event *bound,
                       const struct pk_trace_event *event)
{
    uint64_t previous_tid, next_tid;
    if (!pk_bound_number(spans, bound, event, PREVIOUS_TID, &previous_tid) ||
        !pk_bound_number(spans, bound, event, NEXT_TID, &next_tid))
        return;
    struct pk_paired_thread *previous = leaving_thread(spans, previous_tid, event->thread);
    struct pk_paired_thread *next = followed_thread(spans, next_tid);
    struct pk_span_thread id = {0};
    if (previous) {
        read_comm(spans, previous, bound, event, PREVIOUS_COMM);
        id = previous->id;
    } else {
        id.comm = spans->idle_name;
    }
    uint64_t nobody = spans->follows_some || spans->gaps->has_blanks ? 0 : PK_IDLE_KEY;
    hand_over(spans, event->cpu, previous ? previous->key : nobody, id, next ? next->key : nobody,
              event->time_ns);
    if (previous) {
        unsigned state = previous_state(spans, bound, event);
        switch_out(spans, previous, event->cpu, state, event->time_ns);
        if (state != DEAD) {
            set_stack(spans, previous, event->stack, event->thread);
        } else if (previous != next) {
            previous->phase = PK_PHASE_UNKNOWN;
            pk_pairer_drop_thread(spans, previous, event->time_ns);
        }
    }
    if (next) {
        read_comm(spans, next, bound, event, NEXT_COMM);
        switch_in(spans, next, event->cpu, event->time_ns);
    }
}

static struct pk_paired_thread *woken_thread(struct pk_spans *spans,
                                             const struct pk_bound_event *bound,
                                             const struct pk_trace_event *event)
{
    uint64_t tid;
    struct pk_paired_thread *thread =
        spans->has_switch_events && pk_bound_number(spans, bound, event, TID, &tid)
            ? followed_thread(spans, tid)
            : NULL;
    spans->saw_wakeup = true;
    if (thread) {
        thread->is_target = true;
        if (!thread->id.comm)
            read_comm(spans, thread, bound, event, COMM);
    }
    return thread;
}

static void note_waker(struct pk_spans *spans, struct pk_paired_thread *thread,
                       const struct pk_trace_event *event)
{
    if (spans->options.details & PK_DETAIL_WAKERS)
        thread->waker = pk_waker_of(spans, event);
}

static void note_queue(struct pk_spans *spans, struct pk_paired_thread *thread,
                       const struct pk_bound_event *bound, const struct pk_trace_event *event)
{
    uint64_t cpu;
    if (thread->phase == PK_PHASE_RUNNABLE &&
        pk_bound_number(spans, bound, event, TARGET_CPU, &cpu) && cpu < PK_MAX_CPUS)
        thread->cpu = (uint32_t)cpu;
}

/* Where most wake-ups are missing, the rest end no wait, so that all waits mean the same. */
static void add_stray_wakeup(struct pk_spans *spans, struct pk_paired_thread *thread,
                             const struct pk_trace_event *event)
{
    if (thread->phase != PK_PHASE_BLOCKED || thread->has_waker)
        return;
    note_waker(spans, thread, event);
    thread->has_waker = spans->options.details & PK_DETAIL_WAKERS;
}

/* sched_waking comes first, in the waker, and perhaps before the thread has left its CPU. */
static void add_waking(struct pk_spans *spans, struct pk_bound_event *bound,
                       const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = woken_thread(spans, bound, event);
    if (!thread || (thread->phase == PK_PHASE_RUNNABLE && thread->state == PK_STATE_PREEMPTED))
        return;
    if (spans->has_only_own) {
        add_stray_wakeup(spans, thread, event);
        return;
    }
    /* If it left its CPU unseen, it may have been preempted, and so runnable for longer. */
    bool left_unseen = thread->was_seen && thread->phase == PK_PHASE_UNKNOWN;
    if (thread->phase == PK_PHASE_UNKNOWN || thread->phase == PK_PHASE_RUNNABLE)
        assume(spans, thread, PK_PHASE_BLOCKED, event->time_ns);
    note_waker(spans, thread, event);
    if (thread->phase == PK_PHASE_RUNNING) {
        thread->early_wake_ns = event->time_ns;
    } else {
        wake(spans, thread, event->time_ns);
        thread->lacks_start = left_unseen;
        note_queue(spans, thread, bound, event);
    }
}

/* sched_wakeup comes once the thread is in a queue, and often from an interrupt on that CPU. */
static void add_wakeup(struct pk_spans *spans, struct pk_bound_event *bound,
                       const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = woken_thread(spans, bound, event);
    if (!thread)
        return;
    if (spans->has_only_own) {
        add_stray_wakeup(spans, thread, event);
        return;
    }
    if (thread->phase == PK_PHASE_UNKNOWN)
        assume(spans, thread, PK_PHASE_BLOCKED, event->time_ns);
    if (thread->phase == PK_PHASE_BLOCKED) {
        if (!thread->early_wake_ns)
            note_waker(spans, thread, event);
        wake(spans, thread, event->time_ns);
    }
    thread->early_wake_ns = 0;
    note_queue(spans, thread, bound, event);
}

static void add_first_wakeup(struct pk_spans *spans, struct pk_bound_event *bound,
                             const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = woken_thread(spans, bound, event);
    if (!thread)
        return;
    lose_track(spans, thread);
    thread->exit_ns = 0;
    thread->born_ns = thread->born_ns ?: event->time_ns;
    read_comm(spans, thread, bound, event, COMM);
    begin_state(spans, thread, PK_PHASE_RUNNABLE, PK_STATE_WOKEN, event->time_ns);
    note_waker(spans, thread, event);
    thread->has_waker = spans->options.details & PK_DETAIL_WAKERS;
    note_queue(spans, thread, bound, event);
}

static void add_migration(struct pk_spans *spans, struct pk_bound_event *bound,
                          const struct pk_trace_event *event)
{
    uint64_t tid;
    if (!pk_bound_number(spans, bound, event, TID, &tid))
        return;
    struct pk_paired_thread *thread =
        pk_map_get_pointer(&spans->thread_of_key, pk_pairer_kernel_key(spans, (int32_t)tid));
    if (!thread || thread->phase != PK_PHASE_RUNNABLE)
        return;
    pk_cpus_count(spans, thread, event->time_ns);
    note_queue(spans, thread, bound, event);
}

static bool wants_ran_instead(struct pk_spans *spans, const char *event, uint32_t *name)
{
    (void)event;
    *name = 0;
    return spans->options.details & PK_DETAIL_RAN_INSTEAD;
}

#define WAKEUP_FIELDS .fields = {[TID] = "pid", [TARGET_CPU] = "target_cpu", [COMM] = "comm"}

const struct pk_event_role pk_state_roles[] = {
    {"sched_switch", PK_THREAD_STATE_SPANS, add_switch,
     .fields = {[PREVIOUS_TID] = "prev_pid",
                [NEXT_TID] = "next_pid",
                [PREVIOUS_STATE] = "prev_state",
                [PREVIOUS_COMM] = "prev_comm",
                [NEXT_COMM] = "next_comm"}},
    {"sched_waking", PK_THREAD_STATE_SPANS, add_waking, WAKEUP_FIELDS},
    {"sched_wakeup", PK_THREAD_STATE_SPANS, add_wakeup, WAKEUP_FIELDS},
    {"sched_wakeup_new", PK_THREAD_STATE_SPANS, add_first_wakeup, WAKEUP_FIELDS},
    {"sched_migrate_task", PK_THREAD_STATE_SPANS, add_migration,
     .fields = {[TID] = "pid", [TARGET_CPU] = "dest_cpu"}, wants_ran_instead},
    {0},
};

/* ---- Switch records and off-CPU samples ---- */

void pk_states_add_switch(struct pk_spans *spans, const struct pk_sideband *record)
{
    bool is_out = record->flags & PK_SIDEBAND_OUT;
    /* sched_switch comes first, but one that follows a thread misses the switches to it. */
    if (spans->has_switch_events && (is_out || spans->has_namespace))
        return;
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, record->thread);
    if (spans->has_switch_events && (!thread || thread->phase == PK_PHASE_RUNNING))
        return;
    struct pk_span_thread id = thread ? thread->id : pk_pairer_thread_id(spans, record->thread);
    uint64_t key = thread ? thread->key : id.tid ? 0 : PK_IDLE_KEY;
    hand_over(spans, record->cpu, is_out ? key : 0, id, is_out ? 0 : key, record->time_ns);
    if (thread && is_out) {
        switch_out(spans, thread, record->cpu,
                   record->flags & PK_SIDEBAND_PREEMPT ? PK_STATE_PREEMPTED : PK_STATE_SLEEP,
                   record->time_ns);
        set_stack(spans, thread, 0, 0);
    } else if (thread) {
        switch_in(spans, thread, record->cpu, record->time_ns);
    }
}

/* Tracepoints say nothing of a wait that began before the recording, until it ends. */
static void add_first_wait(struct pk_spans *spans, struct pk_paired_thread *thread,
                           const struct pk_sample *sample)
{
    if (!thread->was_seen && !(sample->flags & PK_SAMPLE_RUNNABLE)) {
        begin_state(
            spans, thread, PK_PHASE_BLOCKED, PK_STATE_SLEEP,
            PK_MAX(pk_wait_start_ns(sample->time_ns, sample->period), spans->window_start_ns));
        thread->cpu = sample->cpu;
        thread->lacks_start = true;
    } else if (!thread->sampled_ns) {
        return;
    }
    if (!thread->sampled_ns || !(sample->flags & PK_SAMPLE_CONTINUED))
        set_stack(spans, thread, sample->stack, sample->thread);
    thread->sampled_ns = sample->time_ns;
}

/* A sample comes before the switch record that ends its wait, and a long wait comes in pieces. */
void pk_states_add_wait(struct pk_spans *spans, const struct pk_sample *sample)
{
    bool has_other_tids = spans->has_switch_events && spans->has_namespace;
    struct pk_paired_thread *thread =
        has_other_tids ? NULL : pk_pairer_own_thread(spans, sample->thread);
    if (!thread || !sample->period)
        return;
    if (spans->has_switch_events) {
        add_first_wait(spans, thread, sample);
        return;
    }
    uint64_t start_ns = pk_wait_start_ns(sample->time_ns, sample->period);
    bool is_off = thread->phase == PK_PHASE_RUNNABLE || thread->phase == PK_PHASE_BLOCKED;
    if (!is_off || (thread->sampled_ns && start_ns > thread->sampled_ns)) {
        /* No switch record began it. Without those, the samples alone end each other. */
        bool is_newborn = !thread->was_seen && thread->born_ns;
        end_state(spans, thread, is_off ? thread->sampled_ns : start_ns, !is_off);
        bool is_runnable = sample->flags & PK_SAMPLE_RUNNABLE;
        begin_state(spans, thread, is_runnable ? PK_PHASE_RUNNABLE : PK_PHASE_BLOCKED,
                    !is_runnable ? PK_STATE_SLEEP
                    : is_newborn ? PK_STATE_WOKEN
                                 : PK_STATE_PREEMPTED,
                    PK_MAX(start_ns, spans->window_start_ns));
        thread->cpu = sample->cpu;
        thread->has_waker = false;
        thread->lacks_start =
            sample->flags & PK_SAMPLE_CONTINUED || (start_ns <= spans->first_ns && !is_newborn);
    }
    if (!thread->sampled_ns || !(sample->flags & PK_SAMPLE_CONTINUED))
        set_stack(spans, thread, sample->stack, sample->thread);
    thread->sampled_ns = sample->time_ns;
}
