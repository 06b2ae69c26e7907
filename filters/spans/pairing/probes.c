/*
 * Probed calls: the events F and F__return. With a stack pointer they pair by it, in the whole
 * process, as a fiber may return on another thread. Without one they nest in their thread.
 */
#include "filters/spans/pairing/pairer.h"
#include "format/support/scanner.h"

#define RETURN_SUFFIX "__return"

enum {
    MOST_CALLERS_SEARCHED = 1024 /* for one of the same function */
};

struct call_site {
    struct pk_paired_thread *thread;
    uint64_t key;
    bool has_stack_pointer;
};

static bool find_site(struct pk_spans *spans, const struct pk_bound_event *bound,
                      const struct pk_trace_event *event, struct call_site *site)
{
    if (!(site->thread = pk_pairer_own_thread(spans, event->thread)))
        return false;
    struct pk_span_thread id = site->thread->id;
    uint64_t pointer;
    site->has_stack_pointer = pk_bound_number(spans, bound, event, 0, &pointer);
    int32_t scope = site->has_stack_pointer && id.pid != PK_NO_PID ? id.pid : id.tid;
    site->key = pk_open_span_key(PK_SPAN_CALL, bound->name, (uint32_t)scope,
                                 site->has_stack_pointer ? pointer : 0);
    return true;
}

/* A callee that is not whole leaves its own time to its caller, but not that of its callees. */
static void credit_callers(const struct pk_open_span *call, uint64_t spent_ns,
                           uint64_t recursive_ns)
{
    struct pk_open_span *open = TAILQ_PREV(call, pk_open_span_list, link);
    for (size_t i = 0; open && i < MOST_CALLERS_SEARCHED; i++) {
        if (open->kind == PK_SPAN_CALL) {
            open->callees_ns += spent_ns;
            spent_ns = 0;
        }
        if (open->kind == PK_SPAN_CALL && open->name == call->name) {
            open->recursive_ns += recursive_ns;
            return;
        }
        open = TAILQ_PREV(open, pk_open_span_list, link);
    }
}

static void enter(struct pk_spans *spans, struct pk_bound_event *bound,
                  const struct pk_trace_event *event)
{
    struct call_site site;
    if (!find_site(spans, bound, event, &site))
        return;
    /* The call that had this place on the stack was left by an exception or longjmp. */
    struct pk_open_span *open = site.has_stack_pointer ? pk_open_spans_find(spans, site.key) : NULL;
    if (open) {
        if (open->list == &open->owner->nested)
            credit_callers(open, open->callees_ns, open->recursive_ns);
        pk_open_spans_abandon(spans, open);
    }
    open = pk_open_spans_begin(spans, site.key, site.thread, event);
    open->kind = PK_SPAN_CALL;
    open->name = bound->name;
}

/* The calls that it made, and that are still open as it returns, have been left. */
static void unwind_to(struct pk_open_span *call, uint64_t time_ns)
{
    if (call->list != &call->owner->nested)
        return;
    for (struct pk_open_span *later = TAILQ_LAST(call->list, pk_open_span_list), *before;
         later != call; later = before) {
        before = TAILQ_PREV(later, pk_open_span_list, link);
        if (later->kind == PK_SPAN_CALL) {
            credit_callers(later, later->callees_ns, later->recursive_ns);
            pk_open_spans_leave(later);
        }
    }
    uint64_t duration_ns = pk_elapsed_ns(call->start_ns, time_ns);
    credit_callers(call, duration_ns, duration_ns);
}

static void leave(struct pk_spans *spans, struct pk_bound_event *bound,
                  const struct pk_trace_event *event)
{
    struct call_site site;
    if (!find_site(spans, bound, event, &site))
        return;
    struct pk_open_span *open;
    /* Without a stack pointer, a call that has been left must not take a later one's return. */
    while ((open = pk_open_spans_find(spans, site.key)) && !site.has_stack_pointer &&
           open->list == &open->owner->left)
        pk_open_spans_abandon(spans, open);
    if (open) {
        unwind_to(open, event->time_ns);
        pk_open_spans_end(spans, open, event, 0);
    } else {
        struct pk_span span = {.kind = PK_SPAN_CALL,
                               .name = bound->name,
                               .start_ns =
                                   pk_pairer_unseen_start(spans, site.thread, event->time_ns)};
        pk_pairer_deliver_unbegun(spans, span, event);
    }
}

static bool is_return(struct pk_spans *spans, const char *event, uint32_t *name)
{
    struct pk_bytes function = pk_text_of(pk_event_short_name(event));
    function.size -= strlen(RETURN_SUFFIX);
    *name = pk_pairer_intern(spans, function);
    return pk_pairer_has_event(spans, pk_spans_text(spans, *name));
}

static bool is_entry(struct pk_spans *spans, const char *event, uint32_t *name)
{
    PK_AUTO_FREE char *return_name = pk_format("%s" RETURN_SUFFIX, pk_event_short_name(event));
    if (!pk_pairer_has_event(spans, return_name))
        return false;
    *name = pk_strings_intern_text(&spans->texts, pk_event_short_name(event));
    return true;
}

const struct pk_event_role pk_probe_roles[] = {
    {"*" RETURN_SUFFIX, PK_SPAN_BIT(PK_SPAN_CALL), leave, {"sp"}, is_return},
    {"*", PK_SPAN_BIT(PK_SPAN_CALL), enter, {"sp"}, is_entry},
    {0},
};
