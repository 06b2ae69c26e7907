/*
 * Probed calls: the events F and F__return. With a stack pointer they pair by it, in the whole
 * process, as a fiber may return on another thread. Without one they nest in their thread.
 */
#include "filters/spans/pairing/pairer.h"
#include "format/support/scanner.h"
#include "readers/elf/demangle.h"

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

/* ---- Calls that have been left, though no later probe shows it ---- */

enum stack_verdict {
    HAS_FUNCTION = 1,
    LACKS_FUNCTION,
    DOES_NOT_TELL, /* it does not reach the start of its thread */
};

static enum stack_verdict judge_stack(const struct pk_dictionary *dictionary, uint32_t stack,
                                      const char *function)
{
    if (!dictionary->stacks[stack].caller)
        return DOES_NOT_TELL;
    uint32_t kind = PK_OBJECT_MARKER;
    for (; stack; stack = dictionary->stacks[stack].caller) {
        const struct pk_symbol *symbol =
            &dictionary->symbols[dictionary->frames[dictionary->stacks[stack].frame].symbol];
        const char *name = pk_string(dictionary, symbol->name);
        if (!strcmp(name, function) || pk_name_matches(name, function))
            return HAS_FUNCTION;
        kind = dictionary->objects[symbol->object].kind;
    }
    return kind == PK_OBJECT_MARKER || kind == PK_OBJECT_KERNEL ? DOES_NOT_TELL : LACKS_FUNCTION;
}

void pk_probes_check_stack(struct pk_spans *spans, uint32_t row, uint32_t stack)
{
    struct pk_paired_thread *thread =
        pk_map_get_pointer(&spans->thread_of_key, (uint32_t)spans->dictionary->threads[row].tid);
    struct pk_open_span *open = thread ? TAILQ_LAST(&thread->nested, pk_open_span_list) : NULL;
    for (size_t i = 0; open && i < MOST_CALLERS_SEARCHED;
         i++, open = TAILQ_PREV(open, pk_open_span_list, link)) {
        if (open->kind != PK_SPAN_CALL)
            continue;
        uint64_t key = pk_pair(stack, open->name);
        uint64_t verdict = pk_map_get(&spans->stack_verdicts, key);
        if (!verdict) {
            verdict = judge_stack(spans->dictionary, stack, pk_spans_text(spans, open->name));
            pk_map_put(&spans->stack_verdicts, key, verdict);
        }
        if (verdict != DOES_NOT_TELL)
            open->is_off_stack = verdict == LACKS_FUNCTION;
    }
}

/* ---- Roles ---- */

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
