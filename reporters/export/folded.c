/* Folded stacks: a line for each distinct stack of one event, with its weight. */
#include "reporters/export/export.h"
#include "reporters/export/folder.h"
#include "reporters/model/profile/profile.h"

/*
 * A file has one weight a stack, so it takes the first event that has samples, or else calls. The
 * number is pk_context_event()'s.
 */
static size_t choose_event(const struct pk_profile *profile, const struct pk_summary *summary)
{
    size_t sampled = summary->events.count, chosen = SIZE_MAX;
    bool has_others = false;
    for (size_t tag = 1; tag < profile->contexts.count; tag++) {
        size_t event =
            pk_context_event(((const struct pk_context *)profile->contexts.items)[tag], summary);
        if (event < sampled && !summary->events.items[event].samples)
            continue;
        has_others |= chosen != SIZE_MAX && event != chosen;
        chosen = PK_MIN(chosen, event);
    }
    if (has_others)
        pk_note("wrote %s; --event picks another", chosen < sampled
                                                       ? summary->events.items[chosen].event.name
                                                       : pk_call_events[chosen - sampled].name);
    return chosen == SIZE_MAX ? 0 : chosen;
}

/* Stacks that differ only in what a name does not show, such as the object, become one node. */
struct merged {
    struct pk_call_tree tree;
    pk_u64_vec weights;
};

static void merged_deinit(struct merged *merged)
{
    pk_call_tree_deinit(&merged->tree);
    pk_vec_free(&merged->weights);
}

static uint32_t named_named_frame(struct merged *merged, const char *name)
{
    struct pk_named_frames *named_frames = &merged->tree.named_frames;
    struct pk_named_frame named_frame = {.symbol =
                                             pk_strings_intern_text(&named_frames->texts, name)};
    return pk_named_frames_intern(named_frames, &named_frame);
}

static void name_named_frames(struct merged *merged, const struct pk_named_frames *named_frames,
                              pk_u32_vec *named)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
    for (uint32_t named_frame = 0; named_frame < pk_named_frames_count(named_frames);
         named_frame++) {
        label.text.count = 0;
        pk_named_frames_label(named_frames, named_frame, &label);
        pk_vec_push(named, named_named_frame(merged, pk_output_string(&label)));
    }
}

/* Where the stacks under a root of the profile go. */
static uint32_t merge_root(struct merged *merged, const struct pk_profile *profile, uint32_t root)
{
    struct pk_context context = pk_profile_context(profile, root);
    uint32_t top = pk_call_tree_child(&merged->tree, 0, 1);
    const char *comm = pk_context_value(context, &profile->grouping, "comm").text;
    return comm ? pk_call_tree_child(&merged->tree, top, named_named_frame(merged, comm)) : top;
}

static void merge(struct merged *merged, const struct pk_profile *profile,
                  const struct pk_export *job)
{
    const struct pk_summary *summary = pk_scan_summary(job->scan);
    size_t event = choose_event(profile, summary);
    PK_CLEANUP(pk_vec_free) pk_u32_vec named = {0};
    name_named_frames(merged, &profile->tree.named_frames, &named);
    PK_AUTO_FREE uint32_t *targets = pk_alloc(profile->self.count + 1, sizeof *targets);
    for (uint32_t id = 1; id < profile->self.count; id++) {
        struct pk_node node = pk_call_tree_node(&profile->tree, id);
        if (!node.parent && pk_context_event(pk_profile_context(profile, id), summary) == event)
            targets[id] = merge_root(merged, profile, id);
        else if (targets[node.parent])
            targets[id] = pk_call_tree_child(&merged->tree, targets[node.parent],
                                             named.items[node.named_frame]);
        struct pk_cost cost = profile->self.items[id];
        pk_vec_extend(&merged->weights, targets[id] + 1);
        merged->weights.items[targets[id]] +=
            job->options.count_samples ? cost.samples : cost.period;
    }
}

struct pk_error *pk_export_folded(struct pk_export *job)
{
    struct pk_profile_options options = {.granularity = pk_export_granularity(job, 0),
                                         .stacks = !job->options.no_stacks,
                                         .calls = true};
    if (!job->options.no_comm)
        pk_keys_put_last(&options.keys, "comm");
    PK_CLEANUP(pk_profile_deinit) struct pk_profile profile;
    pk_profile_init(&profile, &options);
    PK_TRY(pk_export_open(job, pk_profile_wants(&options)));
    PK_TRY(pk_profile_read(&profile, job->scan));
    if (!profile.contexts.count)
        PK_TRY(pk_export_refuse_traces(job));

    PK_CLEANUP(merged_deinit) struct merged merged = {0};
    merge(&merged, &profile, job);
    PK_CLEANUP(pk_folder_deinit) struct pk_folder folder = {.tree = &merged.tree};
    for (uint32_t node = 1; node < merged.weights.count && !job->out.errnum; node++) {
        if (!merged.weights.items[node])
            continue;
        pk_fold_stack(&folder, node, &job->out);
        pk_output_char(&job->out, ' ');
        pk_output_u64(&job->out, merged.weights.items[node]);
        pk_output_char(&job->out, '\n');
    }
    return NULL;
}
