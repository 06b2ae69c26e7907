#include "reporters/view/page/self_time.h"

/* The call in hand, whose self time is handed out from its end backwards. */
struct placing {
    struct pk_flame_cells *cells;
    const struct pk_timeline_sample *sample;
    uint64_t start_ns, until_ns;
    uint64_t last_slice_ns; /* where the slice begins in which it returned */
    uint64_t left_ns;       /* to hand out */
    uint64_t earlier_ns;    /* given to the slices before the last */
};

void pk_self_times_deinit(struct pk_self_times *times)
{
    pk_vec_each(thread, &times->threads)
        pk_vec_free(thread);
    pk_vec_free(&times->threads);
    pk_rows_deinit(&times->thread_keys);
    pk_vec_free(&times->thread_of_track);
}

/* A thread keeps its calls under a new name or on another CPU, but each CPU has its idle one. */
static pk_returned_calls_vec *calls_of_thread(struct pk_self_times *times,
                                              const struct pk_timeline *timeline, uint32_t id)
{
    pk_vec_extend(&times->thread_of_track, id + 1);
    uint32_t *thread = &times->thread_of_track.items[id];
    if (!*thread) {
        struct pk_track track = pk_timeline_track(timeline, id);
        struct pk_timeline_thread task = pk_timeline_task(timeline, track.task);
        const uint32_t key[] = {task.run + 1, (uint32_t)task.tid, task.tid > 0 ? 0 : track.cpu};
        *thread = pk_rows_intern(&times->thread_keys, key, sizeof key);
        pk_vec_extend(&times->threads, *thread + 1);
    }
    return &times->threads.items[*thread];
}

static void add_stretch(struct placing *placing, uint64_t start_ns, uint64_t end_ns)
{
    const struct pk_timeline_sample *sample = placing->sample;
    uint64_t length_ns = end_ns - start_ns, slice_ns = placing->cells->slice_ns;
    if (start_ns / slice_ns == (end_ns - 1) / slice_ns)
        pk_flame_cells_add(placing->cells, start_ns, sample->track, sample->node,
                           (struct pk_cost){0, length_ns});
    else
        pk_flame_cells_add_stretch(
            placing->cells, sample->track,
            (struct pk_flame_stretch){end_ns, length_ns, sample->node, false});
    placing->earlier_ns += length_ns;
}

static inline void place_gap(struct placing *placing, uint64_t start_ns, uint64_t end_ns)
{
    if (!placing->left_ns)
        return;
    start_ns = PK_MAX(start_ns, placing->start_ns);
    end_ns = PK_MIN(end_ns, placing->until_ns);
    if (start_ns >= end_ns)
        return;
    /* Durations and times are of two clocks, so the gaps may hold more than there is to place. */
    start_ns = end_ns - PK_MIN(end_ns - start_ns, placing->left_ns);
    placing->left_ns -= end_ns - start_ns;
    if (start_ns < placing->last_slice_ns)
        add_stretch(placing, start_ns, PK_MIN(end_ns, placing->last_slice_ns));
}

/* Takes the call's callees off the list, and returns the time that they spent. */
static uint64_t take_callees(pk_returned_calls_vec *returned, struct placing *placing)
{
    uint64_t spent_ns = 0;
    for (; returned->count; returned->count--) {
        struct pk_returned_calls callee = returned->items[returned->count - 1];
        if (callee.start_ns + (callee.end_ns - callee.start_ns) / 2 < placing->start_ns)
            break;
        spent_ns += callee.spent_ns;
        place_gap(placing, callee.end_ns, UINT64_MAX);
        place_gap(placing, callee.start_ns + callee.spent_ns, callee.end_ns);
        placing->until_ns = PK_MIN(placing->until_ns, callee.start_ns);
    }
    place_gap(placing, 0, UINT64_MAX);
    return spent_ns;
}

static void add_returned(pk_returned_calls_vec *returned, struct pk_returned_calls call,
                         uint64_t slice_start_ns)
{
    if (returned->count) {
        struct pk_returned_calls *last = &returned->items[returned->count - 1];
        if (last->caller == call.caller && last->start_ns >= slice_start_ns) {
            last->end_ns = PK_MAX(last->end_ns, call.end_ns);
            last->spent_ns += call.spent_ns;
            return;
        }
    }
    pk_vec_push(returned, call);
}

void pk_self_times_add(struct pk_self_times *times, struct pk_flame_cells *cells,
                       const struct pk_timeline *timeline, const struct pk_timeline_sample *sample,
                       uint64_t end_ns)
{
    const struct pk_call *call = sample->call;
    uint64_t start_ns = end_ns - PK_MIN(call->duration_ns, end_ns);
    uint64_t slice_start_ns = end_ns - end_ns % cells->slice_ns;
    /* Most calls lie within one slice, and have nothing to hand out. */
    struct placing placing = {
        cells,  sample,         start_ns,
        end_ns, slice_start_ns, .left_ns = start_ns < slice_start_ns ? call->self_ns : 0};
    /* What a partial call without self time leaves between its callees stays its caller's. */
    if (call->kind != PK_CALL_PARTIAL || call->self_ns) {
        pk_returned_calls_vec *returned = calls_of_thread(times, timeline, sample->track);
        uint64_t spent_ns = call->self_ns + take_callees(returned, &placing);
        uint32_t caller = pk_calls_path(timeline->calls, call->path).caller;
        add_returned(returned, (struct pk_returned_calls){start_ns, end_ns, spent_ns, caller},
                     slice_start_ns);
    }
    pk_flame_cells_add(cells, end_ns, sample->track, sample->node,
                       (struct pk_cost){1, call->self_ns - placing.earlier_ns});
}
