#include "filters/spans/call_stack.h"

/*
 * How far a call's duration may fall short of the time between its records. They are of two
 * clocks, and an interrupt or a hypervisor can come between the readings.
 */
enum {
    SLACK_NS = 500000,
    SCHEDULER_SLACK_NS = 10000, /* less, as that is where a thread changes its CPU */
    SLACK_DIVISOR = 256,
};

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount - PK_MIN(amount, part);
}

static uint64_t elapsed(uint64_t start_ns, uint64_t end_ns)
{
    return start_ns == PK_NO_TIME || end_ns == PK_NO_TIME ? PK_NO_TIME : less(end_ns, start_ns);
}

static struct pk_open_call *top(const struct pk_call_stack *stack)
{
    return &stack->frames.items[stack->frames.count - 1];
}

static bool is_selected(const struct pk_open_call *call)
{
    return !(call->flags & PK_RECORD_EXCLUDED) || call->has_selected;
}

static void credit_selected(struct pk_open_call *caller, const struct pk_open_call *callee,
                            uint64_t spent_ns)
{
    uint64_t selected_ns = callee->flags & PK_RECORD_EXCLUDED ? callee->selected_ns
                                                              : less(spent_ns, callee->excluded_ns);
    caller->selected_ns += selected_ns;
    caller->excluded_ns += less(spent_ns, selected_ns);
    caller->has_selected |= is_selected(callee);
}

static void credit_callers(struct pk_call_stack *stack, const struct pk_open_call *callee,
                           const struct pk_call *call)
{
    struct pk_open_call *caller = top(stack);
    uint64_t spent_ns =
        call->kind == PK_CALL_WHOLE ? call->duration_ns : callee->callees_ns + call->self_ns;
    caller->callees_ns += spent_ns;
    if ((caller->flags | callee->flags) & PK_RECORD_EXCLUDED || callee->excluded_ns)
        credit_selected(caller, callee, spent_ns);
    /* An interrupt that comes as a function is entered shows at its callees' depth, before it. */
    if (stack->frames.count > 1 && callee->depth > caller->depth + 1)
        caller->early_ns += spent_ns;
    if (callee->depth == caller->depth)
        caller->late_ns += spent_ns;
    while (caller > stack->frames.items && caller->function != callee->function)
        caller--;
    caller->recursive_ns += call->kind == PK_CALL_WHOLE ? call->selected_ns : callee->recursive_ns;
}

/* Gives a hidden call's own time to its caller. Without one it is a call of [hidden]: true. */
static bool hide(struct pk_call_stack *stack, struct pk_call *call)
{
    for (struct pk_open_call *open = top(stack); call->path && open > stack->frames.items; open--) {
        if (open->path == call->path && !(open->flags & PK_TRACE_HIDDEN)) {
            open->hidden_ns += call->self_ns;
            open->has_selected = true;
            return false;
        }
    }
    call->function = pk_strings_intern_text(&stack->sink->functions, PK_MARKER_HIDDEN);
    struct pk_call_path path = {.function = call->function};
    call->path = pk_rows_intern(&stack->sink->paths, &path, sizeof path);
    call->selected_ns = call->outer_ns = call->self_ns;
    return true;
}

/* An excluded call has no time of its own, and is there only as the caller of selected ones. */
static void deliver(struct pk_call_stack *stack, const struct pk_open_call *frame,
                    struct pk_call *call)
{
    bool excluded = frame->flags & PK_RECORD_EXCLUDED;
    call->self_ns = (excluded ? 0 : call->self_ns) + frame->hidden_ns;
    if (frame->flags & PK_TRACE_HIDDEN ? !excluded && hide(stack, call) : is_selected(frame))
        stack->sink->handler(stack->sink->context, call);
}

/* Without `has_self`, the time that its callees leave stays its caller's. */
static void pop(struct pk_call_stack *stack, enum pk_call_kind kind, uint64_t duration_ns,
                bool has_self)
{
    struct pk_open_call frame = stack->frames.items[--stack->frames.count];
    uint64_t selected_ns = frame.flags & PK_RECORD_EXCLUDED ? PK_MIN(frame.selected_ns, duration_ns)
                                                            : less(duration_ns, frame.excluded_ns);
    struct pk_call call = {.kind = kind,
                           .lacks_entry = stack->sink->lacks_entry,
                           .function = frame.function,
                           .path = frame.path,
                           .cpu = frame.cpu,
                           .pid = stack->pid,
                           .tid = stack->tid,
                           .comm = stack->comm,
                           .start_ns = frame.start_ns,
                           .duration_ns = duration_ns,
                           .selected_ns = selected_ns,
                           .self_ns = has_self ? less(duration_ns, frame.callees_ns) : 0,
                           .outer_ns = less(selected_ns, frame.recursive_ns)};
    credit_callers(stack, &frame, &call);
    deliver(stack, &frame, &call);
}

static void finish(struct pk_call_stack *stack, uint64_t duration_ns)
{
    if (duration_ns == PK_NO_TIME)
        pop(stack, PK_CALL_UNTIMED, 0, false);
    else
        pop(stack, PK_CALL_WHOLE, duration_ns, true);
}

/*
 * Ends the open calls from `first` inwards. How long they took is a guess, which must not come out
 * of the self time of a caller that may yet be whole.
 */
static void abandon_from(struct pk_call_stack *stack, size_t first, uint64_t end_ns)
{
    while (stack->frames.count > first) {
        uint64_t shown_ns = elapsed(top(stack)->start_ns, end_ns);
        pop(stack, PK_CALL_PARTIAL,
            PK_MAX(shown_ns == PK_NO_TIME ? 0 : shown_ns, top(stack)->callees_ns), first == 1);
    }
}

static void abandon_from_depth(struct pk_call_stack *stack, uint32_t depth)
{
    size_t first = stack->frames.count;
    while (first > 1 && stack->frames.items[first - 1].depth >= depth)
        first--;
    abandon_from(stack, first, stack->last_ns);
}

void pk_call_stack_begin(struct pk_call_stack *stack, uint64_t since_ns)
{
    pk_vec_push(&stack->frames, (struct pk_open_call){.start_ns = since_ns});
}

void pk_call_stack_abandon(struct pk_call_stack *stack, uint64_t end_ns)
{
    abandon_from(stack, 1, end_ns);
    stack->frames.count = 0;
}

/*
 * An interrupt that comes as a function returns shows at that function's own depth, before its
 * exit. So one open call at the same depth stays open, though it is not on the new call's path.
 */
static void push(struct pk_call_stack *stack, struct pk_open_call frame)
{
    abandon_from_depth(stack, frame.depth + 1);
    if (stack->frames.count > 2 && top(stack)[-1].depth == frame.depth)
        abandon_from(stack, stack->frames.count - 1, stack->last_ns);
    struct pk_open_call *caller = top(stack);
    if (stack->frames.count > 1 && caller->depth == frame.depth) {
        caller--;
    } else if (frame.depth == caller->depth + 1) {
        frame.callees_ns += caller->early_ns;
        caller->callees_ns -= caller->early_ns;
        caller->early_ns = 0;
    }
    struct pk_call_path path = {.function = frame.function, .caller = caller->path};
    frame.path = frame.flags & PK_TRACE_HIDDEN
                     ? caller->path
                     : pk_rows_intern(&stack->sink->paths, &path, sizeof path);
    pk_vec_push(&stack->frames, frame);
}

/* The index of the open call that an exit ends, or 0. A bare brace has no function. */
static size_t find_entry(const struct pk_call_stack *stack, const struct pk_open_call *exit)
{
    for (size_t at = stack->frames.count - 1; at && stack->frames.items[at].depth >= exit->depth;
         at--) {
        const struct pk_open_call *open = &stack->frames.items[at];
        if (open->depth == exit->depth && (!exit->function || open->function == exit->function))
            return at;
    }
    return 0;
}

/* `exit` ends a call that began before the trace did, or while it was not looking. */
static void leave_unseen(struct pk_call_stack *stack, struct pk_open_call exit,
                         uint64_t duration_ns)
{
    abandon_from_depth(stack, exit.depth);
    if (!exit.function)
        exit.function = stack->sink->unknown;
    uint64_t shown_ns = PK_MIN(duration_ns, elapsed(top(stack)->start_ns, exit.start_ns));
    if (exit.start_ns == PK_NO_TIME)
        shown_ns = top(stack)->callees_ns;
    else
        exit.start_ns -= shown_ns = PK_MIN(shown_ns, exit.start_ns);
    /* Its callees were taken for its caller's. */
    exit.callees_ns = PK_MIN(shown_ns, top(stack)->callees_ns);
    top(stack)->callees_ns -= exit.callees_ns;
    top(stack)->early_ns = 0;
    push(stack, exit);
    stack->sink->lacks_entry = true;
    pop(stack, PK_CALL_PARTIAL, shown_ns, true);
    stack->sink->lacks_entry = false;
}

/* schedule() and its like, as io_schedule_timeout(), but not scheduler_tick(). */
static bool switches_threads(const char *name)
{
    return (strstr(name, "schedule") && !strstr(name, "scheduler")) || strstr(name, "cond_resched");
}

/* Whether the exit is that of the innermost open call, and not of a later call at its depth. */
static bool follows_on(const struct pk_call_stack *stack, size_t entry, uint64_t exit_ns,
                       uint64_t duration_ns)
{
    if (entry + 1 != stack->frames.count)
        return false;
    uint64_t open_ns = elapsed(top(stack)->start_ns, exit_ns);
    if (!entry || open_ns == PK_NO_TIME)
        return true;
    uint64_t missing_ns =
        less(less(open_ns - open_ns / SLACK_DIVISOR, duration_ns), top(stack)->late_ns);
    if (missing_ns <= SCHEDULER_SLACK_NS)
        return true;
    const char *name = pk_strings_get(&stack->sink->functions, top(stack)->function).data;
    return missing_ns <= SLACK_NS && !switches_threads(name);
}

static void leave(struct pk_call_stack *stack, struct pk_open_call exit, uint64_t duration_ns)
{
    size_t entry = find_entry(stack, &exit);
    if (stack->sink->has_gaps && !follows_on(stack, entry, exit.start_ns, duration_ns)) {
        /* All the open calls lack records, and how long they were in view is unknown. */
        pk_call_stack_abandon(stack, PK_NO_TIME);
        pk_call_stack_begin(stack, exit.start_ns);
        entry = 0;
    }
    if (!entry) {
        leave_unseen(stack, exit, duration_ns);
        return;
    }
    abandon_from(stack, entry + 1, stack->last_ns);
    finish(stack,
           duration_ns == PK_NO_TIME ? elapsed(top(stack)->start_ns, exit.start_ns) : duration_ns);
}

void pk_call_stack_add(struct pk_call_stack *stack, const struct pk_trace *trace,
                       const struct pk_function_event *event, uint32_t function)
{
    struct pk_open_call frame = {.function = function,
                                 .depth = event->kind == PK_FUNCTION_HIT ? PK_MAX_CALL_DEPTH + 1
                                                                         : event->depth,
                                 .cpu = trace->cpu,
                                 .start_ns = trace->time_ns,
                                 .flags = trace->flags & (PK_RECORD_EXCLUDED | PK_TRACE_HIDDEN)};
    if (event->kind == PK_FUNCTION_EXIT)
        leave(stack, frame, event->duration_ns);
    else
        push(stack, frame);
    if (event->kind == PK_FUNCTION_HIT || event->kind == PK_FUNCTION_LEAF)
        finish(stack, event->duration_ns);
    /* A leaf has the time of its entry. */
    bool lasts = event->kind == PK_FUNCTION_LEAF && trace->time_ns != PK_NO_TIME &&
                 event->duration_ns != PK_NO_TIME;
    stack->last_ns = trace->time_ns + (lasts ? event->duration_ns : 0);
}
