#include "format/codec/chains.h"

_Static_assert(PK_MAX_STACK_DEPTH - 1 <= UINT16_MAX, "a count of callers must fit");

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
    if (!pk_vec_try_reserve(&state->callers, count) || !pk_vec_try_extend(&state->callers, 1))
        return pk_error_no_memory();
    uint16_t *callers_of = state->callers.items;
    uint32_t most = 0;
    for (size_t id = state->callers.count; id < count; id++) {
        uint32_t caller = caller_of(callers, stride, id);
        uint32_t above = caller < id ? callers_of[caller] + (caller ? 1U : 0U) : limit;
        callers_of[id] = (uint16_t)above;
        most = PK_MAX(most, above);
    }
    state->callers.count = count;
    return most >= limit ? pk_fail("%s is deeper than the limit of %u", what, limit) : NULL;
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
    state->counted = state->linked = state->callers.count = 0;
}

void pk_chains_forget(struct pk_chain_depths *depths)
{
    forget(&depths->stacks);
    forget(&depths->locations);
}

void pk_chains_deinit(struct pk_chain_depths *depths)
{
    pk_vec_free(&depths->stacks.callers);
    pk_vec_free(&depths->locations.callers);
}
