#include "reporters/model/diff/block_pairing.h"

enum {
    MAX_VOTERS = 64 /* of a function's blocks on each side, the dearest */
};

struct candidate {
    const struct pk_block_cost *block;
    uint32_t function;
    bool is_paired;
    int64_t key[3]; /* what must be equal in the pass in hand */
};

typedef PK_VEC(struct candidate) candidate_vec;

/* The blocks of one function on one side. */
struct group {
    struct candidate *items;
    size_t count;
};

/* What two blocks must share, from the strictest to the loosest. */
enum pass {
    LINES_AND_OFFSET,
    LINES,
    LAST_LINE, /* the first instruction of a block may never have been seen */
};

static void list_candidates(const struct pk_event_blocks *blocks,
                            struct pk_named_frames *named_frames, candidate_vec *candidates)
{
    pk_vec_each(block, &blocks->blocks) {
        const struct pk_named_insn *end = &block->end;
        struct pk_named_frame named_frame = {0};
        named_frame.dso = pk_strings_intern_text(&named_frames->texts, end->dso ? end->dso : "");
        named_frame.symbol =
            pk_strings_intern_text(&named_frames->texts, end->symbol ? end->symbol : "");
        pk_vec_push(candidates, (struct candidate){.block = block,
                                                   .function = pk_named_frames_intern(
                                                       named_frames, &named_frame)});
    }
}

/* Within a function, blocks stay dearest first. */
static int compare_by_function(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return a->function != b->function ? PK_COMPARE(a->function, b->function)
                                      : PK_COMPARE(a->block, b->block);
}

static void group_by_function(candidate_vec *candidates, const pk_u32_vec *common_of_named_frame)
{
    pk_vec_each(candidate, candidates)
        candidate->function = common_of_named_frame->items[candidate->function];
    pk_vec_sort(candidates, compare_by_function);
}

static int64_t line_span(const struct pk_block_cost *block)
{
    return block->start.line ? (int64_t)block->end.line - block->start.line : INT64_MAX;
}

/* How far the function has moved in its file: the shift under which most blocks agree. */
static int64_t line_shift(struct group base, struct group newer)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map votes = {0};
    int64_t best = 0;
    uint64_t best_votes = 0;
    for (size_t i = 0; i < PK_MIN(base.count, (size_t)MAX_VOTERS); i++) {
        for (size_t k = 0; k < PK_MIN(newer.count, (size_t)MAX_VOTERS); k++) {
            const struct pk_block_cost *before = base.items[i].block, *after = newer.items[k].block;
            if (!before->end.line || !after->end.line || line_span(before) != line_span(after))
                continue;
            int64_t shift = (int64_t)after->end.line - before->end.line;
            uint64_t count = pk_map_get(&votes, (uint64_t)shift) + 1;
            pk_map_put(&votes, (uint64_t)shift, count);
            if (count > best_votes || (count == best_votes && llabs(shift) < llabs(best))) {
                best = shift;
                best_votes = count;
            }
        }
    }
    return best;
}

static int compare_keys(const struct candidate *a, const struct candidate *b)
{
    int order = 0;
    for (size_t i = 0; i < PK_COUNT(a->key) && !order; i++)
        order = PK_COMPARE(a->key[i], b->key[i]);
    return order;
}

/* Blocks that a pass cannot tell apart pair up in order of address. */
static int compare_in_pass(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    int order = compare_keys(a, b);
    order = order ? order : PK_COMPARE(a->block->end.offset, b->block->end.offset);
    return order ? order : PK_COMPARE(a->block, b->block);
}

static void sort_for_pass(struct group group, enum pass pass, int64_t shift)
{
    for (struct candidate *at = group.items; at < group.items + group.count; at++) {
        const struct pk_named_insn *end = &at->block->end;
        bool by_lines = end->line != 0;
        at->key[0] = by_lines ? end->line + shift : INT64_MIN;
        at->key[1] = by_lines && pass != LAST_LINE ? line_span(at->block) : 0;
        at->key[2] = !by_lines || pass == LINES_AND_OFFSET ? (int64_t)end->offset : 0;
    }
    qsort(group.items, group.count, sizeof *group.items, compare_in_pass);
}

static void add_pair(struct pk_block_pairing *pairing, const struct pk_block_cost *base,
                     const struct pk_block_cost *newer, uint32_t function)
{
    pk_vec_push(&pairing->pairs, (struct pk_block_pair){base, newer, function});
}

static void run_pass(struct pk_block_pairing *pairing, struct group base, struct group newer,
                     enum pass pass, int64_t shift)
{
    sort_for_pass(base, pass, shift);
    sort_for_pass(newer, pass, 0);
    for (size_t i = 0, k = 0; i < base.count && k < newer.count;) {
        struct candidate *before = &base.items[i], *after = &newer.items[k];
        int order = before->is_paired ? -1 : after->is_paired ? 1 : compare_keys(before, after);
        if (!order) {
            before->is_paired = after->is_paired = true;
            add_pair(pairing, before->block, after->block, after->function);
        }
        i += order <= 0;
        k += order >= 0;
    }
}

static void pair_function(struct pk_block_pairing *pairing, struct group base, struct group newer)
{
    /* Code inlined from another file has not moved with the function. */
    const int64_t shifts[] = {line_shift(base, newer), 0};
    for (enum pass pass = LINES_AND_OFFSET; pass <= LAST_LINE; pass++)
        for (size_t i = 0; i < (shifts[0] ? 2U : 1U); i++)
            run_pass(pairing, base, newer, pass, shifts[i]);
}

static struct group group_at(const candidate_vec *candidates, size_t first)
{
    struct group group = {candidates->items + first, 1};
    while (first + group.count < candidates->count &&
           group.items[group.count].function == group.items->function)
        group.count++;
    return group;
}

static void pair_functions(struct pk_block_pairing *pairing, const candidate_vec *base,
                           const candidate_vec *newer)
{
    for (size_t i = 0, k = 0; i < base->count && k < newer->count;) {
        int order = PK_COMPARE(base->items[i].function, newer->items[k].function);
        struct group before = order <= 0 ? group_at(base, i) : (struct group){0};
        struct group after = order >= 0 ? group_at(newer, k) : (struct group){0};
        if (!order)
            pair_function(pairing, before, after);
        i += before.count;
        k += after.count;
    }
}

void pk_block_pairing_init(struct pk_block_pairing *pairing, const struct pk_event_blocks *base,
                           const struct pk_event_blocks *newer)
{
    PK_CLEANUP(pk_named_frames_deinit) struct pk_named_frames base_named_frames = {0};
    PK_CLEANUP(pk_named_frames_deinit) struct pk_named_frames new_named_frames = {0};
    PK_CLEANUP(pk_vec_free) candidate_vec before = {0};
    PK_CLEANUP(pk_vec_free) candidate_vec after = {0};
    list_candidates(base, &base_named_frames, &before);
    list_candidates(newer, &new_named_frames, &after);
    *pairing = (struct pk_block_pairing){0};
    pk_pairing_init(&pairing->functions, &base_named_frames, &new_named_frames);
    group_by_function(&before, &pairing->functions.of_base);
    group_by_function(&after, &pairing->functions.of_new);
    pair_functions(pairing, &before, &after);
    pk_vec_each(candidate, &before)
        if (!candidate->is_paired)
            add_pair(pairing, candidate->block, NULL, candidate->function);
    pk_vec_each(candidate, &after)
        if (!candidate->is_paired)
            add_pair(pairing, NULL, candidate->block, candidate->function);
}

void pk_block_pairing_deinit(struct pk_block_pairing *pairing)
{
    pk_pairing_deinit(&pairing->functions);
    pk_vec_free(&pairing->pairs);
}
