#include "reporters/model/blocks/branches.h"

void pk_branch_profile_deinit(struct pk_branch_profile *profile)
{
    pk_vec_each(event, &profile->events) {
        pk_vec_free(&event->branches);
        pk_vec_free(&event->of_jump);
        pk_map_deinit(&event->branch_of_ends);
    }
    pk_vec_free(&profile->events);
    pk_blocks_deinit(&profile->blocks);
}

static void add_counts(struct pk_branch_counts *sum, struct pk_branch_counts counts)
{
    sum->taken += counts.taken;
    sum->judged += counts.judged;
    sum->mispredicted += counts.mispredicted;
}

static struct pk_branch_counts counts_of(uint32_t flags)
{
    return (struct pk_branch_counts){
        .taken = 1,
        .judged = (flags & (PK_BRANCH_MISPREDICTED | PK_BRANCH_PREDICTED)) != 0,
        .mispredicted = (flags & PK_BRANCH_MISPREDICTED) != 0,
    };
}

static void add_batch(struct pk_branch_profile *profile, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    const struct pk_branches *branches = &step->batch->branches;
    size_t at = 0;
    for (size_t i = 0; i < samples->count && at < branches->count; i++) {
        struct pk_event_branches *event = &profile->events.items[step->events[samples->event[i]]];
        for (size_t end = at + samples->branch_count[i]; at < end; at++) {
            uint32_t jump = branches->jump[at];
            pk_vec_extend(&event->of_jump, (size_t)jump + 1);
            add_counts(&event->of_jump.items[jump], counts_of(branches->flags[at]));
        }
    }
}

static void merge(struct pk_event_branches *event, const struct pk_named_insns *insns,
                  uint32_t from, uint32_t to, struct pk_branch_counts counts)
{
    uint64_t number = pk_map_get(&event->branch_of_ends, pk_pair(from, to));
    if (!number) {
        pk_vec_push(&event->branches,
                    {.from = insns->insns.items[from], .to = insns->insns.items[to]});
        number = event->branches.count;
        pk_map_put(&event->branch_of_ends, pk_pair(from, to), number);
    }
    add_counts(&event->branches.items[number - 1].counts, counts);
    add_counts(&event->total, counts);
}

static void end_segment(struct pk_branch_profile *profile, const struct pk_dictionary *dictionary)
{
    struct pk_named_insns *insns = &profile->blocks.insns;
    pk_vec_each(event, &profile->events) {
        /* Jump 0 has no ends: it fills the unused entries of a branch stack. */
        for (size_t id = 1; id < event->of_jump.count; id++) {
            if (!event->of_jump.items[id].taken)
                continue;
            struct pk_jump jump = dictionary->jumps[id];
            uint32_t from = pk_named_insns_add_frame(insns, dictionary, jump.from);
            uint32_t to = pk_named_insns_add_frame(insns, dictionary, jump.to);
            merge(event, insns, from, to, event->of_jump.items[id]);
        }
        event->of_jump.count = 0;
    }
}

static void add_flow(struct pk_event_branches *event, const struct pk_blocks *blocks,
                     const struct pk_flow *flow)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map taken = {0};
    pk_vec_each(branch, &event->branches)
        pk_map_put(&taken, pk_pair(branch->from.function, (uint32_t)branch->from.offset), true);
    pk_vec_each(site, &blocks->sites.sites) {
        struct pk_code_place place = site->place;
        if (!site->insn || pk_map_get(&taken, pk_pair(place.function, (uint32_t)place.offset)) ||
            !pk_flow_at(flow, &blocks->sites, place.function, place.offset).executions)
            continue;
        struct pk_branch_cost never_taken = {.from = blocks->insns.insns.items[site->insn],
                                             .to.offset = PK_NO_OFFSET};
        if (site->target)
            never_taken.to = blocks->insns.insns.items[site->target];
        pk_vec_push(&event->branches, never_taken);
    }
    pk_vec_each(branch, &event->branches) {
        branch->flow = pk_flow_at(flow, &blocks->sites, branch->from.function, branch->from.offset);
        branch->has_code = pk_map_get(&blocks->sites.decoded, branch->from.function);
        if (branch->to.function != branch->from.function ||
            branch->to.offset != branch->flow.loop_target)
            branch->flow.loop = (struct pk_loop){0};
    }
}

static int compare_branches(const void *first, const void *second)
{
    const struct pk_branch_cost *a = first;
    const struct pk_branch_cost *b = second;
    int order = PK_COMPARE(b->counts.taken, a->counts.taken);
    if (!order && !a->counts.taken)
        order = PK_COMPARE(b->flow.executions, a->flow.executions);
    if (!order)
        order = pk_named_insn_compare(&a->from, &b->from);
    return order ? order : pk_named_insn_compare(&a->to, &b->to);
}

struct pk_error *pk_branch_profile_read(struct pk_scan *scan, struct pk_branch_profile *profile)
{
    struct pk_step step;
    profile->blocks.with_loops = true;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_vec_extend(&profile->events, pk_scan_summary(scan)->events.count);
        if (step.kind == PK_STEP_BATCH)
            add_batch(profile, &step);
        else if (step.kind == PK_STEP_SEGMENT_END)
            end_segment(profile, step.dictionary);
        pk_blocks_add(&profile->blocks, scan, &step);
    } while (step.kind != PK_STEP_END);
    for (size_t i = 0; i < profile->events.count; i++) {
        struct pk_event_branches *event = &profile->events.items[i];
        add_flow(event, &profile->blocks, &profile->blocks.events.items[i].flow);
        pk_vec_sort(&event->branches, compare_branches);
    }
    return NULL;
}
