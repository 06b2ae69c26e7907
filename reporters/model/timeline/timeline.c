#include "reporters/model/timeline/timeline.h"

static uint32_t intern_text(struct pk_timeline *timeline, const char *text)
{
    return pk_strings_intern_text(&timeline->tree.named_frames.texts, text);
}

static uint32_t intern_task(struct pk_timeline *timeline, const struct pk_timeline_thread *task)
{
    return pk_rows_intern(&timeline->tasks, task, sizeof *task);
}

static uint32_t intern_track(struct pk_timeline *timeline, struct pk_track track)
{
    return pk_rows_intern(&timeline->tracks, &track, sizeof track);
}

uint32_t pk_timeline_task_of_thread(struct pk_timeline *timeline, const struct pk_step *step,
                                    uint32_t thread)
{
    pk_vec_extend(&timeline->task_of_thread, step->dictionary->thread_count);
    uint32_t *known = &timeline->task_of_thread.items[thread];
    if (!*known) {
        const struct pk_thread *row = &step->dictionary->threads[thread];
        struct pk_timeline_thread task = {
            .run = (uint32_t)step->run_index,
            .comm = intern_text(timeline, pk_string(step->dictionary, row->comm)),
            .pid = row->pid,
            .tid = row->tid};
        *known = intern_task(timeline, &task) + 1;
    }
    return *known - 1;
}

/* A thread seldom changes its CPU or event, so its last track is worth a look. */
static uint32_t track_of_sample(struct pk_timeline *timeline, const struct pk_step *step,
                                const struct pk_samples *samples, size_t row)
{
    uint32_t event = PK_TIMELINE_SAMPLED_EVENTS + step->events[samples->event[row]];
    uint32_t *last = &timeline->track_of_thread.items[samples->thread[row]];
    if (!*last || pk_timeline_track(timeline, *last).event != event ||
        pk_timeline_track(timeline, *last).cpu != samples->cpu[row]) {
        uint32_t task = pk_timeline_task_of_thread(timeline, step, samples->thread[row]);
        *last = intern_track(timeline, (struct pk_track){event, task, samples->cpu[row]});
    }
    return *last;
}

static uint32_t find_process_root(struct pk_timeline *timeline, uint32_t track)
{
    struct pk_timeline_thread task =
        pk_timeline_task(timeline, pk_timeline_track(timeline, track).task);
    if (timeline->step->dictionary)
        pk_process_roots_update(&timeline->process_roots, &timeline->tree,
                                timeline->step->dictionary, task.run);
    pk_vec_extend(&timeline->root_of_track, timeline->tracks.count);
    return timeline->root_of_track.items[track] =
               pk_process_roots_find(&timeline->process_roots, &timeline->tree, timeline->root,
                                     task.run, task.pid, task.tid, task.comm);
}

/* The node that a track's stacks lie under. */
static inline uint32_t root_of(struct pk_timeline *timeline, uint32_t track)
{
    const pk_u32_vec *known = &timeline->root_of_track;
    if (!timeline->options.by_process)
        return timeline->root;
    return track < known->count && known->items[track] ? known->items[track]
                                                       : find_process_root(timeline, track);
}

static uint32_t unsampled_node(struct pk_timeline *timeline, uint32_t track)
{
    const char *comm = pk_timeline_comm(timeline, pk_timeline_track(timeline, track).task);
    uint32_t root = root_of(timeline, track);
    return pk_call_tree_child(&timeline->tree, root,
                              pk_named_frames_unsampled(&timeline->tree.named_frames, comm));
}

/* A trace record has no stack, and pkreport counts it under its thread's name. */
static uint32_t thread_node(struct pk_timeline *timeline, uint32_t track)
{
    struct pk_named_frames *frames = &timeline->tree.named_frames;
    uint32_t comm = pk_timeline_task(timeline, pk_timeline_track(timeline, track).task).comm;
    struct pk_named_frame thread = {.dso = intern_text(timeline, "[thread]"),
                                    .kind = PK_OBJECT_MARKER,
                                    .symbol = comm ?: intern_text(timeline, "[unknown]")};
    uint32_t root = root_of(timeline, track);
    return pk_call_tree_child(&timeline->tree, root, pk_named_frames_intern(frames, &thread));
}

static uint32_t node_of_record(struct pk_timeline *timeline, uint32_t track)
{
    pk_vec_extend(&timeline->record_node_of_track, timeline->tracks.count);
    uint32_t *known = &timeline->record_node_of_track.items[track];
    return *known ?: (*known = thread_node(timeline, track));
}

/* Some rows' tracks, and what the tree has already for them. */
struct stretch {
    size_t count;
    uint32_t tracks[PK_STACKS_LOOKED_UP_TOGETHER], roots[PK_STACKS_LOOKED_UP_TOGETHER],
        nodes[PK_STACKS_LOOKED_UP_TOGETHER];
};

static void look_up(struct pk_timeline *timeline, const struct pk_step *step,
                    const struct pk_samples *samples, size_t first, struct stretch *stretch)
{
    bool by_thread = samples == step->traces && timeline->options.by_process;
    stretch->count = PK_MIN(samples->count - first, PK_COUNT(stretch->nodes));
    for (size_t i = 0; i < stretch->count; i++) {
        stretch->tracks[i] = track_of_sample(timeline, step, samples, first + i);
        if (by_thread)
            stretch->nodes[i] = node_of_record(timeline, stretch->tracks[i]);
        else
            stretch->roots[i] = root_of(timeline, stretch->tracks[i]);
    }
    if (!by_thread)
        pk_call_tree_look_up(&timeline->tree, step->dictionary, stretch->roots,
                             samples->stack + first, stretch->count, stretch->nodes);
}

static void add_samples(struct pk_timeline *timeline, const struct pk_step *step,
                        const struct pk_samples *samples)
{
    pk_vec_extend(&timeline->track_of_thread, step->dictionary->thread_count);
    struct stretch stretch;
    for (size_t row = 0; row < samples->count;) {
        look_up(timeline, step, samples, row, &stretch);
        for (size_t i = 0; i < stretch.count; i++, row++) {
            uint32_t node = samples->flags[row] & PK_SAMPLE_UNSAMPLED
                                ? unsampled_node(timeline, stretch.tracks[i])
                                : stretch.nodes[i];
            struct pk_timeline_sample sample = {
                .time_ns = samples->time_ns[row],
                .cost = pk_sample_cost(samples->flags[row], samples->period[row]),
                .track = stretch.tracks[i],
                .node = node
                            ?: pk_call_tree_resolve(&timeline->tree, step->dictionary,
                                                    stretch.roots[i], samples->stack[row]),
                .thread = samples->thread[row],
                .stack = samples->stack[row],
                .flags = samples->flags[row],
                .is_wait = pk_waits_has(step->waits, samples, row)};
            timeline->options.handler(timeline->options.context, step, &sample);
        }
    }
}

uint32_t pk_timeline_task_named(struct pk_timeline *timeline, uint32_t run, int32_t pid,
                                int32_t tid, const char *comm)
{
    return intern_task(timeline,
                       &(struct pk_timeline_thread){run, intern_text(timeline, comm), pid, tid});
}

/* Calls come in long rows from one thread. */
static uint32_t track_of_call(struct pk_timeline *timeline, struct pk_call_origin origin)
{
    if (memcmp(&origin, &timeline->last_origin, sizeof origin) != 0) {
        uint32_t task = pk_timeline_task_named(timeline, (uint32_t)timeline->step->run_index,
                                               origin.pid, origin.tid, origin.comm);
        timeline->last_origin = origin;
        timeline->last_track =
            intern_track(timeline, (struct pk_track){origin.event, task, origin.cpu});
    }
    return timeline->last_track;
}

static void add_call(void *context, const struct pk_call *call)
{
    struct pk_timeline *timeline = context;
    struct pk_call_tree *tree = &timeline->tree;
    struct pk_call_sample called = pk_call_as_sample(call);
    uint32_t track = track_of_call(timeline, called.origin);
    /* Nodes are numbered in the order of entry, not of return. */
    while (timeline->paths_met < call->path && !timeline->options.by_process)
        pk_call_tree_resolve_call(tree, timeline->calls, timeline->root,
                                  pk_call_stack_of_path(++timeline->paths_met, false));
    struct pk_timeline_sample sample = {
        .time_ns = call->start_ns == PK_NO_TIME ? PK_NO_TIME : call->start_ns + call->duration_ns,
        .cost = called.cost,
        .track = track,
        .node = pk_call_tree_resolve_call(tree, timeline->calls, root_of(timeline, track),
                                          called.stack),
        .call = call};
    timeline->options.handler(timeline->options.context, timeline->step, &sample);
}

void pk_timeline_init(struct pk_timeline *timeline, const struct pk_timeline_options *options)
{
    *timeline = (struct pk_timeline){.options = *options,
                                     .tree.leaves_only = options->leaves_only,
                                     .tree.named_frames.granularity = options->granularity};
    timeline->root = pk_call_tree_child(&timeline->tree, 0, 1);
    if (options->calls)
        timeline->calls = pk_calls_create(add_call, timeline);
}

void pk_timeline_deinit(struct pk_timeline *timeline)
{
    pk_calls_destroy(timeline->calls);
    pk_call_tree_deinit(&timeline->tree);
    pk_rows_deinit(&timeline->tasks);
    pk_rows_deinit(&timeline->tracks);
    pk_process_roots_deinit(&timeline->process_roots);
    pk_vec_free(&timeline->root_of_track);
    pk_vec_free(&timeline->record_node_of_track);
    pk_vec_free(&timeline->task_of_thread);
    pk_vec_free(&timeline->track_of_thread);
}

uint32_t pk_timeline_wants(uint32_t granularity, bool calls)
{
    return PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD | PK_WANT_COST | PK_WANT_STACK |
           PK_WANT_SETTLED | pk_granularity_wants(granularity) | (calls ? PK_CALLS_WANTS : 0);
}

void pk_timeline_step(struct pk_timeline *timeline, const struct pk_step *step)
{
    timeline->step = step;
    timeline->last_origin = (struct pk_call_origin){0};
    if (step->kind == PK_STEP_BATCH)
        add_samples(timeline, step, &step->batch->samples);
    if (step->traces)
        add_samples(timeline, step, step->traces);
    if (timeline->calls)
        pk_calls_step(timeline->calls, step);
    if (step->kind == PK_STEP_SEGMENT_END) {
        pk_call_tree_end_segment(&timeline->tree);
        timeline->task_of_thread.count = timeline->track_of_thread.count = 0;
        timeline->process_roots.threads_seen = 0;
    }
    timeline->step = NULL;
}

struct pk_error *pk_timeline_read(struct pk_timeline *timeline, struct pk_scan *scan)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_timeline_step(timeline, &step);
    } while (step.kind != PK_STEP_END);
    return NULL;
}

const struct pk_event *pk_timeline_event(const struct pk_summary *summary, uint32_t event)
{
    return event < PK_TIMELINE_SAMPLED_EVENTS
               ? &pk_call_events[event]
               : &summary->events.items[event - PK_TIMELINE_SAMPLED_EVENTS].event;
}
