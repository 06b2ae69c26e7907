#include "readers/unwind/known_rules.h"

#include <assert.h>
#include <stddef.h>

#include "readers/unwind/steps.h"

enum {
    SAVED_BYTES = 48 /* of registers, below a return address */
};

void pk_known_rules_deinit(struct pk_known_rules *known)
{
    pk_map_deinit(&known->at_leaf);
    pk_map_deinit(&known->at_return);
    pk_rows_deinit(&known->distinct);
}

void pk_known_rules_add(struct pk_known_rules *known, const struct pk_stack_rules *rules)
{
    if (known->space_version != rules->space_version) {
        pk_known_rules_deinit(known);
        *known = (struct pk_known_rules){.space_version = rules->space_version,
                                         .highest_address = rules->highest_address};
    }
    for (size_t i = 0; i < rules->count; i++) {
        const struct pk_rule_at *frame = &rules->frames[i];
        known->some_in_go |= frame->in_go;
        struct pk_map *map = i ? &known->at_return : &known->at_leaf;
        if (!pk_map_get(map, frame->address))
            pk_map_put(map, frame->address,
                       pk_rows_intern(&known->distinct, &frame->rule, sizeof frame->rule));
    }
}

/* A copy is in no cache, and each step waits for the one before. But most frames stay in place. */
static void fetch_like_last_stack(const struct pk_stack_copy *stack, const pk_unwound_vec *frames)
{
    for (size_t i = frames->count; i-- && frames->items[i].role != PK_ROLE_LEAF;) {
        uint64_t offset = frames->items[i].sp - sizeof(uint64_t) - stack->address;
        if (offset >= stack->bytes.size)
            break;
        __builtin_prefetch(stack->bytes.data + offset);
        __builtin_prefetch(stack->bytes.data + offset - PK_MIN(offset, (uint64_t)SAVED_BYTES));
    }
}

static enum pk_walk_step walk_up(const struct pk_known_rules *known, struct pk_walk *walk,
                                 size_t most, pk_unwound_vec *frames)
{
    fetch_like_last_stack(&walk->stack, frames);
    for (; most--; walk->interrupted = false) {
        uint64_t row =
            pk_map_get(walk->interrupted ? &known->at_leaf : &known->at_return, pk_walk_pc(walk));
        if (!row)
            break;
        const struct pk_rule *rule = (const struct pk_rule *)known->distinct.items + row;
        bool is_leaf = walk->interrupted || rule->kind == PK_RULE_PLANTED;
        pk_vec_push(frames, {pk_walk_pc(walk), is_leaf ? PK_ROLE_LEAF : PK_ROLE_RETURN,
                             .sp = pk_walk_sp(walk)});
        enum pk_walk_step outcome =
            rule->kind == PK_RULE_OFFSETS ? pk_step_by_rule(walk, rule) : PK_WALK_OUTERMOST;
        if (outcome != PK_WALK_TAKEN)
            return outcome;
        if (!pk_walk_pc(walk))
            return PK_WALK_OUTERMOST;
    }
    return PK_WALK_LOST;
}

static bool describe_end(const struct pk_walk *walk, uint64_t first_fp, struct pk_copy_end *end)
{
    *end = (struct pk_copy_end){.registers = walk->registers};
    end->word_size =
        pk_stack_read(&walk->stack, pk_walk_sp(walk), &end->word) ? sizeof end->word : 1;
    return pk_frame_chain_survey(&walk->stack, first_fp, &end->chain);
}

enum pk_unwound_part pk_known_rules_unwind(const struct pk_known_rules *known,
                                           const struct pk_user_state *state,
                                           pk_unwound_vec *frames, struct pk_copy_end *end)
{
    /* Of its space, a step asks only how wide the addresses are. */
    struct pk_mapping highest = {.last = known->highest_address};
    struct pk_space space = {.mappings = {&highest, 1, 1}};
    struct pk_walk walk;
    if (state->stack.size < sizeof *end || !pk_walk_begin(&walk, NULL, state, &space))
        return PK_UNWOUND_NONE;
    uint64_t first_fp = walk.registers.values[walk.architecture->fp];
    size_t first = frames->count, most = (state->stack.size - sizeof *end) / sizeof *frames->items;
    enum pk_walk_step outcome =
        walk_up(known, &walk, PK_MIN(most, (size_t)PK_MAX_STACK_DEPTH / 2), frames);
    if (outcome == PK_WALK_OUTERMOST)
        return PK_UNWOUND_WHOLE;
    bool goes_on =
        outcome == PK_WALK_PAST_COPY && !known->some_in_go && describe_end(&walk, first_fp, end);
    frames->count = goes_on ? frames->count - 1 : first;
    return goes_on ? PK_UNWOUND_COPY : PK_UNWOUND_NONE;
}

void pk_unwind_rest(struct pk_namer *namer, const struct pk_user_state *state,
                    struct pk_space *space, pk_unwound_vec *frames, struct pk_walk_end *end)
{
    struct pk_copy_end at;
    size_t size = state->stack.size - (state->unwound == PK_UNWOUND_COPY ? sizeof at : 0);
    assert(size <= state->stack.size && size % sizeof *frames->items == 0);
    frames->count = 0;
    pk_vec_append(frames, state->stack.data, size / sizeof *frames->items);
    if (state->unwound == PK_UNWOUND_WHOLE) {
        *end = (struct pk_walk_end){.whole = true};
        return;
    }
    memcpy(&at, state->stack.data + size, sizeof at);
    struct pk_walk walk;
    pk_walk_begin(&walk, namer, state, space);
    walk.registers = at.registers;
    walk.interrupted = !frames->count;
    walk.stack.address = pk_walk_sp(&walk);
    walk.stack.bytes = (struct pk_bytes){
        state->stack.data + size + offsetof(struct pk_copy_end, word), at.word_size};
    pk_frame_chain_pass(&walk, &at.chain);
    pk_unwind_from(&walk, &state->guide, frames, end);
}
