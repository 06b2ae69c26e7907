/*
 * Spans: anything with a start and an end on a thread. A pk_spans is fed a recording's records,
 * pairs them, and hands over each span when it ends. All that shows or selects spans reads these.
 *
 * Texts and stacks are ids that last as long as the pk_spans, whatever the segment. They are dense
 * and count from 1; 0 is none.
 */
#pragma once

#include "filters/spans/calls.h"
#include "readers/ftrace/events/values.h"

/* The first three are a thread's states. They follow each other, and so add up to its life. */
enum pk_span_kind {
    PK_SPAN_RUNNING,  /* on a CPU; named after its thread */
    PK_SPAN_RUNQUEUE, /* runnable, from a wake-up or a preemption; named after its thread */
    PK_SPAN_WAIT,     /* blocked, until the wake-up or else until it runs; named after the call */
    PK_SPAN_SYSCALL,  /* named as strace does */
    PK_SPAN_IO,       /* a block request, from issue to completion; named as "write 254,0" */
    PK_SPAN_CALL,     /* of a traced or probed function */
    PK_SPAN_REGION,   /* between systrace's marks, or two events that the user names */
    PK_SPAN_KINDS,
};

#define PK_SPAN_BIT(kind) (1U << (kind))
#define PK_ALL_SPANS (PK_SPAN_BIT(PK_SPAN_KINDS) - 1)
#define PK_THREAD_STATE_SPANS \
    (PK_SPAN_BIT(PK_SPAN_RUNNING) | PK_SPAN_BIT(PK_SPAN_RUNQUEUE) | PK_SPAN_BIT(PK_SPAN_WAIT))

/* Why a thread is off the CPU. */
enum pk_span_state {
    PK_STATE_NONE,            /* another kind of span, or its start was not seen */
    PK_STATE_SLEEP,           /* of a wait; also any that switch records alone show */
    PK_STATE_UNINTERRUPTIBLE, /* of a wait */
    PK_STATE_STOPPED,         /* of a wait: by a signal or a debugger */
    PK_STATE_PREEMPTED,       /* of a run-queue delay */
    PK_STATE_WOKEN,           /* of a run-queue delay */
    PK_SPAN_STATES,
};

/* "running", "runqueue", "wait", ...; and "", "sleep", "uninterruptible", ... */
extern const char *const pk_span_kind_names[PK_SPAN_KINDS];
extern const char *const pk_span_state_names[PK_SPAN_STATES];

struct pk_span_thread {
    int32_t pid, tid; /* PK_NO_PID where the recording does not say */
    uint32_t comm;    /* text */
};

/* A stack that has not been named yet: see pk_spans_stack(). There is none if `id` is 0. */
struct pk_stack_ref {
    uint32_t id, thread;
};

struct pk_waker {
    struct pk_span_thread
        thread; /* PK_NO_PID in an interrupt, unless a thread ran its own softirq */
    uint32_t cpu;
    uint32_t interrupt; /* text, as "timer", "virtio0" or "softirq NET_RX"; 0 for a thread */
    struct pk_stack_ref stack;
};

/* It lasts, with all that it points to, until its handler returns. */
struct pk_span {
    enum pk_span_kind kind;
    enum pk_span_state state;
    uint32_t name;   /* text */
    uint32_t caller; /* text: of a wait, the program's function that made the call */
    struct pk_span_thread thread;
    uint32_t cpu;      /* where it began; of a run-queue delay, where the thread then ran */
    uint64_t start_ns; /* PK_NO_TIME only for a traced call in a trace without times */
    uint64_t duration_ns;
    uint64_t self_ns;  /* of a call: less the calls in it */
    uint64_t outer_ns; /* of a call: less those of the same function */

    /* Its start, its end or records between are missing. The times are of the part in view. */
    bool is_partial;
    bool lacks_start; /* it is partial, and had begun by `start_ns` */
    bool ends_thread; /* a running one, after which its thread is gone */
    bool is_outsider; /* see `with_outsiders` */
    uint32_t error;   /* the errno that a system call or a request ended with, or 0 */

    struct pk_stack_ref stack;    /* at its start; of a run-queue delay, where the thread stopped */
    const struct pk_waker *waker; /* of a wait and of the delay after it, if known; else NULL */
    const struct pk_call *call;   /* of a traced kernel call: see calls.h; else NULL */

    /* Private: for pk_span_fields() and pk_span_ran_instead(). */
    const struct pk_span_edge *begin;
    const struct pk_trace_event *end;
    const struct pk_paired_thread *delayed;
};

/* Spans come in the order in which their ends are found, so a call comes after its callees. */
typedef void pk_span_handler(void *context, const struct pk_span *span);

/* What costs time to keep. Without its bit, each reads as empty. */
enum pk_span_detail {
    PK_DETAIL_FIELDS = 1U << 0,
    PK_DETAIL_STACKS = 1U << 1,
    PK_DETAIL_WAKERS = 1U << 2,
    PK_DETAIL_RAN_INSTEAD = 1U << 3,
    PK_ALL_DETAILS = (1U << 4) - 1,
};

struct pk_spans_options {
    uint32_t kinds;   /* PK_SPAN_BIT() of each that is wanted; the others cost nothing */
    uint32_t details; /* enum pk_span_detail */
    pk_span_handler *handler;
    void *context;
    bool with_outsiders; /* also the states of threads that only shared a CPU with the target */
};

/* ---- Pairing ---- */

struct pk_spans;

struct pk_spans *pk_spans_create(const struct pk_spans_options *options);
void pk_spans_destroy(struct pk_spans *spans);
PK_DEFINE_CLEANUP(struct pk_spans, pk_spans_destroy)

/* Adds regions named BEGIN, from "BEGIN,END[,FIELD]". Call it before any records. */
struct pk_error *pk_spans_between(struct pk_spans *spans, const char *text);

/* Whether its records may begin or end spans, other than those of pk_spans_between(). */
bool pk_event_marks_spans(const struct pk_event *event);

/* What it takes to pair all but waits, without stacks or wakers. */
#define PK_SPANS_BASIC_WANTS                                                       \
    (PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD | PK_WANT_COST | PK_WANT_EXTRAS | \
     PK_WANT_SIDEBAND | PK_WANT_TRACES | PK_WANT_LOSSES | PK_WANT_ORDER | PK_TRACE_DECODER_WANTS)

/* The enum pk_want bits to open the input with, and to decode each batch with. */
uint32_t pk_spans_wants(const struct pk_spans *spans);

/*
 * Give it each batch, and each end of a segment or a run; pk_spans_step() of scan.h does that.
 * `gaps` says what the records lack, and they must lie in its windows. Spans that are open at the
 * end of a window or a run end there, as partial ones.
 */
void pk_spans_add(struct pk_spans *spans, const struct pk_run *run,
                  const struct pk_dictionary *dictionary, const struct pk_gaps *gaps,
                  const struct pk_batch *batch);
void pk_spans_end_segment(struct pk_spans *spans);
void pk_spans_end_run(struct pk_spans *spans);

/* After the last run: fails if an event or a field of pk_spans_between() never came. */
struct pk_error *pk_spans_check(const struct pk_spans *spans, const char *input);

/* What the runs so far have lacked, though they name the events for it. */
enum pk_span_shortfall {
    PK_LACKS_FIELDS = 1U << 0,        /* they were stripped, so only switch records pair */
    PK_LACKS_OTHER_THREADS = 1U << 1, /* and so most wake-ups; a wait lasts until its thread runs */
    PK_LACKS_WAKEUPS = 1U << 2,       /* a selection has left none */
    PK_LACKS_CONTEXT = 1U << 3,       /* a waker may be only the thread under an interrupt */
};

#define PK_STRIPPED_REMEDY \
    "pksym --strip has removed the fields that pair its events, so use the original"

uint32_t pk_spans_shortfalls(const struct pk_spans *spans);

/*
 * Between batches: hands over each open span, as a partial one that lasts until the latest record.
 * No span to come starts before the earliest of these and that record, except a partial one whose
 * start was not seen, and a wait that only off-CPU samples show.
 */
void pk_spans_each_open(struct pk_spans *spans, pk_span_handler *handler, void *context);

/* ---- Details. Those that take a span or a reference are for a handler to call. ---- */

/* "" for 0. It lasts as long as `spans`. */
const char *pk_spans_text(const struct pk_spans *spans, uint32_t text);

/* The fields of the event that began it, then those that its end adds. Until the next call. */
const pk_field_entry_vec *pk_span_fields(struct pk_spans *spans, const struct pk_span *span);

/* As pk_trace_field() and pk_trace_value(), for one of those fields. */
uint32_t pk_spans_field(struct pk_spans *spans, const char *name);
struct pk_field_value pk_span_value(struct pk_spans *spans, const struct pk_span *span,
                                    uint32_t field);

/* One level of a stack. Each inlined function is a level, at the address of its frame. */
struct pk_span_frame {
    uint64_t address;
    uint32_t dso, symbol, file; /* texts */
    uint32_t line;
    uint32_t caller;  /* the stack of its callers, which has a lower id; or 0 */
    uint8_t kind;     /* enum pk_object_kind */
    uint8_t language; /* enum pk_language */
    bool is_inlined, is_approximate;
};

/* A lasting id, the same for equal stacks. Each distinct stack that is asked for takes memory. */
uint32_t pk_spans_stack(struct pk_spans *spans, struct pk_stack_ref stack);

/* The innermost level of a stack that is not 0. */
struct pk_span_frame pk_spans_frame(const struct pk_spans *spans, uint32_t stack);

/* Tid 0 is the idle thread. PK_NO_PID is the time for which the recording does not say who ran. */
struct pk_cpu_share {
    struct pk_span_thread thread;
    uint64_t ns;
};
typedef PK_VEC(struct pk_cpu_share) pk_cpu_share_vec;

/* Who had the CPU during a run-queue delay, longest first. Until the next call. */
const pk_cpu_share_vec *pk_span_ran_instead(struct pk_spans *spans, const struct pk_span *span);

/* "ENOENT" or "ERESTARTSYS"; NULL for a number that has no name. */
const char *pk_errno_name(uint32_t error);
