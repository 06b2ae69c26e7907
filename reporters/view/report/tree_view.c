/*
 * The call tree, and the trees of one function's callers or callees. A row stands for a set of the
 * profile's nodes. Rows unfold from the top, so nothing is spent on what the limits hide.
 */
#include "readers/elf/demangle.h"
#include "reporters/view/report/rows.h"

/* Samples that have reached a node on their way through the tree. */
struct cursor {
    uint32_t context, key, node;
    struct pk_cost self, total;
};

/* A row that is yet to be added and unfolded. */
struct branch {
    struct pk_report_row row;
    size_t first, end;   /* its cursors */
    size_t siblings_end; /* the cursors after this belong to rows that are done */
};

struct unfolding {
    const struct pk_report_rows *rows;
    const struct pk_report_options *options;
    const struct pk_profile *profile;
    struct pk_tree_index index;
    uint32_t *roots; /* for each node */
    uint32_t *entry; /* for each node, the outermost one of its stretch of direct recursion */
    PK_VEC(struct cursor) cursors;
    PK_VEC(struct branch) pending;
};

static uint32_t parent_of(const struct unfolding *tree, uint32_t node)
{
    return pk_call_tree_node(&tree->profile->tree, node).parent;
}

/* The node must not be a root. */
static uint32_t key_of(const struct unfolding *tree, uint32_t node)
{
    return tree->rows->projection.of_named_frame
        .items[pk_call_tree_node(&tree->profile->tree, node).named_frame];
}

static bool is_root(const struct unfolding *tree, uint32_t node)
{
    return tree->roots[node] == node;
}

static void find_roots_and_entries(struct unfolding *tree)
{
    size_t count = pk_call_tree_count(&tree->profile->tree);
    tree->roots = pk_alloc(count, sizeof *tree->roots);
    tree->entry = pk_alloc(count, sizeof *tree->entry);
    for (uint32_t node = 1; node < count; node++) {
        uint32_t parent = parent_of(tree, node);
        tree->roots[node] = parent ? tree->roots[parent] : node;
        bool recurs = tree->options->view != PK_VIEW_TREE && parent && !is_root(tree, parent) &&
                      key_of(tree, parent) == key_of(tree, node);
        tree->entry[node] = recurs ? tree->entry[parent] : node;
    }
}

static void add_cursor(struct unfolding *tree, uint32_t node, struct pk_cost self,
                       struct pk_cost total)
{
    pk_vec_push(&tree->cursors, (struct cursor){pk_report_context(tree->rows, tree->roots[node]),
                                                key_of(tree, node), node, self, total});
}

/* Adds cursors for the node and for its calls to itself, whose totals are part of its own. */
static void add_subtree(struct unfolding *tree, uint32_t top)
{
    const struct pk_tree_links *links = tree->index.links;
    size_t next = tree->cursors.count;
    add_cursor(tree, top, tree->profile->self.items[top], tree->index.totals[top]);
    for (; next < tree->cursors.count; next++) {
        uint32_t node = tree->cursors.items[next].node;
        for (uint32_t child = links[node].first_child; child; child = links[child].next_sibling)
            if (tree->entry[child] != child)
                add_cursor(tree, child, tree->profile->self.items[child], (struct pk_cost){0});
    }
}

static void step_to_callees(struct unfolding *tree, uint32_t node)
{
    const struct pk_tree_links *links = tree->index.links;
    for (uint32_t child = links[node].first_child; child; child = links[child].next_sibling)
        if (tree->entry[child] == child)
            add_subtree(tree, child);
}

static void step_to_caller(struct unfolding *tree, struct cursor cursor)
{
    uint32_t caller = parent_of(tree, tree->entry[cursor.node]);
    /* An outer call of a recursive function may have had no samples of its own to carry. */
    if (!pk_cost_is_zero(cursor.total) && !is_root(tree, caller))
        add_cursor(tree, caller, cursor.self, cursor.total);
}

/* Marks each function that has the wanted alias, by its dso and symbol; and by its symbol alone. */
static void find_aliased(const struct unfolding *tree, struct pk_map *aliased)
{
    const struct pk_named_frames *named_frames = tree->rows->source.named_frames;
    for (size_t id = 1; id < named_frames->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(named_frames, id);
        if (alias.name && pk_name_matches(pk_named_frames_text(named_frames, alias.name),
                                          tree->options->symbol)) {
            pk_map_put(aliased, pk_pair(alias.dso, alias.symbol), true);
            pk_map_put(aliased, pk_pair(0, alias.symbol), true);
        }
    }
}

static bool is_wanted(const struct unfolding *tree, const struct pk_map *aliased,
                      const struct pk_named_frame *named_frame)
{
    const char *symbol = pk_named_frames_text(tree->rows->source.named_frames, named_frame->symbol);
    const char *dso = pk_named_frames_text(tree->rows->source.named_frames, named_frame->dso);
    return symbol &&
           (pk_name_matches(symbol, tree->options->symbol) ||
            pk_map_get(aliased, pk_pair(named_frame->dso, named_frame->symbol))) &&
           (!tree->options->dso || (dso && strcmp(dso, tree->options->dso) == 0));
}

/* For each key, whether it is the function whose callers or callees are wanted. */
static bool *find_wanted_keys(const struct unfolding *tree)
{
    const struct pk_rows *keys = &tree->rows->projection.named_frames;
    PK_CLEANUP(pk_map_deinit) struct pk_map aliased = {0};
    find_aliased(tree, &aliased);
    bool *wanted = pk_alloc(keys->count, sizeof *wanted);
    for (uint32_t key = 1; key < keys->count; key++)
        wanted[key] = is_wanted(tree, &aliased, (const struct pk_named_frame *)keys->items + key);
    return wanted;
}

/* For each node, the nearest call of a wanted function at or above it. */
struct call {
    uint32_t node; /* 0 for none */
    uint32_t cursor;
};

static void take_away(struct pk_cost *sum, struct pk_cost cost)
{
    sum->samples -= cost.samples;
    sum->period -= cost.period;
}

/* The nearest call above `node` that has its key. */
static struct call outer_call(const struct unfolding *tree, const struct call *calls, uint32_t node)
{
    struct call outer = calls[parent_of(tree, node)];
    while (outer.node && key_of(tree, outer.node) != key_of(tree, node))
        outer = calls[parent_of(tree, outer.node)];
    return outer;
}

/* Each sample starts once: at a function's innermost call for callers, else its outermost. */
static void start_at_function(struct unfolding *tree)
{
    size_t count = pk_call_tree_count(&tree->profile->tree);
    PK_AUTO_FREE bool *wanted = find_wanted_keys(tree);
    PK_AUTO_FREE struct call *calls = pk_alloc(count, sizeof *calls);
    for (uint32_t node = 1; node < count; node++) {
        calls[node] = calls[parent_of(tree, node)];
        if (is_root(tree, node) || !wanted[key_of(tree, node)])
            continue;
        struct call outer = outer_call(tree, calls, node);
        calls[node] = (struct call){node, (uint32_t)tree->cursors.count};
        if (tree->options->view == PK_VIEW_CALLERS) {
            struct pk_cost total = tree->index.totals[node];
            add_cursor(tree, node, tree->profile->self.items[node], total);
            if (outer.node)
                take_away(&tree->cursors.items[outer.cursor].total, total);
        } else if (!outer.node) {
            add_subtree(tree, node);
        }
    }
}

static void start(struct unfolding *tree)
{
    const struct pk_tree_links *links = tree->index.links;
    if (tree->options->view != PK_VIEW_TREE) {
        start_at_function(tree);
        return;
    }
    for (uint32_t root = links[0].first_child; root; root = links[root].next_sibling)
        step_to_callees(tree, root);
}

static int compare_cursors(const void *first, const void *second)
{
    const struct cursor *a = first, *b = second;
    int order = PK_COMPARE(pk_pair(a->context, a->key), pk_pair(b->context, b->key));
    return order ? order : PK_COMPARE(a->node, b->node);
}

/* Sorts the cursors from `first` on, and joins those that have met at one node. */
static void gather(struct unfolding *tree, size_t first)
{
    struct cursor *cursors = tree->cursors.items;
    qsort(cursors + first, tree->cursors.count - first, sizeof *cursors, compare_cursors);
    size_t last = first;
    for (size_t i = first + 1; i < tree->cursors.count; i++) {
        if (cursors[i].node == cursors[last].node) {
            pk_cost_add(&cursors[last].self, cursors[i].self);
            pk_cost_add(&cursors[last].total, cursors[i].total);
        } else {
            cursors[++last] = cursors[i];
        }
    }
    tree->cursors.count = last + 1;
}

/* Makes a branch of the cursors from `first` on that share a row, and returns their end. */
static size_t add_branch(struct unfolding *tree, size_t first, uint64_t depth)
{
    const struct cursor *cursors = tree->cursors.items, *lead = &cursors[first];
    struct pk_cost self = {0}, total = {0};
    size_t end = first;
    for (; end < tree->cursors.count && cursors[end].context == lead->context &&
           cursors[end].key == lead->key;
         end++) {
        pk_cost_add(&self, cursors[end].self);
        pk_cost_add(&total, cursors[end].total);
    }
    if (pk_cost_is_zero(total) ||
        pk_report_share(tree->rows, lead->context, total.period) < tree->options->percent_limit)
        return end;
    struct pk_report_row row = pk_report_row_make(tree->rows, lead->context, lead->key);
    row.self = self;
    row.total = total;
    row.depth = depth;
    pk_vec_push(&tree->pending, (struct branch){row, first, end, tree->cursors.count});
    return end;
}

static int compare_cheapest_first(const void *first, const void *second)
{
    return pk_report_row_compare(&((const struct branch *)second)->row,
                                 &((const struct branch *)first)->row);
}

static void add_branches(struct unfolding *tree, size_t first, uint64_t depth)
{
    if (first == tree->cursors.count)
        return;
    gather(tree, first);
    size_t before = tree->pending.count;
    while (first < tree->cursors.count)
        first = add_branch(tree, first, depth);
    if (tree->pending.count > before)
        qsort(tree->pending.items + before, tree->pending.count - before, sizeof(struct branch),
              compare_cheapest_first);
}

static void unfold(struct unfolding *tree, struct branch branch)
{
    pk_report_rows_add(tree->rows, tree->cursors.items[branch.first].context, &branch.row);
    if (tree->options->max_depth && branch.row.depth == tree->options->max_depth)
        return;
    tree->cursors.count = branch.siblings_end;
    for (size_t i = branch.first; i < branch.end; i++) {
        if (tree->options->view == PK_VIEW_CALLERS)
            step_to_caller(tree, tree->cursors.items[i]);
        else
            step_to_callees(tree, tree->cursors.items[i].node);
    }
    add_branches(tree, branch.siblings_end, branch.row.depth + 1);
}

bool pk_report_add_tree_rows(const struct pk_report_rows *rows)
{
    const struct pk_report *report = rows->report;
    struct unfolding tree = {
        .rows = rows, .options = &report->options, .profile = &report->profile};
    pk_tree_index_init(&tree.index, tree.profile);
    find_roots_and_entries(&tree);
    start(&tree);
    bool found = tree.cursors.count || !report->options.symbol;
    add_branches(&tree, 0, 0);
    while (tree.pending.count)
        unfold(&tree, tree.pending.items[--tree.pending.count]);
    pk_tree_index_deinit(&tree.index);
    free(tree.roots);
    free(tree.entry);
    pk_vec_free(&tree.cursors);
    pk_vec_free(&tree.pending);
    return found;
}
