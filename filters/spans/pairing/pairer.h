/* What the files of this folder share. */
#pragma once

#include <sys/queue.h>

#include "filters/spans/spans.h"
#include "filters/spans/waits.h"
#include "format/reader/inline_chain.h"
#include "format/support/map.h"
#include "readers/ftrace/events/system_calls.h"

/* The `thread` of a pk_stack_ref whose id is one of pk_spans_stack(). */
#define PK_LASTING_STACK UINT32_MAX

/* The event at one end of a span. If the span outlasts its batch, the fields are copied. */
struct pk_span_edge {
    struct pk_trace_event event; /* its form is PK_PAYLOAD_NONE once they are */
    pk_field_entry_vec fields;
    pk_u8_vec bytes;
};

typedef TAILQ_HEAD(pk_open_span_list, pk_open_span) pk_open_spans;

/* A system call, a request, a probed call or a region that has begun. */
struct pk_open_span {
    enum pk_span_kind kind;
    uint32_t name;
    struct pk_span_thread thread;
    uint32_t cpu;
    uint64_t start_ns;
    uint64_t losses; /* before it began */
    struct pk_stack_ref stack;
    struct pk_span_edge begin;
    uint64_t number; /* of a system call; or the sectors that a request has left */

    /* Of all but a system call. */
    uint64_t key;
    struct pk_open_span *older, *newer; /* a ring of those with its key */
    struct pk_paired_thread *owner;     /* NULL if it may outlive its thread */
    pk_open_spans *list;
    TAILQ_ENTRY(pk_open_span) link;
    bool is_requeued;
    bool is_off_stack; /* a call whose function the latest stack of its thread lacked */
    uint64_t callees_ns, recursive_ns; /* in the whole calls in it, and those of its function */
};

enum pk_thread_phase {
    PK_PHASE_RUNNING = PK_SPAN_RUNNING,
    PK_PHASE_RUNNABLE = PK_SPAN_RUNQUEUE,
    PK_PHASE_BLOCKED = PK_SPAN_WAIT,
    PK_PHASE_UNKNOWN,
};

struct pk_wait_name {
    uint32_t call, caller; /* texts; 0 where the stack does not tell */
};

struct pk_paired_thread {
    struct pk_span_thread id;
    uint32_t raw_comm_text;
    char raw_comm[16]; /* as an event last had it, with what follows the NUL */
    uint64_t key;
    size_t index;     /* in `threads` */
    uint64_t born_ns; /* or 0 */
    uint64_t exit_ns; /* or 0 */
    bool is_target;   /* see `has_outsiders` */
    bool is_followed; /* see `follows_some` */

    /* Its state. */
    enum pk_thread_phase phase;
    enum pk_span_state state;
    bool was_seen; /* in any state */
    bool lacks_start;
    bool has_waker;
    bool is_leaving; /* for good: the state that ends is its last */
    uint32_t cpu;    /* that it runs on, last ran on, or is queued for */
    uint64_t since_ns, losses;
    uint64_t sampled_ns;    /* the end of the last off-CPU sample of this state, or 0 */
    uint64_t early_wake_ns; /* of a wake-up that came before it left the CPU, or 0 */
    struct pk_stack_ref stack;
    struct pk_wait_name wait_name;
    struct pk_waker waker;
    pk_cpu_share_vec ran_instead; /* up to `counted_ns` */
    uint64_t counted_ns;

    bool in_syscall, has_made_syscall, has_ended_region;
    struct pk_open_span syscall;

    pk_open_spans nested; /* its calls and regions, oldest first */
    pk_open_spans left;   /* those that it has left without their end, as by longjmp */
};

/* Who had a CPU from the end of the slice before. */
struct pk_cpu_slice {
    uint64_t end_ns;
    struct pk_span_thread thread;
};

#define PK_IDLE_KEY UINT64_MAX

struct pk_paired_cpu {
    uint64_t running; /* the key of its thread; 0 when unknown */
    uint64_t losses;  /* before that thread came */
    PK_VEC(struct pk_cpu_slice) slices;
    uint32_t hardirq, softirq; /* texts: the handlers that it is in */
};

/* ---- Events ---- */

enum {
    PK_MOST_ROLE_FIELDS = 5
};

struct pk_bound_event;
typedef void pk_event_handler(struct pk_spans *spans, struct pk_bound_event *bound,
                              const struct pk_trace_event *event);

/* What the pairing does with the events of some name. Lists of roles end with a NULL name. */
struct pk_event_role {
    const char *name; /* without its system; a pattern as the shell's */
    uint32_t kinds;   /* that need it */
    pk_event_handler *handler;
    const char *fields[PK_MOST_ROLE_FIELDS];
    /* Sets `name` and may refuse the event; or NULL. */
    bool (*accepts)(struct pk_spans *spans, const char *event, uint32_t *name);
};

struct pk_bound_field {
    uint32_t id; /* the decoder's */
    struct pk_field_location location;
};

/* An event of the run. */
struct pk_bound_event {
    bool is_used; /* by a role, by --between, or as a wait */
    bool has_stacks;
    bool is_stack;             /* a tracer's record of the kernel's stack at the event before it */
    pk_event_handler *handler; /* or NULL */
    uint32_t name;             /* text */
    uint16_t format;           /* that the locations are of */
    struct pk_bound_field fields[PK_MOST_ROLE_FIELDS];
    uint32_t begins, ends; /* a bit for each of `betweens` */
};

struct pk_between {
    uint32_t begin, end, field_name; /* texts; the last may be 0 */
    uint32_t field;
    bool has_begin, has_end;
    bool saw_key[2], missed_key[2]; /* in the events that begin, and in those that end */
};

/* The texts of what a pk_calls has named. */
struct pk_traced_names {
    pk_u32_vec text_of_function, stack_of_path;
    const char *comm; /* of the last call */
    uint32_t comm_text;
};

struct pk_spans {
    struct pk_spans_options options;
    struct pk_trace_decoder *decoder;
    struct pk_strings texts;
    struct pk_rows stacks; /* of struct pk_span_frame */
    PK_VEC(struct pk_between) betweens;
    uint32_t idle_name; /* text */
    pk_open_spans spare;
    struct pk_calls *calls; /* or NULL */
    struct pk_traced_names traced_names;
    uint32_t shortfalls; /* enum pk_span_shortfall */
    bool has_filtered_wakeups, saw_wakeup;

    /* Of the run. */
    const struct pk_run *run;
    const struct pk_gaps *gaps;
    PK_VEC(struct pk_bound_event) events;
    bool uses_events, uses_tracepoints; /* the latter leaves out off-CPU samples */
    struct pk_waits waits;
    bool has_switch_events; /* sched_switch, which then outranks other signs of a switch */
    bool has_switch_records, has_wakeups, has_probes;
    bool sees_completions;  /* of all the requests that it sees issued */
    bool has_outsiders;     /* threads without a pid are there only as wakers or what ran instead */
    bool has_namespace;     /* the tids in events' fields are not those of the records */
    bool follows_some;      /* the others' events are there only in part, so they have no states */
    bool has_only_own;      /* and those that are followed lack the wake-ups that others made */
    bool may_hide_pairs;    /* as in struct pk_gaps */
    bool has_stack_records; /* a tracer's, each after its event */
    enum pk_call_abi abi;
    bool guesses_abi; /* and has yet to say so */
    struct pk_map syscall_names, request_names, state_of_number;
    bool pairs_samples, pairs_traces; /* so that losses of that sort matter */

    bool has_marks, starts_selected;
    struct pk_map marks; /* by pk_window_key(), for the threads that are not as they started */

    /* Of the window of time that the records are in: the whole run, unless a selection cut it. */
    bool in_window;
    uint64_t window_start_ns, window_end_ns;
    uint64_t first_ns, last_ns; /* of its records */
    uint64_t losses;
    struct pk_map thread_of_key;
    PK_VEC(struct pk_paired_thread *) threads;
    size_t sweep_at; /* a count of threads */
    PK_VEC(struct pk_paired_cpu) cpus;
    struct pk_map newest_of_key;
    pk_open_spans unowned;
    struct pk_map compat_processes; /* 32-bit ones on a 64-bit kernel */
    struct pk_map losses_of_device; /* plus 1, at its last request */

    /* Of the segment. */
    const struct pk_dictionary *dictionary;
    pk_u32_vec text_of_string;
    struct pk_map lasting_stacks, wait_names, code_roles, interrupt_names, stack_verdicts;

    /* Scratch. */
    uint32_t traced_stack; /* lasting: of the trace record in hand, or 0 */
    struct pk_output printed;
    struct pk_span_edge scratch;
    PK_VEC(struct pk_frame_level) levels;
    pk_cpu_share_vec shares;
    struct pk_map share_of_tid;
    pk_u32_vec path;
};

static inline bool pk_pairer_wants(const struct pk_spans *spans, enum pk_span_kind kind)
{
    return spans->options.kinds & PK_SPAN_BIT(kind);
}

/* Hands over the part of a span that is in its thread's window, if any. */
void pk_marks_deliver(const struct pk_spans *spans, const struct pk_span *span,
                      pk_span_handler *handler, void *context);

/* Every span that ends leaves through here. */
static inline void pk_pairer_deliver(struct pk_spans *spans, const struct pk_span *span)
{
    if (__builtin_expect(spans->has_marks, 0))
        pk_marks_deliver(spans, span, spans->options.handler, spans->options.context);
    else
        spans->options.handler(spans->options.context, span);
}

/* Late records and CPUs' clocks that differ can put an end before its start. */
static inline uint64_t pk_elapsed_ns(uint64_t start_ns, uint64_t end_ns)
{
    return end_ns - PK_MIN(start_ns, end_ns);
}

/* Whether records may be missing since there had been `losses`. */
static inline bool pk_pairer_may_lack(const struct pk_spans *spans, uint64_t losses)
{
    return losses != spans->losses || spans->may_hide_pairs;
}

static inline uint32_t pk_pairer_intern(struct pk_spans *spans, struct pk_bytes text)
{
    return pk_strings_intern(&spans->texts, text.data, text.size);
}

/* ---- spans.c ---- */

/* Each hands over open spans as pk_spans_each_open() does, whatever the window marks say. */
void pk_pairer_show_thread(struct pk_spans *spans, struct pk_paired_thread *thread,
                           pk_span_handler *handler, void *context);
void pk_pairer_show_unowned(struct pk_spans *spans, pk_span_handler *handler, void *context);

/* ---- marks.c ---- */

/* Returns whether any thread is now in a window. While none is, the scheduler's events are gone. */
bool pk_marks_add(struct pk_spans *spans, const struct pk_sideband *mark);

/* ---- events.c ---- */

extern const struct pk_event_role pk_state_roles[], pk_interrupt_roles[], pk_thread_roles[],
    pk_syscall_roles[], pk_request_roles[], pk_probe_roles[], pk_region_roles[];

/* Gives each event of the run its role. */
void pk_pairer_bind_events(struct pk_spans *spans);

/* Finds what the recorder and the selections have left out of those events. */
void pk_pairer_find_limits(struct pk_spans *spans);

/* Whether the run has an event of this name, which has no system. */
bool pk_pairer_has_event(const struct pk_spans *spans, const char *name);

/* Finds the role's fields in the format of a raw event. */
void pk_pairer_locate(struct pk_spans *spans, struct pk_bound_event *bound,
                      const struct pk_trace_event *event);

static inline struct pk_field_value pk_bound_value(struct pk_spans *spans,
                                                   const struct pk_bound_event *bound,
                                                   const struct pk_trace_event *event, size_t field)
{
    return pk_trace_value(spans->decoder, event, bound->fields[field].id);
}

/* False if the event lacks it. `field` is an index in its role. */
static inline bool pk_bound_number(struct pk_spans *spans, const struct pk_bound_event *bound,
                                   const struct pk_trace_event *event, size_t field,
                                   uint64_t *number)
{
    const struct pk_field_location *at = &bound->fields[field].location;
    if (event->form == PK_PAYLOAD_RAW && at->is_scalar &&
        (size_t)at->offset + at->type.size <= event->payload.size) {
        *number = pk_integer_load(event->payload.data + at->offset, at->type, at->big_endian);
        return true;
    }
    struct pk_field_value value = pk_bound_value(spans, bound, event, field);
    *number = value.number;
    return value.kind != PK_VALUE_ARRAY && value.type.size;
}

/* ---- threads.c ---- */

struct pk_paired_thread *pk_pairer_add_thread(struct pk_spans *spans, uint64_t key, int32_t tid);

static inline struct pk_paired_thread *pk_pairer_thread(struct pk_spans *spans, uint64_t key)
{
    return pk_map_get_pointer(&spans->thread_of_key, key)
               ?: pk_pairer_add_thread(spans, key, (int32_t)key);
}

/* The key of a thread that an event's field names. That of a record's own thread is its tid. */
static inline uint64_t pk_pairer_kernel_key(const struct pk_spans *spans, int32_t tid)
{
    return pk_pair(spans->has_namespace, (uint32_t)tid);
}

/* Whether all the events of a record's own thread are there, given the pid in that record. */
static inline bool pk_pairer_follows(const struct pk_spans *spans, int32_t pid)
{
    return !spans->follows_some || spans->has_only_own || pid != PK_NO_PID;
}

/* The thread of a record, or NULL for the idle thread and for one that has no tid. */
struct pk_paired_thread *pk_pairer_own_thread(struct pk_spans *spans, uint32_t row);

struct pk_span_thread pk_pairer_thread_id(struct pk_spans *spans, uint32_t row);

/* Where the part in view begins of a span whose end is the first that the thread shows of it. */
uint64_t pk_pairer_unseen_start(const struct pk_spans *spans, const struct pk_paired_thread *thread,
                                uint64_t end_ns);

/* Ends all that the thread has open, and frees it. */
void pk_pairer_drop_thread(struct pk_spans *spans, struct pk_paired_thread *thread,
                           uint64_t end_ns);

/* Between batches: drops the threads that have ended or have nothing open, once there are many. */
void pk_pairer_sweep_threads(struct pk_spans *spans);

void pk_pairer_follow_task(struct pk_spans *spans, const struct pk_sideband *record);

/* `thread` has a new program. Returns the thread that called exec, which now has its tid. */
struct pk_paired_thread *pk_pairer_exec(struct pk_spans *spans, struct pk_paired_thread *thread,
                                        uint64_t time_ns);

/* ---- states.c ---- */

void pk_states_add_switch(struct pk_spans *spans, const struct pk_sideband *record);
void pk_states_add_wait(struct pk_spans *spans, const struct pk_sample *sample);

/* The thread's state as a span that ends at `end_ns`. False if it is unknown or not wanted. */
bool pk_states_span(struct pk_spans *spans, const struct pk_paired_thread *thread, uint64_t end_ns,
                    struct pk_span *span);

/* The thread comes into view on the CPU of this number. */
void pk_states_resume(struct pk_spans *spans, struct pk_paired_thread *thread, uint32_t number,
                      uint64_t time_ns);

/* The thread has exited, or goes out of view. */
void pk_states_end(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns);

/* ---- cpus.c ---- */

/* NULL for PK_NO_CPU. It moves when another is added. */
static inline struct pk_paired_cpu *pk_pairer_cpu(struct pk_spans *spans, uint32_t cpu)
{
    if (cpu >= spans->cpus.count && cpu < PK_MAX_CPUS)
        pk_vec_extend(&spans->cpus, (size_t)cpu + 1);
    return cpu < spans->cpus.count ? &spans->cpus.items[cpu] : NULL;
}

void pk_cpus_add_slice(struct pk_spans *spans, uint32_t cpu, struct pk_cpu_slice slice);

/* Counts what has run instead of a runnable thread on its CPU, up to `end_ns`. */
void pk_cpus_count(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns);

/* ---- wakers.c ---- */

struct pk_waker pk_waker_of(struct pk_spans *spans, const struct pk_trace_event *event);

/* ---- syscalls.c ---- */

/* The thread's call, if it is in one, will not be seen to return. */
void pk_syscalls_cut(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns);

/* Whether the process makes the calls of a 32-bit program. */
void pk_syscalls_set_compat(struct pk_spans *spans, struct pk_span_thread id, bool is_compat);
bool pk_syscalls_is_compat(const struct pk_spans *spans, struct pk_span_thread id);

/* ---- probes.c ---- */

/* Notes which of its thread's open calls a sample's stack lacks, as after an exception. */
void pk_probes_check_stack(struct pk_spans *spans, uint32_t row, uint32_t stack);

/* ---- traced.c ---- */

void pk_traced_deliver(void *context, const struct pk_call *call);
void pk_traced_each_open(struct pk_spans *spans, pk_span_handler *handler, void *context);

/* ---- regions.c ---- */

void pk_regions_bind(struct pk_spans *spans, struct pk_bound_event *bound, const char *event);
void pk_regions_add_between(struct pk_spans *spans, const struct pk_bound_event *bound,
                            const struct pk_trace_event *event);

/* ---- open_spans.c ---- */

/* Fills in all that the event tells, and keeps the buffers of `open`. */
void pk_open_span_init(struct pk_spans *spans, struct pk_open_span *open,
                       const struct pk_trace_event *event);

struct pk_span pk_open_span_until(const struct pk_spans *spans, const struct pk_open_span *open,
                                  uint64_t end_ns);

/* Hands it over. `end` is NULL for one that is cut at `end_ns`. */
void pk_open_span_deliver(struct pk_spans *spans, const struct pk_open_span *open,
                          const struct pk_trace_event *end, uint64_t end_ns, uint32_t error);

/* Hands over a span of which only `end` was seen. `span` has its kind, name, start and error. */
void pk_pairer_deliver_unbegun(struct pk_spans *spans, struct pk_span span,
                               const struct pk_trace_event *end);

/* What pairs an end with its start. */
static inline uint64_t pk_open_span_key(enum pk_span_kind kind, uint32_t name, uint32_t scope,
                                        uint64_t value)
{
    /* No two kinds share a key, whatever the input. */
    return pk_hash_u64(pk_hash_u64(pk_pair(name, scope)) ^ value) << 3 | kind;
}

/* The newest that is open under the key, or NULL. Its `newer` is the oldest. */
static inline struct pk_open_span *pk_open_spans_find(const struct pk_spans *spans, uint64_t key)
{
    return pk_map_get_pointer(&spans->newest_of_key, key);
}

/* The caller sets its kind and name. `owner` may be NULL. */
struct pk_open_span *pk_open_spans_begin(struct pk_spans *spans, uint64_t key,
                                         struct pk_paired_thread *owner,
                                         const struct pk_trace_event *event);
void pk_open_spans_rekey(struct pk_spans *spans, struct pk_open_span *open, uint64_t key);
void pk_open_spans_end(struct pk_spans *spans, struct pk_open_span *open,
                       const struct pk_trace_event *end, uint32_t error);

/* Its thread has gone on without it. It stays open: a fiber may yet come back to end it. */
void pk_open_spans_leave(struct pk_open_span *open);

/* It has ended unseen, so only its start is in view. */
void pk_open_spans_abandon(struct pk_spans *spans, struct pk_open_span *open);

void pk_open_spans_cut(struct pk_spans *spans, pk_open_spans *list, uint64_t end_ns);

/* ---- fields.c ---- */

void pk_span_edge_save(struct pk_spans *spans, struct pk_span_edge *edge);
void pk_span_edge_deinit(struct pk_span_edge *edge);

/* ---- stacks.c ---- */

uint32_t pk_pairer_new_string(struct pk_spans *spans, uint32_t string);

/* The text of a string of the segment. */
static inline uint32_t pk_pairer_string(struct pk_spans *spans, uint32_t string)
{
    return string < spans->text_of_string.count && spans->text_of_string.items[string]
               ? spans->text_of_string.items[string]
               : pk_pairer_new_string(spans, string);
}

static inline struct pk_stack_ref pk_pairer_stack(const struct pk_spans *spans, uint32_t stack,
                                                  uint32_t thread)
{
    if (!(spans->options.details & PK_DETAIL_STACKS))
        return (struct pk_stack_ref){0, thread};
    return spans->traced_stack ? (struct pk_stack_ref){spans->traced_stack, PK_LASTING_STACK}
                               : (struct pk_stack_ref){stack, thread};
}

/* The lasting stack of the record that follows the batch's trace record at `row`, or 0. */
uint32_t pk_pairer_traced_stack(struct pk_spans *spans, const struct pk_batch *batch, size_t row);

/* Makes the reference outlast the segment. */
void pk_pairer_keep_stack(struct pk_spans *spans, struct pk_stack_ref *stack);

/* By `traced_stack` if there is one. */
struct pk_wait_name pk_pairer_name_wait(struct pk_spans *spans, uint32_t stack);
