#include "reporters/model/latency/worst.h"

#include <assert.h>

#include "format/command/wall_clock.h"

void pk_worst_deinit(struct pk_worst *worst)
{
    pk_vec_each(kept, &worst->heap) {
        pk_vec_free(&(*kept)->fields);
        pk_vec_free(&(*kept)->bytes);
        pk_vec_free(&(*kept)->ran_instead);
        free(*kept);
    }
    pk_vec_free(&worst->heap);
}

static void move_bytes(struct pk_bytes *bytes, char **to)
{
    if (!bytes->data)
        return;
    bytes->data = memcpy(*to, bytes->data, bytes->size);
    *to += bytes->size;
}

static void copy_fields(struct pk_kept_span *kept, const pk_field_entry_vec *fields)
{
    size_t size = 1;
    pk_vec_each(field, fields)
        size += field->name.size + field->value.bytes.size;
    pk_vec_reserve(&kept->bytes, size);
    kept->fields.count = 0;
    pk_vec_append(&kept->fields, fields->items, fields->count);
    char *next = kept->bytes.items;
    pk_vec_each(field, &kept->fields) {
        move_bytes(&field->name, &next);
        move_bytes(&field->value.bytes, &next);
    }
}

/* It reuses the memory of the span that it replaces. */
static void copy(struct pk_kept_span *kept, struct pk_spans *spans, const struct pk_span *span)
{
    kept->span = (struct pk_span){.kind = span->kind,
                                  .state = span->state,
                                  .name = span->name,
                                  .caller = span->caller,
                                  .thread = span->thread,
                                  .cpu = span->cpu,
                                  .start_ns = span->start_ns,
                                  .duration_ns = span->duration_ns,
                                  .is_partial = span->is_partial,
                                  .error = span->error};
    kept->stack = pk_spans_stack(spans, span->stack);
    kept->has_waker = span->waker;
    kept->waker = span->waker ? *span->waker : (struct pk_waker){0};
    kept->waker_stack = pk_spans_stack(spans, kept->waker.stack);
    copy_fields(kept, pk_span_fields(spans, span));
    const pk_cpu_share_vec *shares = pk_span_ran_instead(spans, span);
    kept->ran_instead.count = 0;
    pk_vec_append(&kept->ran_instead, shares->items, shares->count);
}

static int compare(const void *first, const void *second)
{
    const struct pk_kept_span *a = *(void *const *)first, *b = *(void *const *)second;
    int order = PK_COMPARE(b->span.duration_ns, a->span.duration_ns);
    order = order ? order : PK_COMPARE(a->run_number, b->run_number);
    order = order ? order : PK_COMPARE(a->span.start_ns, b->span.start_ns);
    order = order ? order : PK_COMPARE(a->span.kind, b->span.kind);
    return order ? order : PK_COMPARE(a->span.thread.tid, b->span.thread.tid);
}

/* Swaps them if the child would be listed after its parent. */
static bool put_in_order(struct pk_kept_span **parent, struct pk_kept_span **child)
{
    if (compare(child, parent) <= 0)
        return false;
    struct pk_kept_span *risen = *child;
    *child = *parent;
    *parent = risen;
    return true;
}

void pk_worst_add(struct pk_worst *worst, uint64_t limit, struct pk_spans *spans,
                  const struct pk_span *span, const struct pk_run *run, uint64_t run_number)
{
    assert(pk_worst_admits(worst, limit, span));
    bool grows = worst->heap.count < limit;
    if (grows)
        pk_vec_push(&worst->heap, PK_NEW(struct pk_kept_span));
    struct pk_kept_span **heap = worst->heap.items;
    size_t count = worst->heap.count, at = grows ? count - 1 : 0;
    copy(heap[at], spans, span);
    heap[at]->run_number = run_number;
    bool is_timed = run->wall_ns && span->start_ns != PK_NO_TIME;
    heap[at]->start_unix_ns = is_timed ? pk_run_unix_ns(run, span->start_ns) : PK_NO_TIME;
    while (at && put_in_order(&heap[(at - 1) / 2], &heap[at]))
        at = (at - 1) / 2;
    for (size_t child = 1; !grows && child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && compare(&heap[child + 1], &heap[child]) > 0;
        if (!put_in_order(&heap[at], &heap[child]))
            break;
    }
}

void pk_kept_spans_sort(pk_kept_span_vec *spans)
{
    pk_vec_sort(spans, compare);
}
