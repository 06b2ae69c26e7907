#include "readers/process/space.h"

void pk_space_deinit(struct pk_space *space)
{
    pk_vec_free(&space->mappings);
}

void pk_space_inherit(struct pk_space *space, const struct pk_space *parent)
{
    pk_vec_append(&space->mappings, parent->mappings.items, parent->mappings.count);
    space->has_stale = parent->has_stale;
}

/* The index of the first mapping that ends at or after `address`. */
static size_t first_reaching(const struct pk_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t count = space->mappings.count; count;) {
        size_t half = count / 2;
        low += space->mappings.items[low + half].last < address ? count - half : 0;
        count = half;
    }
    return low;
}

struct pk_mapping *pk_space_search(struct pk_space *space, uint64_t address)
{
    size_t index = first_reaching(space, address);
    if (index == space->mappings.count || space->mappings.items[index].first > address)
        return NULL;
    space->recent = index;
    return &space->mappings.items[index];
}

void pk_space_map(struct pk_space *space, const struct pk_mapping *mapping)
{
    size_t count = space->mappings.count;
    pk_vec_reserve(&space->mappings, count + 2);
    struct pk_mapping *all = space->mappings.items;
    size_t begin = first_reaching(space, mapping->first);
    size_t end = begin;
    while (end < count && all[end].first <= mapping->last)
        end++;

    struct pk_mapping parts[3];
    size_t part_count = 0;
    if (begin < end && all[begin].first < mapping->first) {
        parts[part_count] = all[begin];
        parts[part_count++].last = mapping->first - 1;
    }
    parts[part_count++] = *mapping;
    if (begin < end && all[end - 1].last > mapping->last) {
        parts[part_count] = all[end - 1];
        parts[part_count++].first = mapping->last + 1;
    }
    memmove(all + begin + part_count, all + end, (count - end) * sizeof *all);
    memcpy(all + begin, parts, part_count * sizeof *all);
    space->mappings.count = count - (end - begin) + part_count;
    space->changes++;
}

void pk_space_remove(struct pk_space *space, size_t index)
{
    struct pk_mapping *at = space->mappings.items + index;
    memmove(at, at + 1, (--space->mappings.count - index) * sizeof *at);
    space->changes++;
}

void pk_space_begin_exec(struct pk_space *space)
{
    pk_vec_each(mapping, &space->mappings)
        mapping->stale = true;
    space->has_stale = true;
}

void pk_space_end_exec(struct pk_space *space, uint32_t number)
{
    size_t kept = 0;
    pk_vec_each(mapping, &space->mappings)
        if (!mapping->stale)
            space->mappings.items[kept++] = *mapping;
    space->mappings.count = kept;
    space->has_stale = false;
    space->number = number;
    space->changes++;
}
