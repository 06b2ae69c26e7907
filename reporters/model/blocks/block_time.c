#include "reporters/model/blocks/block_time.h"

static void add_unrecorded(pk_block_vec *blocks, struct pk_map *numbers,
                           const struct pk_named_insns *insns, const struct pk_sampled_insn *insn)
{
    uint64_t number = pk_map_get(numbers, pk_pair(insn->block_start, insn->block_end));
    if (!number) {
        struct pk_block_cost block = {.start.offset = PK_NO_OFFSET,
                                      .end = insns->insns.items[insn->block_end]};
        if (insn->block_start)
            block.start = insns->insns.items[insn->block_start];
        block.lowest_start = block.start.offset;
        pk_vec_push(blocks, block);
        number = blocks->count;
        pk_map_put(numbers, pk_pair(insn->block_start, insn->block_end), number);
    }
    blocks->items[number - 1].period += (double)insn->period;
}

/* Ranges overlap. A sample is shared between those that hold it, as their executions are. */
void pk_time_blocks(struct pk_event_blocks *event, const struct pk_event_blocks *sampled,
                    const struct pk_named_insns *insns, pk_block_vec *unrecorded)
{
    const struct pk_flow *flow = &event->flow;
    const struct pk_stretch *stretches = flow->stretches.items;
    PK_CLEANUP(pk_map_deinit) struct pk_map numbers = {0};
    /* The period of one execution of all the stretches before each. */
    PK_AUTO_FREE double *before = pk_alloc(flow->stretches.count + 1, sizeof *before);
    for (size_t id = 1; id < sampled->sampled_insns.count; id++) {
        const struct pk_sampled_insn *insn = &sampled->sampled_insns.items[id];
        if (!insn->period)
            continue;
        const struct pk_named_insn *named = &insns->insns.items[id];
        const struct pk_stretch *stretch = pk_flow_find(flow, named->function, named->offset);
        event->total_period += insn->period;
        if (stretch && stretch->executions) {
            before[stretch - stretches + 1] += (double)insn->period / (double)stretch->executions;
        } else {
            event->unrecorded_period += insn->period;
            if (unrecorded)
                add_unrecorded(unrecorded, &numbers, insns, insn);
        }
    }
    for (size_t i = 1; i < flow->stretches.count; i++)
        before[i] += before[i - 1];
    for (size_t id = 1; id < flow->counts.count; id++) {
        struct pk_flow_range range = pk_flow_range(flow, id);
        double each = before[pk_flow_find(flow, range.function, range.end) - stretches + 1] -
                      before[pk_flow_find(flow, range.function, range.start) - stretches];
        event->blocks.items[range.block].period += each * (double)flow->counts.items[id];
    }
}
