/* Who woke a thread: the thread of the wake-up's record, unless an interrupt had come over it. */
#include <fnmatch.h>

#include "filters/spans/pairing/pairer.h"
#include "filters/spans/runtime_code.h"
#include "readers/ftrace/text/text_line.h"

enum context {
    IN_UNKNOWN,
    IN_THREAD,
    IN_SOFTIRQ,
    IN_HARDIRQ,
};

/* Of common_flags. */
enum {
    HARDIRQ_FLAG = 0x08,
    SOFTIRQ_FLAG = 0x10,
    NMI_FLAG = 0x40,
};

/* In the order of their numbers, each with its handler. */
static const char *const SOFTIRQS[][2] = {
    {"softirq HI", "tasklet_hi_action"},   {"timer", "run_timer_softirq"},
    {"softirq NET_TX", "net_tx_action"},   {"softirq NET_RX", "net_rx_action"},
    {"softirq BLOCK", "blk_done_softirq"}, {"softirq IRQ_POLL", "irq_poll_softirq"},
    {"softirq TASKLET", "tasklet_action"}, {"softirq SCHED", "sched_balance_softirq"},
    {"timer", "hrtimer_run_softirq"},      {"softirq RCU", "rcu_core*"}};

/* The third of the flags, as in "[001] d.h2. 12.5:" or trace-cmd's "1d.h2 12.5:". */
static enum context context_of_line(struct pk_bytes payload)
{
    struct pk_text_line line;
    pk_text_record_parse(payload, &line);
    if (line.kind != PK_LINE_RECORD || line.in_graph || !line.message.data)
        return IN_UNKNOWN;
    struct pk_bytes columns = pk_text_between(payload.data, line.message.data);
    pk_text_take_last_field(&columns);
    struct pk_scanner flags = pk_scanner_over(pk_text_take_last_field(&columns));
    if (pk_scanner_sees(&flags, "["))
        pk_scanner_find(&flags, "]");
    pk_scanner_while(&flags, pk_is_digit);
    if (flags.end - flags.at < 4)
        return IN_UNKNOWN;
    return strchr("hHzZ", flags.at[2]) ? IN_HARDIRQ : flags.at[2] == 's' ? IN_SOFTIRQ : IN_THREAD;
}

static enum context context_of(const struct pk_trace_event *event)
{
    if (event->form != PK_PAYLOAD_RAW)
        return event->form == PK_PAYLOAD_LINE ? context_of_line(event->payload) : IN_UNKNOWN;
    uint8_t flags = pk_event_header(event->payload, PK_NATIVE_TRACE_ABI).flags;
    return flags & (HARDIRQ_FLAG | NMI_FLAG) ? IN_HARDIRQ
           : flags & SOFTIRQ_FLAG            ? IN_SOFTIRQ
                                             : IN_THREAD;
}

/* The interrupt that a kernel function shows, or NULL. `callee` is the one that it called. */
static const char *interrupt_at(const char *function, const char *callee)
{
    static const char *const timers[] = {"hrtimer_wakeup", "hrtimer_interrupt", "*__run_timers",
                                         "*apic_timer_interrupt", NULL};
    static const char *const dispatchers[] = {"*handle_irq_event_percpu", "handle_softirqs",
                                              "__do_softirq", NULL};
    static const char *const other_cpus[] = {"*sysvec_call_function*", "do_handle_IPI", NULL};
    /* A dispatcher makes these calls itself, to wake a thread that goes on with its work. */
    static const char *const wakeups[] = {"try_to_wake_up", "wake_up_*", NULL};
    for (size_t i = 0; i < PK_COUNT(SOFTIRQS); i++)
        if (!fnmatch(SOFTIRQS[i][1], function, 0))
            return SOFTIRQS[i][0];
    return pk_matches_any(function, timers)                                            ? "timer"
           : pk_matches_any(function, other_cpus)                                      ? "IPI"
           : pk_matches_any(function, dispatchers) && !pk_matches_any(callee, wakeups) ? callee
                                                                                       : NULL;
}

struct stack_signs {
    uint32_t interrupt; /* text */
    bool is_own; /* the thread itself ran the softirq, as a sender does on the loopback device */
    bool is_kernels; /* so that it would show an interrupt */
};

/* Takes a kernel function, from the innermost outwards. Returns whether its callers matter. */
static bool meet(struct pk_spans *spans, struct stack_signs *signs, const char *function,
                 const char **callee)
{
    static const char *const hard_entries[] = {"*irq_exit*", "run_ksoftirqd", NULL};
    signs->is_kernels = true;
    if (pk_matches_any(function, hard_entries))
        return false;
    if (!signs->interrupt)
        signs->interrupt =
            pk_strings_intern_text(&spans->texts, interrupt_at(function, *callee) ?: "");
    signs->is_own = signs->interrupt && !strcmp(function, "__local_bh_enable_ip");
    *callee = function;
    return !signs->is_own;
}

static struct stack_signs read_traced_stack(struct pk_spans *spans)
{
    struct stack_signs signs = {0};
    const char *callee = "";
    for (uint32_t at = spans->traced_stack; at; at = pk_spans_frame(spans, at).caller)
        if (!meet(spans, &signs, pk_spans_text(spans, pk_spans_frame(spans, at).symbol), &callee))
            break;
    return signs;
}

static struct stack_signs read_stack(struct pk_spans *spans, uint32_t stack)
{
    const struct pk_dictionary *dictionary = spans->dictionary;
    uint64_t known = pk_map_get(&spans->interrupt_names, stack);
    if (known)
        return (struct stack_signs){(uint32_t)(known >> 32), known & 2, known & 4};
    struct stack_signs signs = {0};
    const char *callee = "";
    for (uint32_t at = stack; at; at = dictionary->stacks[at].caller) {
        const struct pk_symbol *symbol =
            &dictionary->symbols[dictionary->frames[dictionary->stacks[at].frame].symbol];
        uint32_t kind = dictionary->objects[symbol->object].kind;
        if ((kind != PK_OBJECT_KERNEL && kind != PK_OBJECT_MODULE) ||
            !meet(spans, &signs, pk_string(dictionary, symbol->name), &callee))
            break;
    }
    pk_map_put(&spans->interrupt_names, stack,
               pk_pair(signs.interrupt,
                       1U | (uint32_t)signs.is_own << 1 | (uint32_t)signs.is_kernels << 2));
    return signs;
}

struct pk_waker pk_waker_of(struct pk_spans *spans, const struct pk_trace_event *event)
{
    struct pk_waker waker = {.thread = pk_pairer_thread_id(spans, event->thread),
                             .cpu = event->cpu,
                             .stack = pk_pairer_stack(spans, event->stack, event->thread)};
    enum context context = context_of(event);
    if (context == IN_THREAD && waker.thread.tid)
        return waker;
    const struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, event->cpu);
    struct stack_signs signs =
        spans->traced_stack ? read_traced_stack(spans) : read_stack(spans, event->stack);
    if (cpu && context != IN_THREAD)
        waker.interrupt = context == IN_SOFTIRQ   ? cpu->softirq
                          : context == IN_HARDIRQ ? cpu->hardirq
                                                  : cpu->hardirq ?: cpu->softirq;
    waker.interrupt = waker.interrupt ?: signs.interrupt;
    if (!waker.interrupt && (context != IN_UNKNOWN || !waker.thread.tid))
        waker.interrupt =
            pk_strings_intern_text(&spans->texts, context == IN_SOFTIRQ ? "softirq" : "interrupt");
    if (!waker.interrupt && !signs.is_kernels)
        spans->shortfalls |= PK_LACKS_CONTEXT;
    if (waker.interrupt && (context == IN_HARDIRQ || !signs.is_own))
        waker.thread = (struct pk_span_thread){PK_NO_PID, PK_NO_PID, 0};
    return waker;
}

/* ---- Interrupts' own events ---- */

static void enter_hardirq(struct pk_spans *spans, struct pk_bound_event *bound,
                          const struct pk_trace_event *event)
{
    struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, event->cpu);
    struct pk_field_value name = pk_bound_value(spans, bound, event, 0);
    if (cpu)
        cpu->hardirq =
            name.kind == PK_VALUE_TEXT ? pk_pairer_intern(spans, name.bytes) : bound->name;
}

static void enter_softirq(struct pk_spans *spans, struct pk_bound_event *bound,
                          const struct pk_trace_event *event)
{
    struct pk_paired_cpu *cpu = pk_pairer_cpu(spans, event->cpu);
    uint64_t number;
    if (cpu && pk_bound_number(spans, bound, event, 0, &number) && number < PK_COUNT(SOFTIRQS))
        cpu->softirq = pk_strings_intern_text(&spans->texts, SOFTIRQS[number][0]);
}

static void leave_hardirq(struct pk_spans *spans, struct pk_bound_event *bound,
                          const struct pk_trace_event *event)
{
    (void)bound;
    if (event->cpu < spans->cpus.count)
        spans->cpus.items[event->cpu].hardirq = 0;
}

static void leave_softirq(struct pk_spans *spans, struct pk_bound_event *bound,
                          const struct pk_trace_event *event)
{
    (void)bound;
    if (event->cpu < spans->cpus.count)
        spans->cpus.items[event->cpu].softirq = 0;
}

/* Without its exits, a handler would be blamed for the interrupts after it. */
static bool has_exits(struct pk_spans *spans, const char *event, uint32_t *name)
{
    const char *entry = pk_event_short_name(event);
    PK_AUTO_FREE char *exit_name =
        pk_format("%.*sexit", (int)(strlen(entry) - strlen("entry")), entry);
    *name = strstr(entry, "timer") ? pk_strings_intern_text(&spans->texts, "timer") : 0;
    return spans->options.details & PK_DETAIL_WAKERS && pk_pairer_has_event(spans, exit_name);
}

const struct pk_event_role pk_interrupt_roles[] = {
    {"irq_handler_entry", PK_THREAD_STATE_SPANS, enter_hardirq, {"name"}, has_exits},
    {"irq_handler_exit", PK_THREAD_STATE_SPANS, .handler = leave_hardirq},
    {"local_timer_entry", PK_THREAD_STATE_SPANS, enter_hardirq, .accepts = has_exits},
    {"local_timer_exit", PK_THREAD_STATE_SPANS, .handler = leave_hardirq},
    {"softirq_entry", PK_THREAD_STATE_SPANS, enter_softirq, {"vec"}, has_exits},
    {"softirq_exit", PK_THREAD_STATE_SPANS, .handler = leave_softirq},
    {0},
};
