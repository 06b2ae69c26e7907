#include "filters/during/windows.h"

#include <assert.h>

#include "filters/spans/window_marks.h"
#include "format/support/map.h"

/* How far a record may lag behind its place and still be judged rightly. */
#define MOST_LATENESS_NS 2000000000U

enum {
    FEW = 64 /* ranges or threads, which are not worth forgetting */
};

struct thread {
    pk_range_vec
        spans[PK_SPAN_USES]; /* those that have begun, in order; overlapping ones are one */
    uint32_t open[PK_SPAN_USES];
    bool has_untraced[PK_SPAN_USES];
    bool was_selected; /* by an earlier selection */
};

/* A span's start, and then its end. */
struct due {
    uint64_t time_ns, end_ns;
    struct pk_span_thread thread;
    uint32_t cpu;
    uint32_t traced; /* the name of a traced call; else 0 */
    uint8_t use;
    bool is_end, is_partial, is_on_cpu;
};

struct pk_windows {
    bool has_during, starts_selected;
    uint64_t reached_ns, memory_ns;
    PK_VEC(struct due) heap;
    struct pk_map threads;
    size_t sweep_at;   /* threads */
    size_t open_count; /* spans of --during */
    pk_traced_start_vec starts[PK_SPAN_USES];
    pk_range_vec inside, parts;
};

struct pk_windows *pk_windows_create(bool has_during, bool starts_selected)
{
    struct pk_windows *windows = PK_NEW(struct pk_windows);
    *windows = (struct pk_windows){.has_during = has_during,
                                   .starts_selected = starts_selected,
                                   .memory_ns = MOST_LATENESS_NS,
                                   .sweep_at = FEW};
    return windows;
}

static struct thread *thread_in(struct pk_map_slot slot)
{
    return (struct thread *)(uintptr_t)slot.value;
}

static void free_thread(struct thread *thread)
{
    for (size_t use = 0; thread && use < PK_SPAN_USES; use++)
        pk_vec_free(&thread->spans[use]);
    free(thread);
}

void pk_windows_destroy(struct pk_windows *windows)
{
    if (!windows)
        return;
    for (size_t i = 0; i < windows->threads.capacity; i++)
        free_thread(thread_in(windows->threads.slots[i]));
    pk_map_deinit(&windows->threads);
    for (size_t use = 0; use < PK_SPAN_USES; use++)
        pk_vec_free(&windows->starts[use]);
    pk_vec_free(&windows->heap);
    pk_vec_free(&windows->inside);
    pk_vec_free(&windows->parts);
    free(windows);
}

void pk_windows_allow_for(struct pk_windows *windows, uint64_t longest_wait_ns)
{
    windows->memory_ns = PK_MIN(longest_wait_ns, UINT64_MAX - MOST_LATENESS_NS) + MOST_LATENESS_NS;
}

/* ---- What is due ---- */

/* Starts come before ends, so spans that touch leave no gap; and a span before those within it. */
static bool is_earlier(const struct due *a, const struct due *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    if (a->is_end != b->is_end)
        return b->is_end;
    return a->end_ns != b->end_ns ? a->end_ns > b->end_ns : a->thread.tid < b->thread.tid;
}

static void push_due(struct pk_windows *windows, struct due due)
{
    size_t at = windows->heap.count;
    pk_vec_push(&windows->heap, due);
    struct due *heap = windows->heap.items;
    for (; at && is_earlier(&due, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = due;
}

static struct due pop_due(struct pk_windows *windows)
{
    struct due *heap = windows->heap.items;
    size_t count = --windows->heap.count, at = 0;
    struct due first = heap[0], last = heap[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void pk_windows_add(struct pk_windows *windows, enum pk_span_use use, const struct pk_span *span)
{
    uint64_t end_ns = span->start_ns + PK_MIN(span->duration_ns, PK_NO_TIME - 1 - span->start_ns);
    if (end_ns >= windows->reached_ns)
        push_due(windows,
                 (struct due){.time_ns = PK_MAX(span->start_ns, windows->reached_ns),
                              .end_ns = end_ns,
                              .thread = span->thread,
                              .cpu = span->cpu,
                              .traced = span->call ? span->name : 0,
                              .use = (uint8_t)use,
                              .is_partial = span->is_partial,
                              .is_on_cpu = !(PK_SPAN_BIT(span->kind) & PK_THREAD_STATE_SPANS) &&
                                           span->start_ns >= windows->reached_ns});
}

/* ---- Threads ---- */

static bool is_past(const struct pk_windows *windows, struct pk_range range)
{
    return range.last < windows->reached_ns &&
           windows->reached_ns - range.last > windows->memory_ns;
}

static bool can_forget(const struct pk_windows *windows, const struct thread *thread)
{
    for (const pk_range_vec *spans = thread->spans; spans < thread->spans + PK_SPAN_USES; spans++)
        if (spans->count && !is_past(windows, spans->items[spans->count - 1]))
            return false;
    return thread->was_selected == windows->starts_selected && !thread->open[PK_DURING] &&
           !thread->open[PK_OUTSIDE];
}

static void sweep(struct pk_windows *windows)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map all = windows->threads;
    windows->threads = (struct pk_map){0};
    for (size_t i = 0; i < all.capacity; i++) {
        struct thread *thread = thread_in(all.slots[i]);
        if (thread && !can_forget(windows, thread))
            pk_map_put_pointer(&windows->threads, all.slots[i].key, thread);
        else
            free_thread(thread);
    }
    windows->sweep_at = 2 * windows->threads.count + FEW;
}

static struct thread *thread_of(struct pk_windows *windows, uint64_t key)
{
    struct thread *thread = pk_map_get_pointer(&windows->threads, key);
    if (thread)
        return thread;
    if (windows->threads.count >= windows->sweep_at)
        sweep(windows);
    thread = PK_NEW(struct thread);
    thread->was_selected = windows->starts_selected;
    pk_map_put_pointer(&windows->threads, key, thread);
    return thread;
}

static bool is_selected(const struct pk_windows *windows, const struct thread *thread)
{
    return thread->was_selected && (!windows->has_during || thread->open[PK_DURING]) &&
           !thread->open[PK_OUTSIDE];
}

/* Returns whether the span is apart from those before it. */
static bool add_range(const struct pk_windows *windows, pk_range_vec *spans, struct pk_range range)
{
    struct pk_range *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    assert(!last || last->first <= range.first);
    if (last && (range.first < last->last || range.last <= last->last)) {
        last->last = PK_MAX(last->last, range.last);
        return false;
    }
    size_t half = spans->count / 2;
    if (half >= FEW && is_past(windows, spans->items[half])) {
        spans->count -= half;
        memmove(spans->items, spans->items + half, spans->count * sizeof *spans->items);
    }
    pk_vec_push(spans, range);
    return true;
}

static void note_start(struct pk_windows *windows, struct thread *thread, struct due due)
{
    pk_traced_start_vec *starts = &windows->starts[due.use];
    if (starts->count && starts->items->time_ns != due.time_ns)
        starts->count = 0;
    if (due.traced)
        pk_vec_push(starts, {due.time_ns, due.cpu, due.traced});
    thread->has_untraced[due.use] |= !due.traced;
}

/* Returns whether that makes an edge. */
static bool pass(struct pk_windows *windows, struct due due, struct pk_window_edge *edge)
{
    struct thread *thread = thread_of(windows, pk_window_key(due.thread.tid, due.cpu));
    bool was_selected = is_selected(windows, thread);
    bool has_cpu = due.thread.tid <= 0 || (due.is_on_cpu && !due.is_end);
    *edge = (struct pk_window_edge){
        .time_ns = due.time_ns, .thread = due.thread, .cpu = has_cpu ? due.cpu : PK_NO_CPU};
    if (due.is_end) {
        assert(thread->open[due.use]);
        thread->open[due.use]--;
        windows->open_count -= due.use == PK_DURING;
    } else {
        struct pk_range range = {due.time_ns, due.end_ns};
        if (add_range(windows, &thread->spans[due.use], range) && due.use == PK_DURING) {
            edge->span_ns = PK_MAX(range.last - range.first, 1U);
            edge->is_partial = due.is_partial;
        }
        note_start(windows, thread, due);
        thread->open[due.use]++;
        windows->open_count += due.use == PK_DURING;
        due.time_ns = due.end_ns;
        due.is_end = true;
        push_due(windows, due);
    }
    edge->is_selected = is_selected(windows, thread);
    return edge->span_ns || edge->is_selected != was_selected;
}

bool pk_windows_next_edge(struct pk_windows *windows, uint64_t time_ns, struct pk_window_edge *edge)
{
    while (windows->heap.count) {
        const struct due *next = windows->heap.items;
        if (next->time_ns > time_ns || (next->time_ns == time_ns && next->is_end))
            break;
        windows->reached_ns = PK_MAX(windows->reached_ns, next->time_ns);
        if (pass(windows, pop_due(windows), edge))
            return true;
    }
    windows->reached_ns = PK_MAX(windows->reached_ns, time_ns);
    return false;
}

bool pk_windows_follow_earlier(struct pk_windows *windows, uint64_t thread_key, bool selected)
{
    struct thread *thread = thread_of(windows, thread_key);
    thread->was_selected = selected;
    return is_selected(windows, thread);
}

bool pk_windows_any_open(const struct pk_windows *windows)
{
    return !windows->has_during || windows->open_count;
}

/* ---- Judging ---- */

/* The first of the ranges that ends no earlier than `time_ns`, or their count. */
static size_t first_reaching(const pk_range_vec *ranges, uint64_t time_ns)
{
    size_t first = 0, end = ranges->count;
    if (end && ranges->items[end - 1].last < time_ns)
        return end;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (ranges->items[middle].last < time_ns)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static bool holds(const pk_range_vec *ranges, uint64_t time_ns)
{
    size_t at = first_reaching(ranges, time_ns);
    return at < ranges->count && ranges->items[at].first <= time_ns;
}

bool pk_windows_select(const struct pk_windows *windows, uint64_t thread_key, uint64_t time_ns)
{
    const struct thread *thread = pk_map_get_pointer(&windows->threads, thread_key);
    if (!thread)
        return !windows->has_during;
    return (!windows->has_during || holds(&thread->spans[PK_DURING], time_ns)) &&
           !holds(&thread->spans[PK_OUTSIDE], time_ns);
}

static void add_part(pk_range_vec *parts, uint64_t first_ns, uint64_t last_ns)
{
    if (first_ns >= last_ns)
        return;
    if (parts->count && parts->items[parts->count - 1].last == first_ns)
        parts->items[parts->count - 1].last = last_ns;
    else
        pk_vec_push(parts, {first_ns, last_ns});
}

/* Adds the parts of the stretch that are inside the spans, or those that are not. */
static void split(const pk_range_vec *spans, struct pk_range stretch, bool inside,
                  pk_range_vec *parts)
{
    uint64_t at_ns = stretch.first;
    for (size_t i = first_reaching(spans, at_ns);
         i < spans->count && spans->items[i].first < stretch.last; i++) {
        uint64_t first_ns = PK_MAX(spans->items[i].first, stretch.first);
        uint64_t last_ns = PK_MIN(spans->items[i].last, stretch.last);
        add_part(parts, inside ? first_ns : at_ns, inside ? last_ns : first_ns);
        at_ns = last_ns;
    }
    if (!inside)
        add_part(parts, at_ns, stretch.last);
}

const pk_range_vec *pk_windows_cut(struct pk_windows *windows, uint64_t thread_key,
                                   struct pk_range stretch)
{
    static const struct thread without_spans;
    const struct thread *thread =
        pk_map_get_pointer(&windows->threads, thread_key) ?: &without_spans;
    windows->inside.count = windows->parts.count = 0;
    if (windows->has_during)
        split(&thread->spans[PK_DURING], stretch, true, &windows->inside);
    else
        pk_vec_push(&windows->inside, stretch);
    pk_vec_each(part, &windows->inside)
        split(&thread->spans[PK_OUTSIDE], *part, false, &windows->parts);
    return &windows->parts;
}

bool pk_windows_have_during(const struct pk_windows *windows)
{
    return windows->has_during;
}

const pk_traced_start_vec *pk_windows_traced_starts(const struct pk_windows *windows,
                                                    enum pk_span_use use)
{
    return &windows->starts[use];
}

bool pk_windows_hold_untraced(const struct pk_windows *windows, enum pk_span_use use,
                              uint64_t thread_key, uint64_t time_ns)
{
    const struct thread *thread = pk_map_get_pointer(&windows->threads, thread_key);
    return thread && thread->has_untraced[use] && holds(&thread->spans[use], time_ns);
}
