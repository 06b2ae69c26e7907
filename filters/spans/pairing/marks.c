/*
 * The window marks of --during and --outside. A thread's spans count only inside its windows, and
 * one that reaches out of a window is a partial one for the time inside.
 */
#include "filters/spans/pairing/pairer.h"
#include "filters/spans/window_marks.h"

/* In `marks`, in place of the start of a window plus 1. */
#define IS_OUT UINT64_MAX

static uint64_t state_of(const struct pk_spans *spans, uint64_t key)
{
    return pk_map_get(&spans->marks, key) ?: spans->starts_selected ? 1 : IS_OUT;
}

void pk_marks_deliver(const struct pk_spans *spans, const struct pk_span *span,
                      pk_span_handler *handler, void *context)
{
    uint64_t state = state_of(spans, pk_window_key(span->thread.tid, span->cpu));
    /* The records of traced calls are all there, with flags that say what is selected. */
    if (span->call || (state != IS_OUT && span->start_ns >= state - 1)) {
        handler(context, span);
    } else if (state != IS_OUT && span->duration_ns > state - 1 - span->start_ns) {
        struct pk_span part = *span;
        part.start_ns = state - 1;
        part.duration_ns -= part.start_ns - span->start_ns;
        part.is_partial = part.lacks_start = true;
        handler(context, &part);
    }
}

struct leaving {
    struct pk_spans *spans;
    uint64_t key;
};

static void deliver_part(void *context, const struct pk_span *span)
{
    const struct leaving *leaving = context;
    if (span->duration_ns && pk_window_key(span->thread.tid, span->cpu) == leaving->key)
        pk_pairer_deliver(leaving->spans, span);
}

/* What it has open stays so, in case it lasts into the thread's next window. */
static void leave(struct pk_spans *spans, uint64_t key)
{
    struct leaving leaving = {spans, key};
    struct pk_paired_thread *own = pk_map_get_pointer(&spans->thread_of_key, key);
    if (own)
        pk_pairer_show_thread(spans, own, deliver_part, &leaving);
    /* Its states are then kept under the kernel's tid. */
    for (size_t i = 0; spans->has_namespace && i < spans->threads.count; i++)
        if (spans->threads.items[i] != own && spans->threads.items[i]->id.tid == (int32_t)key)
            pk_pairer_show_thread(spans, spans->threads.items[i], deliver_part, &leaving);
    pk_pairer_show_unowned(spans, deliver_part, &leaving);
    if (spans->starts_selected)
        pk_map_put(&spans->marks, key, IS_OUT);
    else
        pk_map_remove(&spans->marks, key);
}

bool pk_marks_add(struct pk_spans *spans, const struct pk_sideband *mark)
{
    int32_t tid = spans->dictionary->threads[mark->thread].tid;
    uint64_t key = pk_window_key(tid, mark->cpu);
    bool is_in = !(mark->flags & PK_SIDEBAND_OUT), was_in = state_of(spans, key) != IS_OUT;
    if (was_in && !is_in)
        leave(spans, key);
    if (is_in && !was_in && mark->time_ns < IS_OUT - 1) {
        pk_map_put(&spans->marks, key, mark->time_ns + 1);
        if (spans->in_window && tid > 0 && mark->cpu != PK_NO_CPU)
            pk_states_resume(spans, pk_pairer_own_thread(spans, mark->thread), mark->cpu,
                             mark->time_ns);
    }
    return spans->starts_selected || spans->marks.count;
}
