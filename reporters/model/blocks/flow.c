#include "reporters/model/blocks/flow.h"

#include <assert.h>

void pk_flow_deinit(struct pk_flow *flow)
{
    pk_rows_deinit(&flow->ranges);
    pk_vec_free(&flow->counts);
    pk_map_deinit(&flow->unnamed);
    pk_vec_free(&flow->stretches);
}

void pk_flow_add(struct pk_flow *flow, struct pk_flow_range range, uint64_t count, bool is_named)
{
    assert(range.start <= range.end && range.end != PK_NO_OFFSET);
    uint32_t id = pk_rows_intern(&flow->ranges, &range, sizeof range);
    pk_vec_extend(&flow->counts, (size_t)id + 1);
    flow->counts.items[id] += count;
    if (!is_named)
        pk_map_put(&flow->unnamed, range.function, true);
}

struct pk_stretch *pk_flow_find(const struct pk_flow *flow, uint32_t function, uint64_t offset)
{
    return pk_code_place_find(flow->stretches.items, flow->stretches.count,
                              sizeof(struct pk_stretch), (struct pk_code_place){offset, function});
}

/* A stretch ends one byte into its branch, whose length the records do not give. */
static void cut(struct pk_flow *flow)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct pk_code_place) cuts = {0};
    for (size_t id = 1; id < flow->counts.count; id++) {
        struct pk_flow_range range = pk_flow_range(flow, id);
        pk_vec_push(&cuts, {range.start, range.function});
        pk_vec_push(&cuts, {range.end + 1, range.function});
        if (range.source != PK_NO_OFFSET) {
            pk_vec_push(&cuts, {range.source, range.function});
            pk_vec_push(&cuts, {range.source + 1, range.function});
        }
    }
    pk_vec_sort(&cuts, pk_code_place_compare);
    pk_vec_each(place, &cuts)
        if (place == cuts.items || pk_code_place_compare(place - 1, place))
            pk_vec_push(&flow->stretches,
                        {*place, .is_named = !pk_map_get(&flow->unnamed, place->function)});
}

static void count_range(struct pk_flow *flow, struct pk_flow_range range, uint64_t count)
{
    pk_flow_find(flow, range.function, range.start)->arrivals += count;
    pk_flow_find(flow, range.function, range.end)->departures += count;
    if (range.source == PK_NO_OFFSET)
        return;
    struct pk_stretch *source = pk_flow_find(flow, range.function, range.source);
    source->has_other_targets |= source->has_target && source->target != range.start;
    source->has_target = true;
    source->repeats += range.source == range.end ? count : 0;
    source->target = range.start;
}

static enum pk_instruction_kind kind_at(const struct pk_branch_sites *sites,
                                        struct pk_code_place place)
{
    const struct pk_branch_site *site = pk_branch_site_before(sites, place);
    return site && site->place.offset == place.offset ? site->kind : PK_INSTRUCTION_PLAIN;
}

/*
 * Without the code, a branch is conditional if it was seen to go both ways. But hardware misses a
 * few branches, and then calls and jumps seem to fall through. The end of a tight loop is sure.
 */
static bool seems_conditional(const struct pk_flow *flow, const struct pk_stretch *stretch)
{
    uint64_t fell_through = stretch->executions - stretch->departures;
    bool is_common = PK_MAX(fell_through, stretch->repeats) >= stretch->departures / PK_RARE;
    return fell_through && !stretch->has_other_targets && (flow->misses_none || is_common);
}

static enum pk_instruction_kind kind_of_end(const struct pk_flow *flow,
                                            const struct pk_stretch *stretch,
                                            const struct pk_branch_sites *sites)
{
    if (!stretch->departures && !stretch->has_target)
        return PK_INSTRUCTION_PLAIN;
    struct pk_code_place last = {stretch[1].place.offset - 1, stretch->place.function};
    if (pk_map_get(&sites->decoded, last.function))
        return kind_at(sites, last);
    return seems_conditional(flow, stretch) ? PK_INSTRUCTION_CONDITIONAL : PK_INSTRUCTION_PLAIN;
}

void pk_flow_finish(struct pk_flow *flow, const struct pk_branch_sites *sites)
{
    cut(flow);
    for (size_t id = 1; id < flow->counts.count; id++)
        count_range(flow, pk_flow_range(flow, id), flow->counts.items[id]);
    uint64_t running = 0;
    pk_vec_each(stretch, &flow->stretches) {
        stretch->executions = running + stretch->arrivals;
        running = stretch->executions - stretch->departures;
        stretch->kind = kind_of_end(flow, stretch, sites);
    }
    assert(!running);
}

struct pk_insn_flow pk_flow_at(const struct pk_flow *flow, const struct pk_branch_sites *sites,
                               uint32_t function, uint64_t offset)
{
    const struct pk_stretch *stretch = pk_flow_find(flow, function, offset);
    if (!stretch || !stretch->executions)
        return (struct pk_insn_flow){0};
    if (stretch[1].place.offset == offset + 1 && stretch->departures)
        return (struct pk_insn_flow){stretch->executions, stretch->departures,
                                     stretch->kind == PK_INSTRUCTION_CONDITIONAL, stretch->loop,
                                     stretch->loop_target};
    enum pk_instruction_kind kind = kind_at(sites, (struct pk_code_place){offset, function});
    return (struct pk_insn_flow){stretch->executions,
                                 .is_conditional = kind == PK_INSTRUCTION_CONDITIONAL};
}
