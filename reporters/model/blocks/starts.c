#include "reporters/model/blocks/starts.h"

/* A function's cold part is entered and left as a callee is, but by conditional jumps. */
static bool is_function_entry(const struct pk_dictionary *dictionary, struct pk_frame frame)
{
    const char *name = pk_string(dictionary, dictionary->symbols[frame.symbol].name);
    return !frame.offset && name && *name && *name != '[' && !strstr(name, ".cold");
}

static uint64_t address_key(struct pk_frame frame, uint32_t later)
{
    return pk_pair(frame.symbol, (uint32_t)frame.offset + later);
}

void pk_find_calls(const struct pk_block_tally *tally, const struct pk_dictionary *dictionary,
                   struct pk_map *calls)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map returned_to = {0};
    PK_CLEANUP(pk_vec_free) pk_u32_vec leaving = {0};
    pk_vec_each(pair, &tally->pairs) {
        struct pk_jump jump = dictionary->jumps[pk_later_jump(pair)];
        struct pk_frame to = dictionary->frames[jump.to];
        if (dictionary->frames[jump.from].symbol == to.symbol)
            continue;
        if (is_function_entry(dictionary, to))
            pk_vec_push(&leaving, jump.from);
        else
            pk_map_put(&returned_to, address_key(to, 0), true);
    }
    pk_vec_each(from, &leaving)
        for (uint32_t size = 1; size <= PK_LONGEST_CALL; size++)
            if (pk_map_get(&returned_to, address_key(dictionary->frames[*from], size)))
                pk_map_put(calls, *from, true);
}

static int compare_ends(const struct pk_block_cost *a, const struct pk_block_cost *b)
{
    return a->end.function != b->end.function ? PK_COMPARE(a->end.function, b->end.function)
                                              : PK_COMPARE(a->end.offset, b->end.offset);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct pk_block_cost *a = first, *b = second;
    int order = compare_ends(a, b);
    return order ? order : PK_COMPARE(a->start.offset, b->start.offset);
}

/* The parts are in order of start. None that starts below `lowest_possible` can have run. */
static struct pk_block_cost join(const struct pk_block_cost *parts, size_t count,
                                 uint64_t lowest_possible)
{
    struct pk_block_cost whole = *parts;
    whole.cost = whole.count = 0;
    whole.period = 0;
    whole.start = (struct pk_named_insn){.offset = PK_NO_OFFSET};
    uint64_t most = 0;
    for (const struct pk_block_cost *part = parts; part < parts + count; part++) {
        whole.cost += part->cost;
        whole.count += part->count;
        whole.period += part->period;
        whole.ends_in_call |= part->ends_in_call;
        if (part->start.offset >= lowest_possible)
            most = PK_MAX(most, part->count);
    }
    for (const struct pk_block_cost *part = parts + count; part-- > parts;)
        if (part->start.offset >= lowest_possible && part->count * PK_RARE >= most)
            whole.start = part->start;
    return whole;
}

void pk_join_starts(pk_block_vec *blocks)
{
    pk_vec_sort(blocks, compare_ranges);
    struct pk_block_cost *items = blocks->items;
    size_t joined = 0;
    uint64_t lowest_possible = 0;
    for (size_t first = 0, next = 0; first < blocks->count; first = next) {
        while (next < blocks->count && !compare_ends(&items[first], &items[next]))
            next++;
        if (joined && items[joined - 1].end.function != items[first].end.function)
            lowest_possible = 0;
        struct pk_block_cost whole = join(&items[first], next - first, lowest_possible);
        /* A call is always taken, so no block runs past one. */
        if (whole.ends_in_call)
            lowest_possible = whole.end.offset + 1;
        items[joined++] = whole;
    }
    blocks->count = joined;
}
