#include "reporters/model/blocks/blocks.h"

#include <linux/perf_event.h>

#include "reporters/model/blocks/block_time.h"
#include "reporters/model/blocks/loops.h"
#include "reporters/model/blocks/starts.h"
#include "reporters/model/summary/bursts.h"

void pk_blocks_deinit(struct pk_blocks *blocks)
{
    pk_vec_each(event, &blocks->events) {
        pk_vec_free(&event->blocks);
        pk_block_tally_deinit(&event->tally);
        pk_block_tally_deinit(&event->time_tally);
        pk_vec_free(&event->sampled_insns);
        pk_flow_deinit(&event->flow);
        pk_map_deinit(&event->block_of_range);
    }
    pk_vec_free(&blocks->events);
    pk_named_insns_deinit(&blocks->insns);
    pk_branch_sites_deinit(&blocks->sites);
}

/* ---- Counting by id ---- */

/* Whether the event's blocks take a sample of this basis. A better basis replaces what it has. */
static bool admit(struct pk_event_blocks *event, enum pk_block_basis basis)
{
    if (basis < event->basis)
        return false;
    if (basis > event->basis) {
        event->basis = basis;
        event->samples = 0;
        event->blocks.count = 0;
        pk_map_clear(&event->block_of_range);
        pk_block_tally_clear(&event->tally);
        pk_flow_deinit(&event->flow);
        event->flow = (struct pk_flow){0};
    }
    event->samples++;
    return true;
}

/* Branches are recorded where the event counts, unless its filter says where. */
static bool has_user_branches_only(const struct pk_event *recorded)
{
    uint64_t levels =
        recorded->branch_filter & (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL);
    return levels ? levels == PERF_SAMPLE_BRANCH_USER : recorded->flags & PK_EVENT_NO_KERNEL;
}

static void add_branches(struct pk_event_blocks *event, const struct pk_step *step,
                         const struct pk_event *recorded, size_t first, size_t count)
{
    const struct pk_branches *branches = &step->batch->branches;
    bool timed = branches->cycles[first] != 0;
    struct pk_branch_stack stack = {
        .jumps = branches->jump + first,
        .cycles = timed ? branches->cycles + first : NULL,
        .count = count,
        .unbroken = recorded->flags & PK_EVENT_ALL_BRANCHES,
    };
    event->user_branches_only = has_user_branches_only(recorded);
    if (admit(event, timed ? PK_BASIS_CYCLES : PK_BASIS_COUNTS))
        pk_block_tally_add_branches(&event->tally, &stack);
}

static bool wants_time(const struct pk_blocks *blocks, const struct pk_event_blocks *event)
{
    return blocks->with_time &&
           (event->basis != PK_BASIS_CYCLES || blocks->with_time_beside_cycles);
}

static bool needs_samples_for_time(const struct pk_blocks *blocks, const struct pk_step *step)
{
    for (size_t i = 0; i < step->run->event_count; i++)
        if (step->run->events[i].flags & PK_EVENT_ALL_BRANCHES &&
            wants_time(blocks, &blocks->events.items[step->events[i]]))
            return true;
    return false;
}

static void add_time(struct pk_blocks *blocks, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    for (size_t i = 0; i < samples->count; i++)
        if (!(samples->flags[i] & PK_SAMPLE_UNSAMPLED))
            pk_block_tally_add_sample(
                &blocks->events.items[step->events[samples->event[i]]].time_tally,
                step->dictionary->stacks[samples->stack[i]].frame, samples->period[i]);
}

static void add_batch(struct pk_blocks *blocks, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    bool use_branches = samples->branch_count && !blocks->ignore_branches;
    size_t first_branch = 0;
    for (size_t i = 0; i < samples->count; i++) {
        const struct pk_event *recorded = &step->run->events[samples->event[i]];
        struct pk_event_blocks *event = &blocks->events.items[step->events[samples->event[i]]];
        size_t branch_count = use_branches ? samples->branch_count[i] : 0;
        /* A call stack's entries are the calls still open, not the path that was run. */
        if (branch_count && !(recorded->branch_filter & PERF_SAMPLE_BRANCH_CALL_STACK))
            add_branches(event, step, recorded, first_branch, branch_count);
        else if (samples->stack && !(samples->flags[i] & PK_SAMPLE_UNSAMPLED) &&
                 admit(event, PK_BASIS_SAMPLES))
            pk_block_tally_add_sample(&event->tally,
                                      step->dictionary->stacks[samples->stack[i]].frame,
                                      samples->period[i]);
        first_branch += branch_count;
    }
    if (!blocks->ignore_branches && needs_samples_for_time(blocks, step))
        add_time(blocks, step);
}

/* ---- Naming, at a segment's end ---- */

/* `start` and `end` are instructions; a start of 0 is unknown. */
static struct pk_block_cost *merge(struct pk_event_blocks *event,
                                   const struct pk_named_insns *insns, uint32_t start, uint32_t end,
                                   uint64_t cost, uint64_t count)
{
    uint64_t number = pk_map_get(&event->block_of_range, pk_pair(start, end));
    if (!number) {
        pk_vec_push(&event->blocks, {.start.offset = PK_NO_OFFSET});
        number = event->blocks.count;
        pk_map_put(&event->block_of_range, pk_pair(start, end), number);
    }
    struct pk_block_cost *block = &event->blocks.items[number - 1];
    block->end = insns->insns.items[end];
    if (start)
        block->start = insns->insns.items[start];
    block->lowest_start = block->start.offset;
    block->cost += cost;
    block->count += count;
    return block;
}

/* Without the kernel's mappings, only the address tells. */
static bool is_in_kernel(const struct pk_dictionary *dictionary, struct pk_frame frame)
{
    uint32_t kind = dictionary->objects[dictionary->symbols[frame.symbol].object].kind;
    return kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE ||
           (kind == PK_OBJECT_UNKNOWN && frame.offset > INT64_MAX);
}

static void add_to_flow(struct pk_event_blocks *event, const struct pk_dictionary *dictionary,
                        const struct pk_jump_pair *pair, const struct pk_block_cost *block)
{
    struct pk_jump earlier = dictionary->jumps[pk_earlier_jump(pair)];
    struct pk_frame source = dictionary->frames[earlier.from];
    struct pk_frame start = dictionary->frames[earlier.to];
    struct pk_flow_range range = {start.offset, block->end.offset,
                                  earlier.from && source.symbol == start.symbol ? source.offset
                                                                                : PK_NO_OFFSET,
                                  block->end.function, (uint32_t)(block - event->blocks.items)};
    if (range.end != PK_NO_OFFSET)
        pk_flow_add(&event->flow, range, pair->count, block->end.symbol);
}

static void name_jumps(struct pk_blocks *blocks, struct pk_event_blocks *event,
                       const struct pk_dictionary *dictionary)
{
    struct pk_named_insns *insns = &blocks->insns;
    PK_CLEANUP(pk_map_deinit) struct pk_map calls = {0};
    pk_find_calls(&event->tally, dictionary, &calls);
    pk_vec_each(pair, &event->tally.pairs) {
        /* Jump 0 has no ends: it fills the unused entries of a branch stack. */
        if (!pk_later_jump(pair) || !pair->count)
            continue;
        uint32_t first = dictionary->jumps[pk_earlier_jump(pair)].to;
        uint32_t last = dictionary->jumps[pk_later_jump(pair)].from;
        struct pk_frame from = dictionary->frames[first], to = dictionary->frames[last];
        bool ran_through = first && from.symbol == to.symbol && from.offset <= to.offset;
        /* With cycles the rule is perf's, to which a block of one instruction has no start. */
        bool has_start =
            ran_through && (from.offset < to.offset || event->basis != PK_BASIS_CYCLES);
        uint32_t start = has_start ? pk_named_insns_add_frame(insns, dictionary, first) : 0;
        uint32_t end = pk_named_insns_add_frame(insns, dictionary, last);
        struct pk_block_cost *block = merge(event, insns, start, end, pair->cost, pair->count);
        block->ends_in_call |= pk_map_get(&calls, last) != 0;
        block->is_kernel_time = event->user_branches_only && is_in_kernel(dictionary, to);
        if (ran_through && (wants_time(blocks, event) || blocks->with_loops))
            add_to_flow(event, dictionary, pair, block);
    }
}

/* Without its code, the whole function stands for the frame's basic block. */
static struct pk_sampled_insn name_basic_block(struct pk_named_insns *insns,
                                               const struct pk_dictionary *dictionary,
                                               uint32_t frame)
{
    struct pk_sampled_insn named = {0};
    uint32_t symbol = dictionary->frames[frame].symbol;
    uint32_t id = pk_frame_detail(dictionary, frame).block;
    if (!id) {
        named.block_end = pk_named_insns_add(insns, dictionary, symbol, PK_NO_OFFSET, 0);
        return named;
    }
    const struct pk_block *block = &dictionary->blocks[id];
    uint64_t last = (uint64_t)block->start_offset + block->length;
    named.block_start =
        pk_named_insns_add(insns, dictionary, symbol, block->start_offset, block->start_location);
    named.block_end = pk_named_insns_add(insns, dictionary, symbol, last, block->end_location);
    return named;
}

static void name_frames(struct pk_event_blocks *event, struct pk_named_insns *insns,
                        const struct pk_dictionary *dictionary)
{
    for (uint32_t frame = 0; frame < event->tally.frames.count; frame++) {
        struct pk_frame_tally tally = event->tally.frames.items[frame];
        if (!tally.samples)
            continue;
        struct pk_sampled_insn named = name_basic_block(insns, dictionary, frame);
        merge(event, insns, named.block_start, named.block_end, tally.period, tally.samples);
    }
}

static void name_time(struct pk_event_blocks *event, struct pk_named_insns *insns,
                      const struct pk_dictionary *dictionary)
{
    for (uint32_t frame = 0; frame < event->time_tally.frames.count; frame++) {
        uint64_t period = event->time_tally.frames.items[frame].period;
        if (!period)
            continue;
        uint32_t id = pk_named_insns_add_frame(insns, dictionary, frame);
        pk_vec_extend(&event->sampled_insns, (size_t)id + 1);
        struct pk_sampled_insn *insn = &event->sampled_insns.items[id];
        if (!insn->block_end)
            *insn = name_basic_block(insns, dictionary, frame);
        insn->period += period;
    }
}

static void end_segment(struct pk_blocks *blocks, const struct pk_dictionary *dictionary)
{
    pk_vec_each(event, &blocks->events) {
        name_jumps(blocks, event, dictionary);
        name_frames(event, &blocks->insns, dictionary);
        name_time(event, &blocks->insns, dictionary);
        pk_block_tally_clear(&event->tally);
        pk_block_tally_clear(&event->time_tally);
    }
    if (blocks->with_loops)
        pk_branch_sites_add(&blocks->sites, &blocks->insns, dictionary);
    pk_named_insns_end_segment(&blocks->insns);
}

/* ---- Ranking ---- */

static int compare_blocks(const void *first, const void *second)
{
    const struct pk_block_cost *a = first;
    const struct pk_block_cost *b = second;
    int order =
        a->cost != b->cost ? PK_COMPARE(b->cost, a->cost) : pk_named_insn_compare(&a->end, &b->end);
    return order ? order : PK_COMPARE(a->start.offset, b->start.offset);
}

static int compare_times(const void *first, const void *second)
{
    const struct pk_block_cost *a = first;
    const struct pk_block_cost *b = second;
    return PK_COMPARE(llround(b->period), llround(a->period)) ?: compare_blocks(a, b);
}

/* For software records it is the first event that counts time or the like, if there is one. */
static size_t find_time_event(const struct pk_blocks *blocks, const struct pk_summary *summary,
                              size_t index)
{
    if (!pk_event_is_bursts(&summary->events.items[index]))
        return index;
    for (size_t i = 0; i < blocks->events.count; i++)
        if (blocks->events.items[i].basis == PK_BASIS_SAMPLES && blocks->events.items[i].samples &&
            pk_event_times_bursts(&summary->events.items[i]))
            return i;
    return SIZE_MAX;
}

static void finish(struct pk_blocks *blocks, const struct pk_summary *summary, size_t index)
{
    struct pk_event_blocks *event = &blocks->events.items[index];
    PK_CLEANUP(pk_vec_free) pk_block_vec unrecorded = {0};
    event->flow.misses_none = pk_event_is_bursts(&summary->events.items[index]);
    pk_flow_finish(&event->flow, &blocks->sites);
    if (blocks->with_loops)
        pk_find_loops(&event->flow, &blocks->sites);
    event->time_event = find_time_event(blocks, summary, index);
    /* With only some kinds of branch there are no ranges to put time in. */
    if (blocks->with_time && event->flow.counts.count && event->time_event != SIZE_MAX) {
        event->is_ranked_by_time = event->time_event != index;
        pk_time_blocks(event, &blocks->events.items[event->time_event], &blocks->insns,
                       event->is_ranked_by_time ? &unrecorded : NULL);
    }
    if (!blocks->by_start)
        pk_join_starts(&event->blocks);
    pk_vec_each(block, &event->blocks) {
        event->total_cost += block->cost;
        event->total_average += block->is_kernel_time ? 0 : pk_block_average(block);
    }
    pk_vec_each(block, &unrecorded)
        pk_vec_push(&event->blocks, *block);
    pk_vec_sort(&event->blocks, event->is_ranked_by_time ? compare_times : compare_blocks);
}

static void finish_all(struct pk_blocks *blocks, const struct pk_summary *summary)
{
    pk_branch_sites_sort(&blocks->sites);
    for (size_t i = 0; i < blocks->events.count; i++)
        finish(blocks, summary, i);
}

size_t pk_blocks_branch_event(const struct pk_blocks *blocks, size_t event)
{
    for (size_t i = 0; i < blocks->events.count; i++)
        if (blocks->events.items[i].time_event == event && i != event)
            return i;
    return event;
}

void pk_blocks_add(struct pk_blocks *blocks, const struct pk_scan *scan, const struct pk_step *step)
{
    pk_vec_extend(&blocks->events, pk_scan_summary(scan)->events.count);
    if (step->kind == PK_STEP_BATCH)
        add_batch(blocks, step);
    else if (step->kind == PK_STEP_SEGMENT_END)
        end_segment(blocks, step->dictionary);
    else if (step->kind == PK_STEP_END)
        finish_all(blocks, pk_scan_summary(scan));
}

struct pk_error *pk_blocks_read(struct pk_scan *scan, struct pk_blocks *blocks)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_blocks_add(blocks, scan, &step);
    } while (step.kind != PK_STEP_END);
    return NULL;
}

char *pk_block_format_range(const struct pk_block_cost *block)
{
    if (block->end.offset == PK_NO_OFFSET)
        return pk_format("[all of %s]", block->end.symbol ? block->end.symbol : "the unnamed code");
    PK_AUTO_FREE char *start = pk_named_insn_format(&block->start);
    PK_AUTO_FREE char *end = pk_named_insn_format(&block->end);
    return pk_format("[%s -> %s]", start, end);
}
