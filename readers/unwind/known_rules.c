#include "readers/unwind/known_rules.h"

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

static bool walk_up(const struct pk_known_rules *known, struct pk_walk *walk, size_t most,
                    pk_unwound_vec *frames)
{
    fetch_like_last_stack(&walk->stack, frames);
    for (; most--; walk->interrupted = false) {
        uint64_t row =
            pk_map_get(walk->interrupted ? &known->at_leaf : &known->at_return, pk_walk_pc(walk));
        if (!row)
            return false;
        const struct pk_rule *rule = (const struct pk_rule *)known->distinct.items + row;
        bool is_leaf = walk->interrupted || rule->kind == PK_RULE_PLANTED;
        pk_vec_push(frames, {pk_walk_pc(walk), is_leaf ? PK_ROLE_LEAF : PK_ROLE_RETURN,
                             .sp = pk_walk_sp(walk)});
        if (rule->kind != PK_RULE_OFFSETS)
            return true;
        if (pk_step_by_rule(walk, rule) != PK_WALK_TAKEN)
            return false;
        if (!pk_walk_pc(walk))
            return true;
    }
    return false;
}

bool pk_known_rules_unwind(const struct pk_known_rules *known, const struct pk_user_state *state,
                           pk_unwound_vec *frames)
{
    /* Of its space, a step asks only how wide the addresses are. */
    struct pk_mapping highest = {.last = known->highest_address};
    struct pk_space space = {.mappings = {&highest, 1, 1}};
    struct pk_walk walk;
    size_t first = frames->count, most = state->stack.size / sizeof *frames->items;
    if (pk_walk_begin(&walk, NULL, state, &space) &&
        walk_up(known, &walk, PK_MIN(most, (size_t)PK_MAX_STACK_DEPTH / 2), frames))
        return true;
    frames->count = first;
    return false;
}
