#include "reporters/model/profile/tally.h"

enum {
    FEW_ENTRIES = 64 << 10
};

void pk_tally_deinit(struct pk_tally *tally)
{
    pk_vec_free(&tally->entries);
    pk_vec_free(&tally->spare);
    pk_vec_free(&tally->latest);
    pk_vec_free(&tally->steady_counts);
}

void pk_tally_clear(struct pk_tally *tally)
{
    tally->entries.count = 0;
    tally->latest.count = 0;
    tally->steady_counts.count = 0;
    tally->distinct = 0;
}

static void sort_by_group(struct pk_tally *tally)
{
    uint32_t last_group = 0;
    bool is_sorted = true;
    pk_vec_each(entry, &tally->entries) {
        is_sorted &= entry->group >= last_group;
        last_group = PK_MAX(last_group, entry->group);
    }
    if (is_sorted)
        return;
    PK_AUTO_FREE size_t *next = pk_alloc((size_t)last_group + 2, sizeof *next);
    pk_vec_each(entry, &tally->entries)
        next[entry->group + 1]++;
    for (size_t group = 1; group <= last_group; group++)
        next[group] += next[group - 1];
    pk_vec_reserve(&tally->spare, tally->entries.capacity);
    pk_vec_each(entry, &tally->entries)
        tally->spare.items[next[entry->group]++] = *entry;
    pk_tally_entry_vec unsorted = tally->entries;
    tally->entries = tally->spare;
    tally->entries.count = unsorted.count;
    tally->spare = unsorted;
}

void pk_tally_sort(struct pk_tally *tally)
{
    sort_by_group(tally);
    struct pk_tally_entry *kept = tally->entries.items;
    uint32_t count = 0;
    pk_vec_each(entry, &tally->entries) {
        /* An index from before the sort fails this test, or is right by chance. */
        uint32_t *latest = &tally->latest.items[entry->stack], index = *latest - 1;
        if (index < count && kept[index].stack == entry->stack &&
            kept[index].group == entry->group) {
            pk_cost_add(&kept[index].cost, entry->cost);
        } else {
            kept[count] = *entry;
            *latest = ++count;
        }
    }
    tally->distinct = tally->entries.count = count;
}

/* A stack that changes its group gets a new entry. Sorting now and then costs less than hashing. */
static uint32_t add_entry(struct pk_tally *tally, uint32_t group, uint32_t stack)
{
    if (tally->entries.count >= 2 * tally->distinct + FEW_ENTRIES)
        pk_tally_sort(tally);
    pk_must(tally->entries.count < UINT32_MAX);
    pk_vec_push(&tally->entries, (struct pk_tally_entry){.group = group, .stack = stack});
    return (uint32_t)tally->entries.count;
}

static inline void add_sample(struct pk_tally *tally, uint32_t group, uint32_t stack,
                              struct pk_cost cost)
{
    uint32_t entry = tally->latest.items[stack];
    if (__builtin_expect(!entry || tally->entries.items[entry - 1].group != group, 0))
        entry = tally->latest.items[stack] = add_entry(tally, group, stack);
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
