#include "reporters/model/timeline/feed.h"

static uint32_t intern_text(struct pk_feed *feed, const char *text)
{
    return pk_strings_intern_text(&feed->tree.named_frames.texts, text);
}

static uint32_t intern_task(struct pk_feed *feed, const struct pk_timeline_thread *task)
{
    return pk_rows_intern(&feed->tasks, task, sizeof *task);
}

static uint32_t intern_lane(struct pk_feed *feed, struct pk_lane lane)
{
    return pk_rows_intern(&feed->lanes, &lane, sizeof lane);
}

uint32_t pk_feed_task_of_thread(struct pk_feed *feed, const struct pk_step *step, uint32_t thread)
{
    pk_vec_extend(&feed->task_of_thread, step->dictionary->thread_count);
    uint32_t *known = &feed->task_of_thread.items[thread];
    if (!*known) {
        const struct pk_thread *row = &step->dictionary->threads[thread];
        struct pk_timeline_thread task = {
            .run = (uint32_t)step->run_index,
            .comm = intern_text(feed, pk_string(step->dictionary, row->comm)),
            .pid = row->pid,
            .tid = row->tid};
        *known = intern_task(feed, &task) + 1;
    }
    return *known - 1;
}

/* A thread seldom changes its CPU or event, so its last lane is worth a look. */
static uint32_t lane_of_sample(struct pk_feed *feed, const struct pk_step *step, size_t row)
{
    const struct pk_samples *samples = &step->batch->samples;
    uint32_t event = PK_FEED_SAMPLED_EVENTS + step->events[samples->event[row]];
    uint32_t *last = &feed->lane_of_thread.items[samples->thread[row]];
    if (!*last || pk_feed_lane(feed, *last).event != event ||
        pk_feed_lane(feed, *last).cpu != samples->cpu[row]) {
        uint32_t task = pk_feed_task_of_thread(feed, step, samples->thread[row]);
        *last = intern_lane(feed, (struct pk_lane){event, task, samples->cpu[row]});
    }
    return *last;
}

static void add_samples(struct pk_feed *feed, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    pk_vec_extend(&feed->lane_of_thread, step->dictionary->thread_count);
    for (size_t i = 0; i < samples->count; i++) {
        struct pk_moment moment = {.time_ns = samples->time_ns[i],
                                   .period = samples->period[i],
                                   .lane = lane_of_sample(feed, step, i),
                                   .node = pk_call_tree_resolve(&feed->tree, step->dictionary,
                                                                feed->root, samples->stack[i]),
                                   .thread = samples->thread[i],
                                   .stack = samples->stack[i],
                                   .flags = samples->flags[i],
                                   .is_wait = pk_waits_has(step->waits, samples, i)};
        feed->options.handler(feed->options.context, step, &moment);
    }
}

static uint32_t call_node(struct pk_feed *feed, uint32_t caller, const char *name)
{
    struct pk_named_frame named_frame = {.kind = PK_OBJECT_KERNEL,
                                         .symbol = intern_text(feed, name)};
    return pk_call_tree_child(&feed->tree, caller,
                              pk_named_frames_intern(&feed->tree.named_frames, &named_frame));
}

static uint32_t node_of_path(struct pk_feed *feed, uint32_t path)
{
    /* A caller has the lower id, so adding paths in order finds every parent in place. */
    while (feed->node_of_path.count <= path) {
        struct pk_call_path next = pk_calls_path(feed->calls, (uint32_t)feed->node_of_path.count);
        uint32_t node = call_node(feed, feed->node_of_path.items[next.caller],
                                  pk_calls_function(feed->calls, next.function));
        pk_vec_push(&feed->node_of_path, node);
    }
    return feed->node_of_path.items[path];
}

static void add_call(void *context, const struct pk_call *call)
{
    struct pk_feed *feed = context;
    bool timed = call->kind != PK_CALL_UNTIMED;
    struct pk_timeline_thread task = {.run = (uint32_t)feed->step->run_index,
                                      .comm = intern_text(feed, call->comm),
                                      .pid = call->pid,
                                      .tid = call->tid};
    struct pk_lane lane = {.event = timed ? PK_FEED_TIMED_CALLS : PK_FEED_UNTIMED_CALLS,
                           .task = intern_task(feed, &task),
                           .cpu = call->cpu};
    struct pk_moment moment = {
        .time_ns = call->start_ns == PK_NO_TIME ? PK_NO_TIME : call->start_ns + call->duration_ns,
        .period = timed ? call->self_ns : 1,
        .lane = intern_lane(feed, lane),
        .node = node_of_path(feed, call->path),
        .call = call};
    if (pk_moment_is_marked(&moment))
        moment.node = call_node(feed, moment.node, "[partial call]");
    feed->options.handler(feed->options.context, feed->step, &moment);
}

void pk_feed_init(struct pk_feed *feed, const struct pk_feed_options *options)
{
    *feed = (struct pk_feed){.options = *options,
                             .tree.named_frames.granularity = options->granularity};
    feed->root = pk_call_tree_child(&feed->tree, 0, 1);
    pk_vec_push(&feed->node_of_path, feed->root);
    if (options->calls)
        feed->calls = pk_calls_create(add_call, feed);
}

void pk_feed_deinit(struct pk_feed *feed)
{
    pk_calls_destroy(feed->calls);
    pk_call_tree_deinit(&feed->tree);
    pk_rows_deinit(&feed->tasks);
    pk_rows_deinit(&feed->lanes);
    pk_vec_free(&feed->node_of_path);
    pk_vec_free(&feed->task_of_thread);
    pk_vec_free(&feed->lane_of_thread);
}

uint32_t pk_feed_wants(uint32_t granularity, bool calls)
{
    return PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD | PK_WANT_COST | PK_WANT_STACK |
           PK_WANT_SETTLED | pk_granularity_wants(granularity) | (calls ? PK_CALLS_WANTS : 0);
}

void pk_feed_step(struct pk_feed *feed, const struct pk_step *step)
{
    feed->step = step;
    if (step->kind == PK_STEP_BATCH)
        add_samples(feed, step);
    if (feed->calls)
        pk_calls_step(feed->calls, step);
    if (step->kind == PK_STEP_SEGMENT_END) {
        pk_call_tree_end_segment(&feed->tree);
        feed->task_of_thread.count = feed->lane_of_thread.count = 0;
    }
    feed->step = NULL;
}

struct pk_error *pk_feed_read(struct pk_feed *feed, struct pk_scan *scan)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_feed_step(feed, &step);
    } while (step.kind != PK_STEP_END);
    return NULL;
}

const struct pk_event *pk_feed_event(const struct pk_summary *summary, uint32_t event)
{
    static const struct pk_event traced[] = {
        [PK_FEED_TIMED_CALLS] = {.name = "function_graph", .unit = "ns"},
        [PK_FEED_UNTIMED_CALLS] = {.name = "function", .unit = "calls"},
    };
    return event < PK_FEED_SAMPLED_EVENTS
               ? &traced[event]
               : &summary->events.items[event - PK_FEED_SAMPLED_EVENTS].event;
}
