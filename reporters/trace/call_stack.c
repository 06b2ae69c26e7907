#include "reporters/trace/call_stack.h"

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

static void credit_callers(struct pk_call_stack *stack, const struct pk_open_call *callee,
                           const struct pk_call *call)
{
    struct pk_open_call *caller = top(stack);
    /* How long a partial call took is a guess, which must not come out of a whole one's self time.
     */
    uint64_t spent_ns = call->kind == PK_CALL_WHOLE ? call->duration_ns : callee->callees_ns;
    caller->callees_ns += spent_ns;
    /* An interrupt that comes as a function is entered shows at its callees' depth, before it. */
    if (stack->frames.count > 1 && callee->depth > caller->depth + 1)
        caller->early_ns += spent_ns;
    while (caller > stack->frames.items && caller->function != callee->function)
        caller--;
    caller->recursive_ns += call->kind == PK_CALL_WHOLE ? call->duration_ns : callee->recursive_ns;
}

static void pop(struct pk_call_stack *stack, enum pk_call_kind kind, uint64_t duration_ns)
{
    struct pk_open_call frame = stack->frames.items[--stack->frames.count];
    struct pk_call call = {.kind = kind,
                           .function = frame.function,
                           .path = frame.path,
                           .cpu = frame.cpu,
                           .pid = stack->pid,
                           .tid = stack->tid,
                           .comm = stack->comm,
                           .start_ns = frame.start_ns,
                           .duration_ns = duration_ns,
                           .self_ns = less(duration_ns, frame.callees_ns),
                           .outer_ns = less(duration_ns, frame.recursive_ns)};
    credit_callers(stack, &frame, &call);
    stack->sink->handler(stack->sink->context, &call);
}

static void finish(struct pk_call_stack *stack, uint64_t duration_ns)
{
    if (duration_ns == PK_NO_TIME)
        pop(stack, PK_CALL_UNTIMED, 0);
    else
        pop(stack, PK_CALL_WHOLE, duration_ns);
}

/* Ends the innermost call at the thread's last record. */
static void abandon(struct pk_call_stack *stack)
{
    uint64_t shown_ns = elapsed(top(stack)->start_ns, stack->last_ns);
    pop(stack, PK_CALL_PARTIAL,
        PK_MAX(shown_ns == PK_NO_TIME ? 0 : shown_ns, top(stack)->callees_ns));
}

void pk_call_stack_abandon(struct pk_call_stack *stack)
{
    while (stack->frames.count > 1)
        abandon(stack);
    stack->frames.count = 0;
}

static void abandon_deeper(struct pk_call_stack *stack, uint32_t depth)
{
    while (stack->frames.count > 1 && top(stack)->depth > depth)
        abandon(stack);
}

/*
 * An interrupt that comes as a function returns shows at that function's own depth, before its
 * exit. So one open call at the same depth stays open, though it is not on the new call's path.
 */
static void push(struct pk_call_stack *stack, struct pk_open_call frame)
{
    abandon_deeper(stack, frame.depth);
    if (stack->frames.count > 2 && top(stack)[-1].depth == frame.depth)
        abandon(stack);
    struct pk_open_call *caller = top(stack);
    if (stack->frames.count > 1 && caller->depth == frame.depth) {
        caller--;
    } else if (frame.depth == caller->depth + 1) {
        frame.callees_ns += caller->early_ns;
        caller->callees_ns -= caller->early_ns;
        caller->early_ns = 0;
    }
    struct pk_call_path path = {.function = frame.function, .caller = caller->path};
    frame.path = pk_rows_intern(&stack->sink->paths, &path, sizeof path);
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
    while (stack->frames.count > 1 && top(stack)->depth >= exit.depth)
        abandon(stack);
    if (!exit.function)
        return;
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
    top(stack)[-1].callees_ns += shown_ns - exit.callees_ns;
    pop(stack, PK_CALL_PARTIAL, shown_ns);
}

static void leave(struct pk_call_stack *stack, struct pk_open_call exit, uint64_t duration_ns)
{
    size_t entry = find_entry(stack, &exit);
    if (!entry) {
        leave_unseen(stack, exit, duration_ns);
        return;
    }
    while (stack->frames.count > entry + 1)
        abandon(stack);
    finish(stack,
           duration_ns == PK_NO_TIME ? elapsed(top(stack)->start_ns, exit.start_ns) : duration_ns);
}

void pk_call_stack_add(struct pk_call_stack *stack, const struct pk_trace *trace,
                       const struct pk_function_event *event, uint32_t function)
{
    if (!stack->frames.count)
        pk_vec_push(&stack->frames, (struct pk_open_call){.start_ns = trace->time_ns});
    struct pk_open_call frame = {.function = function,
                                 .depth = event->kind == PK_FUNCTION_HIT ? PK_MAX_CALL_DEPTH + 1
                                                                         : event->depth,
                                 .cpu = trace->cpu,
                                 .start_ns = trace->time_ns};
    if (event->kind == PK_FUNCTION_EXIT)
        leave(stack, frame, event->duration_ns);
    else
        push(stack, frame);
    if (event->kind == PK_FUNCTION_HIT || event->kind == PK_FUNCTION_LEAF)
        finish(stack, event->duration_ns);
    stack->last_ns = trace->time_ns;
}
