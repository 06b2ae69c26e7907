#include "reporters/model/profile/profile.h"

#include "format/stream.h"
#include "reporters/model/profile/blocking_call.h"

void pk_profile_init(struct pk_profile *profile, const struct pk_profile_options *options)
{
    *profile = (struct pk_profile){
        .options = *options,
        .tree = {.named_frames = {options->granularity, .exact_only = options->exact_only},
                 .leaves_only = !options->stacks},
    };
    pk_grouping_init(&profile->grouping, &options->keys, options->by_run);
}

static void destroy_calls(struct pk_call_tally *calls)
{
    if (!calls)
        return;
    pk_calls_destroy(calls->calls);
    pk_rows_deinit(&calls->origins);
    pk_tally_deinit(&calls->tally);
    free(calls);
}

void pk_profile_deinit(struct pk_profile *profile)
{
    destroy_calls(profile->calls);
    pk_call_tree_deinit(&profile->tree);
    pk_rows_deinit(&profile->contexts);
    pk_vec_free(&profile->cost_of_context);
    pk_vec_free(&profile->self);
    pk_tally_deinit(&profile->tally);
    pk_vec_free(&profile->unsampled);
    pk_grouping_deinit(&profile->grouping);
    pk_vec_free(&profile->wait_roles);
}

uint32_t pk_profile_wants(const struct pk_profile_options *options)
{
    return PK_WANT_COST | PK_WANT_STACK | pk_granularity_wants(options->granularity) |
           (options->granularity & PK_GRANULARITY_ADDRESSES ? 0U : PK_WANT_UNPLACED) |
           (options->calls ? PK_CALLS_WANTS : 0U) |
           pk_record_parts_want(pk_keys_parts(&options->keys) & ~(uint32_t)PK_PARTS_OF_FRAME);
}

static uint32_t add_root(struct pk_profile *profile, const struct pk_context *context)
{
    uint32_t tag = pk_rows_intern(&profile->contexts, context, sizeof *context);
    pk_vec_extend(&profile->cost_of_context, tag + 1);
    return pk_call_tree_child(&profile->tree, 0, tag);
}

static uint32_t root_of_group(struct pk_profile *profile, uint32_t group)
{
    return add_root(profile, &profile->grouping.groups.items[group].context);
}

/* The thread's name, where the view does not show it already; else NULL. */
static const char *missing_comm(const struct pk_profile *profile, const struct pk_step *step,
                                uint32_t comm)
{
    bool is_shown = !profile->options.hides_keys && pk_keys_have(&profile->options.keys, "comm");
    return comm && !is_shown ? pk_string(step->dictionary, comm) : NULL;
}

static struct pk_cost *cost_of_root(const struct pk_profile *profile, uint32_t root)
{
    return &profile->cost_of_context.items[pk_call_tree_node(&profile->tree, root).named_frame];
}

static inline void add_cost(struct pk_profile *profile, uint32_t node, struct pk_cost cost)
{
    if (__builtin_expect(node >= profile->self.count, 0))
        pk_vec_extend(&profile->self, pk_call_tree_count(&profile->tree));
    pk_cost_add(&profile->self.items[node], cost);
}

/* Stacks on their way into the tree, under one root. */
struct stack_costs {
    uint32_t root;
    size_t count;
    uint32_t stacks[PK_STACKS_LOOKED_UP_TOGETHER];
    struct pk_cost costs[PK_STACKS_LOOKED_UP_TOGETHER];
};

static void resolve_stacks(struct pk_profile *profile, const struct pk_step *step,
                           struct stack_costs *list)
{
    if (!list->count)
        return;
    struct pk_call_tree *tree = &profile->tree;
    struct pk_cost total = {0};
    uint32_t roots[PK_COUNT(list->stacks)], nodes[PK_COUNT(list->stacks)];
    for (size_t i = 0; i < list->count; i++)
        roots[i] = list->root;
    pk_call_tree_look_up(tree, step->dictionary, roots, list->stacks, list->count, nodes);
    for (size_t i = 0; i < list->count; i++)
        if (!nodes[i])
            nodes[i] = pk_call_tree_resolve(tree, step->dictionary, list->root, list->stacks[i]);
    pk_vec_extend(&profile->self, pk_call_tree_count(tree));
    for (size_t i = 0; i < list->count; i++) {
        pk_cost_add(&profile->self.items[nodes[i]], list->costs[i]);
        pk_cost_add(&total, list->costs[i]);
    }
    pk_cost_add(cost_of_root(profile, list->root), total);
    list->count = 0;
}

static void resolve_steady(struct pk_profile *profile, const struct pk_step *step,
                           struct stack_costs *list)
{
    const struct pk_tally *tally = &profile->tally;
    const uint16_t *counts = tally->steady_counts.items;
    list->root = root_of_group(profile, tally->steady_group);
    for (uint32_t stack = 0, end = (uint32_t)tally->steady_counts.count; stack < end;) {
        size_t count = 0;
        /* No branch: which stacks have samples cannot be predicted. */
        for (; stack < end && count < PK_COUNT(list->stacks); count += counts[stack++] != 0)
            list->stacks[count] = stack;
        for (size_t i = 0; i < count; i++) {
            uint64_t samples = counts[list->stacks[i]];
            list->costs[i] = (struct pk_cost){samples, samples * tally->steady_period};
        }
        list->count = count;
        resolve_stacks(profile, step, list);
    }
}

/* Without stacks, only thread names tell such time apart, so the named frame has the name if need
 * be. */
static void resolve_unsampled(struct pk_profile *profile, const struct pk_step *step)
{
    struct pk_named_frames *named_frames = &profile->tree.named_frames;
    pk_vec_each(unsampled, &profile->unsampled) {
        uint32_t root = root_of_group(profile, unsampled->group);
        uint32_t named_frame =
            pk_named_frames_unsampled(named_frames, missing_comm(profile, step, unsampled->comm));
        struct pk_cost cost = {.period = unsampled->period};
        pk_cost_add(cost_of_root(profile, root), cost);
        add_cost(profile, pk_call_tree_child(&profile->tree, root, named_frame), cost);
    }
    profile->unsampled.count = 0;
}

static void settle_wait(struct pk_profile *profile, const struct pk_step *step,
                        const struct pk_tally_entry *entry)
{
    struct pk_call_tree *tree = &profile->tree;
    const struct pk_context_source *source = &profile->grouping.groups.items[entry->group].source;
    struct pk_blocking_call site = pk_blocking_call_of(
        &tree->named_frames, &profile->wait_roles, step->dictionary, entry->stack,
        source->wait_state,
        missing_comm(profile, step, step->dictionary->threads[source->thread].comm));
    struct pk_context context =
        pk_grouping_with_call(&profile->grouping, step, entry->group,
                              pk_named_frames_text(&tree->named_frames, site.call));
    uint32_t root = add_root(profile, &context);
    pk_cost_add(cost_of_root(profile, root), entry->cost);
    add_cost(profile,
             tree->leaves_only ? pk_call_tree_child(tree, root, site.named_frame)
                               : pk_call_tree_resolve(tree, step->dictionary, root, entry->stack),
             entry->cost);
}

static void count_call(void *context, const struct pk_call *call)
{
    struct pk_call_tally *calls = context;
    struct pk_call_sample sample = pk_call_as_sample(call);
    if (!calls->last_group ||
        memcmp(&sample.origin, &calls->last_origin, sizeof sample.origin) != 0) {
        calls->last_origin = sample.origin;
        calls->last_group = pk_rows_intern(&calls->origins, &sample.origin, sizeof sample.origin);
    }
    pk_tally_add_one(&calls->tally, calls->last_group, sample.stack, sample.cost);
}

static void resolve_calls(struct pk_profile *profile, const struct pk_step *step)
{
    struct pk_call_tally *calls = profile->calls;
    if (!calls || !calls->tally.entries.count)
        return;
    const struct pk_call_origin *origins = calls->origins.items;
    uint32_t group = 0, root = 0;
    pk_tally_sort(&calls->tally);
    pk_vec_each(entry, &calls->tally.entries) {
        if (entry->group != group) {
            group = entry->group;
            struct pk_context context =
                pk_grouping_of_calls(&profile->grouping, step, &origins[group]);
            root = add_root(profile, &context);
        }
        pk_cost_add(cost_of_root(profile, root), entry->cost);
        add_cost(profile,
                 pk_call_tree_resolve_call(&profile->tree, calls->calls, root, entry->stack),
                 entry->cost);
    }
    pk_tally_clear(&calls->tally);
    pk_rows_clear(&calls->origins);
    calls->last_group = 0;
}

static void add_calls(struct pk_profile *profile, const struct pk_step *step)
{
    if (!profile->calls && step->calls && (step->calls->trace_count || step->calls->loss_count)) {
        profile->calls = PK_NEW(struct pk_call_tally);
        profile->calls->calls = pk_calls_create(count_call, profile->calls);
    }
    if (profile->calls)
        pk_calls_step(profile->calls->calls, step);
    /* Calls that are still open end with their run, after its last segment. */
    if (step->kind == PK_STEP_RUN_END)
        resolve_calls(profile, step);
}

void pk_profile_resolve(struct pk_profile *profile, const struct pk_step *step)
{
    struct pk_tally *tally = &profile->tally;
    struct stack_costs list;
    uint32_t group = 0;
    list.root = 0;
    list.count = 0;
    if (tally->steady_counts.count)
        resolve_steady(profile, step, &list);
    pk_tally_sort(tally);
    pk_vec_each(entry, &tally->entries) {
        if (entry->group != group || list.count == PK_COUNT(list.stacks))
            resolve_stacks(profile, step, &list);
        if (profile->grouping.groups.items[entry->group].awaits_call) {
            settle_wait(profile, step, entry);
            continue;
        }
        if (entry->group != group)
            list.root = root_of_group(profile, group = entry->group);
        list.stacks[list.count] = entry->stack;
        list.costs[list.count++] = entry->cost;
    }
    resolve_stacks(profile, step, &list);
    resolve_unsampled(profile, step);
    resolve_calls(profile, step);
    pk_tally_clear(tally);
    pk_grouping_clear(&profile->grouping);
}

static void add_samples(struct pk_profile *profile, const struct pk_step *step,
                        const struct pk_samples *samples)
{
    size_t stack_count = step->dictionary->stack_count;
    uint32_t group = pk_grouping_find_only(&profile->grouping, step, samples);
    if (group)
        pk_tally_add_group(&profile->tally, samples, group, stack_count);
    else
        pk_tally_add(&profile->tally, samples,
                     pk_grouping_find_all(&profile->grouping, step, samples), stack_count);
}

/* The rows from `first` to before `end`, in the columns that a profile reads. */
static struct pk_samples slice(const struct pk_samples *samples, size_t first, size_t end)
{
    return (struct pk_samples){.count = end - first,
                               .time_ns = samples->time_ns ? samples->time_ns + first : NULL,
                               .period = samples->period + first,
                               .cpu = samples->cpu ? samples->cpu + first : NULL,
                               .thread = samples->thread + first,
                               .event = samples->event + first,
                               .stack = samples->stack + first,
                               .flags = samples->flags + first,
                               .payload = samples->payload ? samples->payload + first : NULL};
}

static void add_unsampled(struct pk_profile *profile, const struct pk_step *step, size_t row)
{
    const struct pk_samples *samples = &step->batch->samples;
    uint32_t thread = samples->thread[row];
    struct pk_context_source source = {.event = samples->event[row],
                                       .thread = thread,
                                       .cpu = samples->cpu ? samples->cpu[row] : 0};
    struct pk_unsampled unsampled = {pk_grouping_find(&profile->grouping, step, source),
                                     step->dictionary->threads[thread].comm, samples->period[row]};
    pk_vec_push(&profile->unsampled, unsampled);
}

/* Takes the unsampled time out of a batch, and adds the stretches of samples between. */
static void add_mixed(struct pk_profile *profile, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    for (size_t first = 0, end = 0; first < samples->count; first = ++end) {
        while (end < samples->count && !(samples->flags[end] & PK_SAMPLE_UNSAMPLED))
            end++;
        struct pk_samples stretch = slice(samples, first, end);
        if (stretch.count)
            add_samples(profile, step, &stretch);
        if (end < samples->count)
            add_unsampled(profile, step, end);
    }
}

/* The root's like in `kept`, or 0 when it has expired. */
static uint32_t copy_root(struct pk_profile *kept, const struct pk_profile *profile, uint32_t root,
                          uint32_t first_epoch, bool only_calls, const struct pk_wakers *wakers)
{
    struct pk_context context = pk_profile_context(profile, root);
    if (context.epoch < first_epoch || (only_calls && !context.calls))
        return 0;
    context = wakers
                  ? pk_context_copy_with_waker(context, &profile->grouping, wakers, &kept->grouping)
                  : pk_context_copy(context, &profile->grouping, &kept->grouping.values);
    uint32_t copy = add_root(kept, &context);
    pk_cost_add(cost_of_root(kept, copy), *cost_of_root(profile, root));
    return copy;
}

static void init_copy(struct pk_profile *kept, struct pk_profile *profile, uint32_t first_epoch,
                      bool only_calls, const struct pk_wakers *wakers)
{
    pk_profile_init(kept, &profile->options);
    kept->grouping.epoch = profile->grouping.epoch;
    kept->calls = PK_TAKE(profile->calls);
    size_t count = pk_call_tree_count(&profile->tree);
    PK_AUTO_FREE uint32_t *copies = pk_alloc(count, sizeof *copies);
    for (uint32_t id = 1; id < count; id++) {
        struct pk_node node = pk_call_tree_node(&profile->tree, id);
        if (!node.parent)
            copies[id] = copy_root(kept, profile, id, first_epoch, only_calls, wakers);
        else if (copies[node.parent])
            copies[id] = pk_call_tree_child(&kept->tree, copies[node.parent],
                                            pk_named_frames_copy(&kept->tree.named_frames,
                                                                 &profile->tree.named_frames,
                                                                 node.named_frame));
        if (copies[id])
            add_cost(kept, copies[id], profile->self.items[id]);
    }
}

void pk_profile_init_recent(struct pk_profile *kept, struct pk_profile *profile,
                            uint32_t first_epoch)
{
    init_copy(kept, profile, first_epoch, false, NULL);
}

/* That happens at the first sample, so all that is not a call is a trace record. */
static void take_back_traces(struct pk_profile *profile)
{
    PK_CLEANUP(pk_profile_deinit) struct pk_profile old = *profile;
    init_copy(profile, &old, 0, true, NULL);
}

/* The pieces of a wait that came before its wake-up join the others of that waker. */
static void settle_wakers(struct pk_profile *profile, const struct pk_wakers *wakers)
{
    PK_CLEANUP(pk_profile_deinit) struct pk_profile old = *profile;
    init_copy(profile, &old, 0, false, wakers);
}

void pk_profile_add(struct pk_profile *profile, const struct pk_step *step)
{
    if (step->takes_back_traces)
        take_back_traces(profile);
    if (profile->options.calls)
        add_calls(profile, step);
    if (step->traces)
        pk_tally_add(&profile->tally, step->traces,
                     pk_grouping_find_all(&profile->grouping, step, step->traces),
                     step->dictionary->stack_count);
    if (step->kind == PK_STEP_BATCH && step->has_unsampled) {
        add_mixed(profile, step);
    } else if (step->kind == PK_STEP_BATCH && step->batch->samples.count) {
        add_samples(profile, step, &step->batch->samples);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        pk_profile_resolve(profile, step);
        pk_call_tree_end_segment(&profile->tree);
        pk_grouping_end_segment(&profile->grouping);
    }
    if (profile->grouping.awaits_wakers &&
        (step->kind == PK_STEP_SEGMENT_END || step->kind == PK_STEP_RUN_END))
        settle_wakers(profile, step->wakers);
}

struct pk_error *pk_profile_read(struct pk_profile *profile, struct pk_scan *scan)
{
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(scan, &step));
        pk_profile_add(profile, &step);
    }
    /* The caller's rows can have this memory. */
    pk_tally_deinit(&profile->tally);
    pk_call_tree_stop_growing(&profile->tree);
    return pk_profile_check(profile, scan);
}

struct pk_error *pk_profile_check(const struct pk_profile *profile, const struct pk_scan *scan)
{
    return pk_error_wrap(
        pk_field_reader_check(&profile->grouping.fields, pk_scan_summary(scan)->name), "--sort");
}
