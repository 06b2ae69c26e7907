#include "format/chains.h"

static struct pk_error *check(pk_u32_vec *depths, const uint32_t *callers, size_t stride,
                              size_t count, uint32_t limit, const char *what)
{
    /* A chain has no more links than its table has rows. */
    if (count <= limit)
        return NULL;
    if (!pk_vec_try_reserve(depths, count) || !pk_vec_try_extend(depths, 1))
        return pk_error_no_memory();
    uint32_t deepest = 0;
    for (size_t id = depths->count; id < count; id++) {
        uint32_t caller = *(const uint32_t *)((const char *)callers + id * stride);
        depths->items[id] = caller < id ? depths->items[caller] + 1 : limit + 1;
        deepest = PK_MAX(deepest, depths->items[id]);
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

void pk_chains_forget(struct pk_chain_depths *depths)
{
    depths->stacks.count = depths->locations.count = 0;
}

void pk_chains_deinit(struct pk_chain_depths *depths)
{
    pk_vec_free(&depths->stacks);
    pk_vec_free(&depths->locations);
}
