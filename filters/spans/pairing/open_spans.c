/* The spans that an event has begun, until another ends them. Their memory is used again. */
#include <assert.h>

#include "filters/spans/pairing/pairer.h"

void pk_open_span_init(struct pk_spans *spans, struct pk_open_span *open,
                       const struct pk_trace_event *event)
{
    open->thread = pk_pairer_thread_id(spans, event->thread);
    open->cpu = event->cpu;
    open->start_ns = event->time_ns;
    open->losses = spans->losses;
    open->stack = pk_pairer_stack(spans, event->stack, event->thread);
    if (spans->options.details & PK_DETAIL_FIELDS) {
        open->begin.event = *event;
        open->begin.fields.count = 0;
    }
}

struct pk_span pk_open_span_until(const struct pk_spans *spans, const struct pk_open_span *open,
                                  uint64_t end_ns)
{
    return (struct pk_span){.kind = open->kind,
                            .name = open->name,
                            .thread = open->thread,
                            .cpu = open->cpu,
                            .start_ns = open->start_ns,
                            .duration_ns = pk_elapsed_ns(open->start_ns, end_ns),
                            .is_partial = pk_pairer_may_lack(spans, open->losses),
                            .stack = open->stack,
                            .begin = &open->begin};
}

void pk_open_span_deliver(struct pk_spans *spans, const struct pk_open_span *open,
                          const struct pk_trace_event *end, uint64_t end_ns, uint32_t error)
{
    /* If its end may have been lost, nothing shows that it went on until the cut. */
    if (!end && pk_pairer_may_lack(spans, open->losses))
        end_ns = open->start_ns;
    struct pk_span span = pk_open_span_until(spans, open, end_ns);
    if (span.kind == PK_SPAN_CALL) {
        span.self_ns = pk_elapsed_ns(open->callees_ns, span.duration_ns);
        span.outer_ns = pk_elapsed_ns(open->recursive_ns, span.duration_ns);
    }
    span.is_partial |= !end;
    span.error = error;
    span.end = end;
    pk_pairer_deliver(spans, &span);
}

void pk_pairer_deliver_unbegun(struct pk_spans *spans, struct pk_span span,
                               const struct pk_trace_event *end)
{
    span.thread = pk_pairer_thread_id(spans, end->thread);
    span.cpu = end->cpu;
    span.duration_ns = pk_elapsed_ns(span.start_ns, end->time_ns);
    span.is_partial = span.lacks_start = true;
    span.end = end;
    pk_pairer_deliver(spans, &span);
}

static void link_key(struct pk_spans *spans, struct pk_open_span *open, uint64_t key)
{
    struct pk_open_span *newest = pk_open_spans_find(spans, key);
    open->key = key;
    open->older = newest ?: open;
    open->newer = newest ? newest->newer : open;
    open->older->newer = open->newer->older = open;
    pk_map_put_pointer(&spans->newest_of_key, key, open);
}

static void unlink_key(struct pk_spans *spans, const struct pk_open_span *open)
{
    open->older->newer = open->newer;
    open->newer->older = open->older;
    if (open->older == open)
        pk_map_remove(&spans->newest_of_key, open->key);
    else if (pk_open_spans_find(spans, open->key) == open)
        pk_map_put_pointer(&spans->newest_of_key, open->key, open->older);
}

static void move_to(pk_open_spans *list, struct pk_open_span *open)
{
    if (open->list)
        TAILQ_REMOVE(open->list, open, link);
    TAILQ_INSERT_TAIL(list, open, link);
    open->list = list;
}

struct pk_open_span *pk_open_spans_begin(struct pk_spans *spans, uint64_t key,
                                         struct pk_paired_thread *owner,
                                         const struct pk_trace_event *event)
{
    struct pk_open_span *open =
        TAILQ_LAST(&spans->spare, pk_open_span_list) ?: PK_NEW(struct pk_open_span);
    pk_open_span_init(spans, open, event);
    open->owner = owner;
    open->is_requeued = open->is_off_stack = false;
    open->callees_ns = open->recursive_ns = 0;
    link_key(spans, open, key);
    move_to(owner ? &owner->nested : &spans->unowned, open);
    return open;
}

void pk_open_spans_rekey(struct pk_spans *spans, struct pk_open_span *open, uint64_t key)
{
    unlink_key(spans, open);
    link_key(spans, open, key);
}

static void release(struct pk_spans *spans, struct pk_open_span *open)
{
    unlink_key(spans, open);
    move_to(&spans->spare, open);
}

void pk_open_spans_end(struct pk_spans *spans, struct pk_open_span *open,
                       const struct pk_trace_event *end, uint32_t error)
{
    pk_open_span_deliver(spans, open, end, end->time_ns, error);
    release(spans, open);
}

void pk_open_spans_leave(struct pk_open_span *open)
{
    assert(open->owner);
    move_to(&open->owner->left, open);
}

void pk_open_spans_abandon(struct pk_spans *spans, struct pk_open_span *open)
{
    pk_open_span_deliver(spans, open, NULL, open->start_ns, 0);
    release(spans, open);
}

void pk_open_spans_cut(struct pk_spans *spans, pk_open_spans *list, uint64_t end_ns)
{
    for (struct pk_open_span *open; (open = TAILQ_LAST(list, pk_open_span_list));) {
        bool was_left = open->is_off_stack || (open->owner && list == &open->owner->left);
        pk_open_span_deliver(spans, open, NULL, was_left ? open->start_ns : end_ns, 0);
        release(spans, open);
    }
}
