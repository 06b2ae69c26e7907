#include "reporters/model/profile/profile.h"

#include "format/stream.h"
#include "reporters/model/profile/blocking_call.h"

#define BY_THREAD (PK_SPLIT_COMM | PK_SPLIT_PID | PK_SPLIT_TID)

void pk_profile_init(struct pk_profile *profile, const struct pk_profile_options *options)
{
    *profile = (struct pk_profile){
        .options = *options,
        .tree = {.named_frames.granularity = options->granularity, .leaves_only = !options->stacks},
        .epoch = 1,
    };
}

void pk_profile_deinit(struct pk_profile *profile)
{
    pk_call_tree_deinit(&profile->tree);
    pk_rows_deinit(&profile->contexts);
    pk_vec_free(&profile->cost_of_context);
    pk_vec_free(&profile->self);
    pk_tally_deinit(&profile->tally);
    pk_vec_free(&profile->unsampled);
    pk_rows_deinit(&profile->groups);
    pk_vec_free(&profile->group_of_row);
    pk_vec_free(&profile->wait_roles);
}

uint32_t pk_profile_wants(const struct pk_profile_options *options)
{
    return PK_WANT_COST | PK_WANT_STACK | pk_granularity_wants(options->granularity) |
           (options->granularity & PK_GRANULARITY_ADDRESSES ? 0U : PK_WANT_UNPLACED) |
           (options->split & BY_THREAD ? PK_WANT_THREAD : 0U) |
           (options->split & PK_SPLIT_CPU ? PK_WANT_CPU : 0U);
}

/*
 * A group is a context whose `comm` is still a string of the segment, and that has no host. Its
 * `wait` is an enum pk_wait_state, and a wait always has its `comm`.
 */
static uint32_t find_group(struct pk_profile *profile, const struct pk_step *step, uint32_t event,
                           uint32_t thread_id, uint32_t cpu, enum pk_wait_state wait)
{
    struct pk_thread thread = step->dictionary->threads[thread_id];
    uint32_t split = profile->options.split;
    /* Row 0 stands for no thread, not for the idle one. */
    uint32_t lacks = thread_id ? step->run->lacks : PK_FIELD_PID | PK_FIELD_TID;
    struct pk_context context = {
        .event = step->events[event], .wait = wait, .cpu = cpu, .epoch = profile->epoch};
    if (split & PK_SPLIT_COMM || wait)
        context.comm = thread.comm;
    if (split & PK_SPLIT_PID)
        context.pid = lacks & PK_FIELD_PID ? PK_NO_PID : thread.pid;
    if (split & PK_SPLIT_TID)
        context.tid = lacks & PK_FIELD_TID ? PK_NO_PID : thread.tid;
    if (split & PK_SPLIT_RUN)
        context.run = (uint32_t)step->run_index;
    return pk_rows_intern(&profile->groups, &context, sizeof context);
}

enum {
    KNOWN_GROUPS = 512
};

struct known_group {
    uint32_t event, thread, cpu;
    enum pk_wait_state wait;
    uint32_t group; /* 0 for none */
};

/* A batch has few contexts at a time, so a small cache answers for nearly every sample. */
static inline uint32_t cached_group(struct pk_profile *profile, const struct pk_step *step,
                                    struct known_group *cache, struct known_group key)
{
    struct known_group *known =
        &cache[(key.event * 131 + key.thread * 17 + key.cpu + key.wait * 59) % KNOWN_GROUPS];
    if (!known->group || known->event != key.event || known->thread != key.thread ||
        known->cpu != key.cpu || known->wait != key.wait) {
        key.group = find_group(profile, step, key.event, key.thread, key.cpu, key.wait);
        *known = key;
    }
    return known->group;
}

static void find_groups(struct pk_profile *profile, const struct pk_step *step,
                        const struct pk_samples samples)
{
    const uint32_t *threads = profile->options.split & BY_THREAD ? samples.thread : NULL;
    const uint32_t *cpus = profile->options.split & PK_SPLIT_CPU ? samples.cpu : NULL;
    pk_vec_reserve(&profile->group_of_row, samples.count);
    uint32_t *groups = profile->group_of_row.items;
    struct known_group cache[KNOWN_GROUPS] = {0};
    for (size_t i = 0; i < samples.count; i++) {
        struct known_group key = {.event = samples.event[i],
                                  .thread = threads ? threads[i] : 0,
                                  .cpu = cpus ? cpus[i] : 0};
        groups[i] = cached_group(profile, step, cache, key);
    }
}

/* The same in a run whose waits are told apart. */
static void find_wait_groups(struct pk_profile *profile, const struct pk_step *step,
                             const struct pk_samples *samples)
{
    const uint32_t *cpus = profile->options.split & PK_SPLIT_CPU ? samples->cpu : NULL;
    enum pk_wait_state unflagged = step->waits->has_states ? PK_WAIT_SLEEPING : PK_WAIT_EITHER;
    pk_vec_reserve(&profile->group_of_row, samples->count);
    struct known_group cache[KNOWN_GROUPS] = {0};
    for (size_t i = 0; i < samples->count; i++) {
        struct known_group key = {
            .event = samples->event[i], .thread = samples->thread[i], .cpu = cpus ? cpus[i] : 0};
        if (step->waits->is_wait.items[key.event])
            key.wait = samples->flags[i] & PK_SAMPLE_RUNNABLE ? PK_WAIT_RUNNABLE : unflagged;
        profile->group_of_row.items[i] = cached_group(profile, step, cache, key);
    }
}

static uint32_t add_root(struct pk_profile *profile, const struct pk_context *context)
{
    uint32_t tag = pk_rows_intern(&profile->contexts, context, sizeof *context);
    pk_vec_extend(&profile->cost_of_context, tag + 1);
    return pk_call_tree_child(&profile->tree, 0, tag);
}

static struct pk_context group_at(const struct pk_profile *profile, uint32_t group)
{
    return ((const struct pk_context *)profile->groups.items)[group];
}

static uint32_t root_of_context(struct pk_profile *profile, const struct pk_step *step,
                                struct pk_context context)
{
    struct pk_named_frames *named_frames = &profile->tree.named_frames;
    context.comm = pk_named_frames_string(named_frames, step->dictionary, context.comm);
    if (profile->options.split & PK_SPLIT_HOST)
        context.host = pk_strings_intern_text(&named_frames->texts, step->run->host);
    return add_root(profile, &context);
}

static uint32_t root_of_group(struct pk_profile *profile, const struct pk_step *step,
                              uint32_t group)
{
    return root_of_context(profile, step, group_at(profile, group));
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

static void resolve_steady(struct pk_profile *profile, const struct pk_step *step)
{
    const struct pk_tally *tally = &profile->tally;
    uint32_t root = root_of_group(profile, step, tally->steady_group);
    const uint16_t *counts = tally->steady_counts.items;
    uint64_t period = tally->steady_period, total = 0;
    for (uint32_t stack = 0, end = (uint32_t)tally->steady_counts.count; stack < end; stack++) {
        if (!counts[stack])
            continue;
        total += counts[stack];
        add_cost(profile, pk_call_tree_resolve(&profile->tree, step->dictionary, root, stack),
                 (struct pk_cost){counts[stack], counts[stack] * period});
    }
    pk_cost_add(cost_of_root(profile, root), (struct pk_cost){total, total * period});
}

/* Without stacks, only thread names tell such time apart, so the named frame has the name if need
 * be. */
static void resolve_unsampled(struct pk_profile *profile, const struct pk_step *step)
{
    struct pk_named_frames *named_frames = &profile->tree.named_frames;
    pk_vec_each(unsampled, &profile->unsampled) {
        uint32_t root = root_of_group(profile, step, unsampled->group);
        uint32_t comm =
            profile->options.split & PK_SPLIT_COMM
                ? 0
                : pk_named_frames_string(named_frames, step->dictionary, unsampled->comm);
        uint32_t named_frame =
            pk_named_frames_unsampled(named_frames, pk_named_frames_text(named_frames, comm));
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
    struct pk_context context = group_at(profile, entry->group);
    bool by_comm = profile->options.split & PK_SPLIT_COMM;
    const char *comm = by_comm || !context.comm ? NULL : pk_string(step->dictionary, context.comm);
    struct pk_blocking_call site =
        pk_blocking_call_of(&tree->named_frames, &profile->wait_roles, step->dictionary,
                            entry->stack, context.wait, comm);
    context.wait = site.call;
    context.comm = by_comm ? context.comm : 0;
    uint32_t root = root_of_context(profile, step, context);
    pk_cost_add(cost_of_root(profile, root), entry->cost);
    add_cost(profile,
             tree->leaves_only ? pk_call_tree_child(tree, root, site.named_frame)
                               : pk_call_tree_resolve(tree, step->dictionary, root, entry->stack),
             entry->cost);
}

void pk_profile_resolve(struct pk_profile *profile, const struct pk_step *step)
{
    struct pk_tally *tally = &profile->tally;
    uint32_t group = 0, root = 0;
    if (tally->steady_counts.count)
        resolve_steady(profile, step);
    pk_tally_sort(tally, profile->groups.count);
    pk_vec_each(entry, &tally->entries) {
        if (group_at(profile, entry->group).wait) {
            settle_wait(profile, step, entry);
            continue;
        }
        if (entry->group != group)
            root = root_of_group(profile, step, group = entry->group);
        pk_cost_add(cost_of_root(profile, root), entry->cost);
        add_cost(profile,
                 pk_call_tree_resolve(&profile->tree, step->dictionary, root, entry->stack),
                 entry->cost);
    }
    resolve_unsampled(profile, step);
    pk_tally_clear(tally);
    pk_rows_clear(&profile->groups);
}

static void add_samples(struct pk_profile *profile, const struct pk_step *step,
                        const struct pk_samples *samples)
{
    size_t stack_count = step->dictionary->stack_count;
    bool has_waits = step->waits->longest_ns;
    bool is_one_group = !has_waits && !(profile->options.split & (BY_THREAD | PK_SPLIT_CPU)) &&
                        PK_ALL_EQUAL(samples->event, samples->count);
    if (is_one_group) {
        uint32_t group = find_group(profile, step, samples->event[0], 0, 0, PK_NOT_A_WAIT);
        pk_tally_add_group(&profile->tally, samples, group, stack_count);
        return;
    }
    if (has_waits && profile->options.split & PK_SPLIT_WAIT)
        find_wait_groups(profile, step, samples);
    else
        find_groups(profile, step, *samples);
    pk_tally_add(&profile->tally, samples, profile->group_of_row.items, stack_count);
}

/* The rows from `first` to before `end`, in the columns that a profile reads. */
static struct pk_samples slice(const struct pk_samples *samples, size_t first, size_t end)
{
    return (struct pk_samples){.count = end - first,
                               .period = samples->period + first,
                               .cpu = samples->cpu ? samples->cpu + first : NULL,
                               .thread = samples->thread + first,
                               .event = samples->event + first,
                               .stack = samples->stack + first,
                               .flags = samples->flags + first};
}

static void add_unsampled(struct pk_profile *profile, const struct pk_step *step, size_t row)
{
    const struct pk_samples *samples = &step->batch->samples;
    uint32_t thread = samples->thread[row];
    uint32_t cpu = profile->options.split & PK_SPLIT_CPU ? samples->cpu[row] : 0;
    struct pk_unsampled unsampled = {
        find_group(profile, step, samples->event[row], thread, cpu, PK_NOT_A_WAIT),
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

void pk_profile_add(struct pk_profile *profile, const struct pk_step *step)
{
    if (step->kind == PK_STEP_BATCH && step->has_unsampled) {
        add_mixed(profile, step);
    } else if (step->kind == PK_STEP_BATCH && step->batch->samples.count) {
        add_samples(profile, step, &step->batch->samples);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        pk_profile_resolve(profile, step);
        pk_call_tree_end_segment(&profile->tree);
    }
}

struct pk_error *pk_profile_read(struct pk_profile *profile, struct pk_scan *scan)
{
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(scan, &step));
        pk_profile_add(profile, &step);
    }
    return NULL;
}

/* The root's like in `kept`, or 0 when it has expired. */
static uint32_t copy_root(struct pk_profile *kept, const struct pk_profile *profile, uint32_t root,
                          uint32_t first_epoch)
{
    struct pk_context context = pk_profile_context(profile, root);
    if (context.epoch < first_epoch)
        return 0;
    context.comm = pk_named_frames_copy_text(&kept->tree.named_frames, &profile->tree.named_frames,
                                             context.comm);
    context.host = pk_named_frames_copy_text(&kept->tree.named_frames, &profile->tree.named_frames,
                                             context.host);
    context.wait = pk_named_frames_copy_text(&kept->tree.named_frames, &profile->tree.named_frames,
                                             context.wait);
    uint32_t copy = add_root(kept, &context);
    *cost_of_root(kept, copy) = *cost_of_root(profile, root);
    return copy;
}

void pk_profile_init_recent(struct pk_profile *kept, const struct pk_profile *profile,
                            uint32_t first_epoch)
{
    pk_profile_init(kept, &profile->options);
    kept->epoch = profile->epoch;
    size_t count = pk_call_tree_count(&profile->tree);
    PK_AUTO_FREE uint32_t *copies = pk_alloc(count, sizeof *copies);
    for (uint32_t id = 1; id < count; id++) {
        struct pk_node node = pk_call_tree_node(&profile->tree, id);
        if (!node.parent)
            copies[id] = copy_root(kept, profile, id, first_epoch);
        else if (copies[node.parent])
            copies[id] = pk_call_tree_child(&kept->tree, copies[node.parent],
                                            pk_named_frames_copy(&kept->tree.named_frames,
                                                                 &profile->tree.named_frames,
                                                                 node.named_frame));
        if (copies[id])
            add_cost(kept, copies[id], profile->self.items[id]);
    }
}
