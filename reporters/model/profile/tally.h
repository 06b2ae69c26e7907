/* The hot loop of a report: the cost of each stack id, kept apart by group. */
#pragma once

#include "format/support/vec.h"

struct pk_cost {
    uint64_t samples, period;
};

static inline void pk_cost_add(struct pk_cost *sum, struct pk_cost cost)
{
    sum->samples += cost.samples;
    sum->period += cost.period;
}

/* Unsampled time is no sample, and a wait in pieces is one. `flags` is enum pk_record_flag. */
static inline struct pk_cost pk_sample_cost(uint32_t flags, uint64_t period)
{
    return (struct pk_cost){!(flags & (PK_SAMPLE_CONTINUED | PK_SAMPLE_UNSAMPLED)), period};
}

/* Unsampled time is a period without samples. */
static inline bool pk_cost_is_zero(struct pk_cost cost)
{
    return !cost.samples && !cost.period;
}

typedef PK_VEC(struct pk_cost) pk_cost_vec;

struct pk_tally_entry {
    uint32_t group, stack;
    struct pk_cost cost;
};

typedef PK_VEC(struct pk_tally_entry) pk_tally_entry_vec;

/* Zeroed, it is empty. Memory grows with the stacks and with the pairs that occur. */
struct pk_tally {
    pk_tally_entry_vec entries, spare;
    pk_u32_vec latest; /* for each stack, 1 + the index of the entry that it last used */
    size_t distinct;   /* how many entries the last sort left; later ones may repeat a pair */

    /* Most samples share one group and period, and need only a count, small enough to stay cached.
     */
    PK_VEC(uint16_t) steady_counts; /* by stack; once one is full the entries take the rest */
    uint32_t steady_group;
    uint64_t steady_period;
};

void pk_tally_deinit(struct pk_tally *tally);
void pk_tally_clear(struct pk_tally *tally);

void pk_tally_add_one(struct pk_tally *tally, uint32_t group, uint32_t stack, struct pk_cost cost);

/* `groups` has one for each sample. Stack ids are below `stack_count`. */
void pk_tally_add(struct pk_tally *tally, const struct pk_samples *samples, const uint32_t *groups,
                  size_t stack_count);

/* The same for one or more samples that are all of `group`, and no waits. */
void pk_tally_add_group(struct pk_tally *tally, const struct pk_samples *samples, uint32_t group,
                        size_t stack_count);

/* Leaves one entry for each pair: by group, and then in order of arrival. */
void pk_tally_sort(struct pk_tally *tally);
