#include "reporters/model/profile/tally.h"

void pk_tally_deinit(struct pk_tally *tally)
{
    pk_vec_free(&tally->entries);
    pk_vec_free(&tally->latest);
    pk_vec_free(&tally->steady_counts);
    pk_map_deinit(&tally->index);
}

void pk_tally_clear(struct pk_tally *tally)
{
    tally->entries.count = 0;
    tally->latest.count = 0;
    tally->steady_counts.count = 0;
    pk_map_clear(&tally->index);
}

static uint32_t add_entry(struct pk_tally *tally, uint32_t group, uint32_t stack)
{
    pk_must(tally->entries.count < UINT32_MAX);
    pk_vec_push(&tally->entries, (struct pk_tally_entry){.group = group, .stack = stack});
    return (uint32_t)tally->entries.count;
}

/* Most stacks only ever occur in one group, and so never reach the hash table. */
static uint32_t change_entry(struct pk_tally *tally, uint32_t group, uint32_t stack)
{
    uint32_t latest = tally->latest.items[stack];
    if (!latest)
        return add_entry(tally, group, stack);
    uint32_t entry = (uint32_t)pk_map_get(&tally->index, pk_pair(group, stack));
    if (entry)
        return entry;
    entry = add_entry(tally, group, stack);
    pk_map_put(&tally->index, pk_pair(tally->entries.items[latest - 1].group, stack), latest);
    pk_map_put(&tally->index, pk_pair(group, stack), entry);
    return entry;
}

static inline void add_sample(struct pk_tally *tally, uint32_t group, uint32_t stack,
                              struct pk_cost cost)
{
    uint32_t entry = tally->latest.items[stack];
    if (__builtin_expect(!entry || tally->entries.items[entry - 1].group != group, 0))
        entry = tally->latest.items[stack] = change_entry(tally, group, stack);
    pk_cost_add(&tally->entries.items[entry - 1].cost, cost);
}

void pk_tally_add_one(struct pk_tally *tally, uint32_t group, uint32_t stack, struct pk_cost cost)
{
    if (stack >= tally->latest.count)
        pk_vec_extend(&tally->latest, (size_t)stack + 1);
    add_sample(tally, group, stack, cost);
}

void pk_tally_add(struct pk_tally *tally, const struct pk_samples *samples, const uint32_t *groups,
                  size_t stack_count)
{
    pk_vec_extend(&tally->latest, stack_count);
    for (size_t i = 0, count = samples->count; i < count; i++)
        add_sample(tally, groups[i], samples->stack[i],
                   pk_sample_cost(samples->flags[i], samples->period[i]));
}

void pk_tally_add_group(struct pk_tally *tally, const struct pk_samples *samples, uint32_t group,
                        size_t stack_count)
{
    const uint64_t *periods = samples->period;
    const uint32_t *stacks = samples->stack;
    size_t count = samples->count;
    if (!tally->steady_counts.count) {
        /* A clock's period is the same but for the odd missed tick, which makes it longer. */
        tally->steady_group = group;
        tally->steady_period = PK_MIN(periods[0], periods[count / 2]);
    }
    pk_vec_extend(&tally->steady_counts, stack_count);
    uint16_t *counts = tally->steady_counts.items;
    uint16_t most = group == tally->steady_group ? UINT16_MAX : 0;
    uint64_t steady_period = tally->steady_period;
    for (size_t i = 0; i < count; i++) {
        if (__builtin_expect(periods[i] == steady_period && counts[stacks[i]] < most, 1)) {
            counts[stacks[i]]++;
        } else {
            if (tally->latest.count < stack_count)
                pk_vec_extend(&tally->latest, stack_count);
            add_sample(tally, group, stacks[i], (struct pk_cost){1, periods[i]});
        }
    }
}

void pk_tally_sort(struct pk_tally *tally, size_t group_count)
{
    PK_AUTO_FREE size_t *next = pk_alloc(group_count + 1, sizeof *next);
    bool is_sorted = true;
    pk_vec_each(entry, &tally->entries) {
        next[entry->group + 1]++;
        is_sorted = is_sorted && (entry == tally->entries.items || entry[-1].group <= entry->group);
    }
    if (is_sorted)
        return;
    for (size_t group = 1; group < group_count; group++)
        next[group] += next[group - 1];
    struct pk_tally_entry *sorted = pk_alloc(tally->entries.count, sizeof *sorted);
    pk_vec_each(entry, &tally->entries)
        sorted[next[entry->group]++] = *entry;
    free(tally->entries.items);
    tally->entries.items = sorted;
    tally->entries.capacity = tally->entries.count;
}
