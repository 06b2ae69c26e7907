#include "reporters/view/page/outline.h"

struct cost {
    double sides[PK_FLAME_MAX_SIDES];
};

/* A call tree whose nodes hold functions instead of named frames. */
struct merger {
    const struct pk_flame *flame;
    struct pk_call_tree tree;
    uint32_t root;
    PK_VEC(struct cost) costs;
};

struct sibling {
    uint32_t parent, function, node;
    double rank; /* higher comes first: the weight when inverted, else 0 */
};

typedef PK_VEC(struct sibling) sibling_vec;

static bool is_drawn(const struct pk_flame_side *side, uint32_t track)
{
    return side->shown_events.items[pk_timeline_track(&side->timeline, track).event] == 1;
}

/* The cost that ends at each node of a side, for the caller to free. */
static double *own_costs(const struct pk_flame *flame, const struct pk_flame_side *side)
{
    size_t count = pk_call_tree_count(&side->timeline.tree);
    double *costs = pk_alloc(count, sizeof *costs);
    pk_vec_each(cell, &side->cells.list)
        costs[cell->node] += is_drawn(side, cell->track) ? (double)cell->period : 0;
    pk_vec_each(cell, &side->cells.waits.list)
        costs[cell->node] += is_drawn(side, cell->track) ? (double)cell->period : 0;
    double sum = 0;
    for (size_t node = 0; node < count; node++)
        sum += costs[node];
    if (flame->side_count == 1 || sum == 0)
        return costs;
    double divisor = flame->by_share
                         ? sum / 100
                         : (double)flame->events.items[0].run_counts[side - flame->sides];
    for (size_t node = 0; node < count; node++)
        costs[node] /= divisor;
    return costs;
}

static uint32_t merge_node(struct merger *merger, const struct pk_flame_side *side, uint32_t parent,
                           uint32_t node)
{
    uint32_t named_frame = pk_call_tree_node(&side->timeline.tree, node).named_frame;
    return pk_call_tree_child(&merger->tree, parent,
                              side->function_of_named_frame.items[named_frame]);
}

static uint32_t merge_inverted(struct merger *merger, const struct pk_flame_side *side,
                               uint32_t node)
{
    uint32_t merged = merger->root;
    for (; node != side->timeline.root; node = pk_call_tree_node(&side->timeline.tree, node).parent)
        merged = merge_node(merger, side, merged, node);
    return merged;
}

static void merge_side(struct merger *merger, size_t index)
{
    const struct pk_flame_side *side = &merger->flame->sides[index];
    size_t count = pk_call_tree_count(&side->timeline.tree);
    PK_AUTO_FREE double *costs = own_costs(merger->flame, side);
    PK_AUTO_FREE uint32_t *merged = pk_alloc(count, sizeof *merged);
    merged[side->timeline.root] = merger->root;
    for (uint32_t node = side->timeline.root + 1; node < count; node++) {
        uint32_t parent = pk_call_tree_node(&side->timeline.tree, node).parent;
        if (!merger->flame->options.inverted)
            merged[node] = merge_node(merger, side, merged[parent], node);
        else if (costs[node] > 0)
            merged[node] = merge_inverted(merger, side, node);
        pk_vec_extend(&merger->costs, pk_call_tree_count(&merger->tree));
        merger->costs.items[merged[node]].sides[index] += costs[node];
    }
}

static void add_to_callers(struct merger *merger)
{
    struct cost *costs = merger->costs.items;
    for (uint32_t node = (uint32_t)merger->costs.count - 1; node > merger->root; node--)
        for (size_t side = 0; side < PK_FLAME_MAX_SIDES; side++)
            costs[pk_call_tree_node(&merger->tree, node).parent].sides[side] +=
                costs[node].sides[side];
}

static double weight(const struct merger *merger, uint32_t node)
{
    const double *sides = merger->costs.items[node].sides;
    return sides[PK_FLAME_NEW] + sides[PK_FLAME_BASE];
}

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    if (a->parent != b->parent)
        return PK_COMPARE(a->parent, b->parent);
    return a->rank != b->rank ? PK_COMPARE(b->rank, a->rank) : PK_COMPARE(a->function, b->function);
}

static struct pk_flame_box make_box(const struct merger *merger, uint32_t node, double width)
{
    const double *sides = merger->costs.items[node].sides;
    return (struct pk_flame_box){.width = width,
                                 .costs = {sides[PK_FLAME_NEW], sides[PK_FLAME_BASE]}};
}

/* The children of the nodes that are wide enough, in the order of drawing. */
static void list_siblings(const struct merger *merger, double least_weight, sibling_vec *siblings)
{
    for (uint32_t id = merger->root + 1; id < merger->costs.count; id++) {
        struct pk_node node = pk_call_tree_node(&merger->tree, id);
        double rank = merger->flame->options.inverted ? weight(merger, id) : 0;
        if (weight(merger, id) > 0 && weight(merger, node.parent) >= least_weight)
            pk_vec_push(siblings, (struct sibling){node.parent, node.named_frame, id, rank});
    }
    pk_vec_sort(siblings, compare_siblings);
}

static void put_boxes(const struct merger *merger, double thinnest, pk_flame_box_vec *boxes)
{
    double whole = weight(merger, merger->root), least_weight = thinnest * whole;
    PK_CLEANUP(pk_vec_free) sibling_vec siblings = {0};
    list_siblings(merger, least_weight, &siblings);

    PK_AUTO_FREE uint32_t *box_of_node = pk_alloc(merger->costs.count, sizeof *box_of_node);
    pk_vec_push(boxes, make_box(merger, merger->root, 1));
    double start = 0;
    pk_vec_each(sibling, &siblings) {
        struct pk_flame_box parent = boxes->items[box_of_node[sibling->parent]];
        if (sibling == siblings.items || sibling->parent != sibling[-1].parent)
            start = parent.start;
        struct pk_flame_box box =
            make_box(merger, sibling->node, weight(merger, sibling->node) / whole);
        box.function = sibling->function;
        box.topmost = parent.depth ? parent.topmost : box.function;
        box.depth = parent.depth + 1;
        box.start = start;
        start += box.width;
        box_of_node[sibling->node] = (uint32_t)boxes->count;
        if (weight(merger, sibling->node) >= least_weight)
            pk_vec_push(boxes, box);
        else
            boxes->items[box_of_node[sibling->parent]].thin_end = start;
    }
}

void pk_flame_outline(const struct pk_flame *flame, double thinnest, pk_flame_box_vec *boxes)
{
    struct merger merger = {.flame = flame};
    merger.root = pk_call_tree_child(&merger.tree, 0, 1);
    pk_vec_extend(&merger.costs, merger.root + 1);
    for (size_t side = 0; side < flame->side_count; side++)
        merge_side(&merger, side);
    add_to_callers(&merger);
    put_boxes(&merger, thinnest, boxes);
    pk_call_tree_deinit(&merger.tree);
    pk_vec_free(&merger.costs);
}
