#include "format/codec/chains.h"

static uint32_t caller_of(const uint32_t *callers, size_t stride, size_t id)
{
    return *(const uint32_t *)((const char *)callers + id * stride);
}

static inline __attribute__((always_inline)) struct pk_error *
check(struct pk_chain_state *state, const uint32_t *callers, size_t stride, size_t count,
      uint32_t limit, const char *what)
{
    /* A chain has at most one link more than its table has rows with a caller. */
    for (; state->counted < count && state->linked < limit; state->counted++)
        state->linked += caller_of(callers, stride, state->counted) != 0;
    if (state->linked < limit)
        return NULL;
    pk_u32_vec *depths = &state->depths;
    if (!pk_vec_try_reserve(depths, count) || !pk_vec_try_extend(depths, 1))
        return pk_error_no_memory();
    uint32_t deepest = 0, *depth_of = depths->items;
    for (size_t id = depths->count; id < count; id++) {
        uint32_t caller = caller_of(callers, stride, id);
        uint32_t depth = depth_of[id] = caller < id ? depth_of[caller] + 1 : limit + 1;
        deepest = PK_MAX(deepest, depth);
    }
    depths->count = count;
    return deepest > limit ? pk_fail("%s is deeper than the limit of %u", what, limit) : NULL;
}

struct pk_error *pk_chains_check(struct pk_chain_depths *depths,
                                 const struct pk_dictionary *dictionary)
{
    PK_TRY(check(&depths->stacks, &dictionary->stacks->caller, sizeof(struct pk_stack),
                 dictionary->stack_count, PK_MAX_STACK_DEPTH, "a stack"));
    return check(&depths->locations, &dictionary->locations->caller, sizeof(struct pk_location),
                 dictionary->location_count, PK_MAX_INLINE_DEPTH, "an inline chain");
}

static void forget(struct pk_chain_state *state)
{
    state->counted = state->linked = state->depths.count = 0;
}

void pk_chains_forget(struct pk_chain_depths *depths)
{
    forget(&depths->stacks);
    forget(&depths->locations);
}

void pk_chains_deinit(struct pk_chain_depths *depths)
{
    pk_vec_free(&depths->stacks.depths);
    pk_vec_free(&depths->locations.depths);
}
