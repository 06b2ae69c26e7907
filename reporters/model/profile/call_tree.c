#include "reporters/model/profile/call_tree.h"

#include "format/command/jobs.h"

enum {
    GROWTH_STEP = 1024,
    STACKS_A_JOB = 256,
    DEEPEST_LOOKED_UP = 1024,
    ROWS_FETCHED_AHEAD = 256,
};

void pk_call_tree_stop_growing(struct pk_call_tree *tree)
{
    pk_vec_free(&tree->first);
    pk_map_deinit(&tree->others);
    pk_vec_free(&tree->resolved_calls);
    pk_vec_free(&tree->resolved);
    pk_vec_free(&tree->path);
}

void pk_call_tree_deinit(struct pk_call_tree *tree)
{
    pk_call_tree_stop_growing(tree);
    pk_named_frames_deinit(&tree->named_frames);
    pk_vec_free(&tree->nodes);
}

/* ---- Nodes ---- */

static inline struct pk_first_node first_at(const struct pk_call_tree *tree, uint32_t index)
{
    return index < tree->first.count ? tree->first.items[index] : (struct pk_first_node){0};
}

/* 0 if there is none. `index` and `other` are the two halves of `node`. */
static inline uint32_t find(const struct pk_call_tree *tree, uint32_t index, uint32_t other,
                            struct pk_node node)
{
    struct pk_first_node first = first_at(tree, index);
    return !first.id || first.other == other
               ? first.id
               : (uint32_t)pk_map_get(&tree->others, pk_pair(node.parent, node.named_frame));
}

static inline uint32_t find_callee(const struct pk_call_tree *tree, uint32_t parent,
                                   uint32_t named_frame)
{
    return find(tree, parent, named_frame, (struct pk_node){parent, named_frame});
}

static inline uint32_t find_leaf(const struct pk_call_tree *tree, uint32_t root,
                                 uint32_t named_frame)
{
    return find(tree, named_frame, root, (struct pk_node){root, named_frame});
}

static uint32_t add_node(struct pk_call_tree *tree, uint32_t parent, uint32_t named_frame)
{
    pk_must(tree->nodes.count < INT32_MAX);
    pk_vec_extend(&tree->nodes, 1);
    uint32_t id = (uint32_t)tree->nodes.count;
    pk_vec_push(&tree->nodes, {parent, named_frame});
    bool is_leaf = tree->leaves_only;
    uint32_t index = is_leaf ? named_frame : parent;
    if (!parent || first_at(tree, index).id) {
        pk_map_put(&tree->others, pk_pair(parent, named_frame), id);
        return id;
    }
    if (index >= tree->first.count)
        pk_vec_extend(&tree->first, (size_t)index + GROWTH_STEP);
    tree->first.items[index] = (struct pk_first_node){is_leaf ? parent : named_frame, id};
    return id;
}

uint32_t pk_call_tree_child(struct pk_call_tree *tree, uint32_t parent, uint32_t named_frame)
{
    uint32_t id = !parent             ? (uint32_t)pk_map_get(&tree->others, pk_pair(0, named_frame))
                  : tree->leaves_only ? find_leaf(tree, parent, named_frame)
                                      : find_callee(tree, parent, named_frame);
    return id ?: add_node(tree, parent, named_frame);
}

/* ---- Stacks ---- */

/* Copies of what a walk reads, which the compiler need not load again after each store. */
struct walk {
    struct pk_call_tree *tree;
    const struct pk_dictionary *dictionary;
    struct pk_plain_frames plain;
    const struct pk_stack *stacks;
    struct pk_resolved *resolved;
    uint32_t root;
};

static inline struct walk begin_walk(struct pk_call_tree *tree,
                                     const struct pk_dictionary *dictionary, uint32_t root)
{
    if (!tree->leaves_only && tree->resolved.count < dictionary->stack_count)
        pk_vec_extend(&tree->resolved, dictionary->stack_count);
    return (struct walk){tree,
                         dictionary,
                         pk_plain_frames_of(&tree->named_frames, dictionary),
                         dictionary->stacks,
                         tree->resolved.items,
                         root};
}

/* Cores that look up the same stack store the same, so any order of them will do. */
static inline uint32_t known_node(const struct walk *walk, uint32_t stack)
{
    struct pk_resolved known;
    __atomic_load(&walk->resolved[stack], &known, __ATOMIC_RELAXED);
    return known.root == walk->root ? known.node : 0;
}

static inline void note_node(const struct walk *walk, uint32_t stack, uint32_t node)
{
    __atomic_store(&walk->resolved[stack], (&(struct pk_resolved){walk->root, node}),
                   __ATOMIC_RELAXED);
}

/* New rows are met in rising order, but in runs up and down that the processor cannot follow. */
static inline __attribute__((always_inline)) void fetch_ahead(const struct walk *walk,
                                                              uint32_t stack, uint32_t frame)
{
    __builtin_prefetch(walk->stacks + stack + ROWS_FETCHED_AHEAD);
    __builtin_prefetch(walk->resolved + stack + ROWS_FETCHED_AHEAD);
    __builtin_prefetch(walk->plain.frames + frame + ROWS_FETCHED_AHEAD);
    __builtin_prefetch(walk->plain.details + frame + ROWS_FETCHED_AHEAD);
}

static uint32_t find_chain(const struct pk_call_tree *tree, uint32_t node, uint32_t frame)
{
    struct pk_chain chain = pk_named_frames_known(&tree->named_frames, frame);
    for (uint32_t i = 0; node && i < chain.count; i++)
        node = find_callee(tree, node, chain.named_frames[i]);
    return chain.count ? node : 0;
}

static uint32_t add_frame(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                          uint32_t node, uint32_t frame)
{
    struct pk_chain chain = pk_named_frames_of_frame(&tree->named_frames, dictionary, frame);
    for (uint32_t i = 0; i < chain.count; i++)
        node = pk_call_tree_child(tree, node, chain.named_frames[i]);
    return node;
}

/*
 * Up to the first stack that is known, and then down again. Without `adds`, it gives 0 where the
 * tree lacks something or the path has no room.
 */
static inline __attribute__((always_inline)) uint32_t
walk_stack(const struct walk *walk, uint32_t stack, uint32_t *path, size_t room, bool adds)
{
    uint32_t node = 0;
    size_t depth = 0;
    for (; stack && !(node = known_node(walk, stack)); stack = walk->stacks[stack].caller) {
        if (!adds && depth == room)
            return 0;
        path[depth++] = stack;
        __builtin_prefetch(walk->plain.frames + walk->stacks[stack].frame);
        __builtin_prefetch(walk->plain.details + walk->stacks[stack].frame);
    }
    for (node = node ?: walk->root; depth;) {
        stack = path[--depth];
        uint32_t frame = walk->stacks[stack].frame, parent = node;
        fetch_ahead(walk, stack, frame);
        uint32_t named_frame = pk_plain_frame(&walk->plain, frame);
        node = named_frame ? find_callee(walk->tree, parent, named_frame)
               : adds      ? 0
                           : find_chain(walk->tree, parent, frame);
        if (!node && !adds)
            return 0;
        node = node ?: add_frame(walk->tree, walk->dictionary, parent, frame);
        note_node(walk, stack, node);
    }
    return node;
}

uint32_t pk_call_tree_resolve(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                              uint32_t root, uint32_t stack)
{
    if (tree->leaves_only)
        return pk_call_tree_child(tree, root,
                                  pk_named_frames_of_leaf(&tree->named_frames, dictionary,
                                                          dictionary->stacks[stack].frame));
    if (!stack)
        return add_frame(tree, dictionary, root, 0);
    const struct walk walk = begin_walk(tree, dictionary, root);
    pk_vec_reserve(&tree->path, PK_MAX_STACK_DEPTH + 1);
    return walk_stack(&walk, stack, tree->path.items, tree->path.capacity, true);
}

struct look_up {
    struct walk walk;
    const uint32_t *roots, *stacks;
    size_t count;
    uint32_t *nodes;
};

static void look_up_some(void *context, size_t index, size_t core)
{
    (void)core;
    struct look_up all = *(const struct look_up *)context;
    uint32_t path[DEEPEST_LOOKED_UP];
    size_t first = index * STACKS_A_JOB, end = PK_MIN(first + STACKS_A_JOB, all.count);
    for (size_t i = first; i < end; i++)
        __builtin_prefetch(&all.walk.resolved[all.stacks[i]]);
    for (size_t i = first; i < end; i++) {
        all.walk.root = all.roots[i];
        all.nodes[i] = all.stacks[i] && all.walk.root
                           ? walk_stack(&all.walk, all.stacks[i], path, PK_COUNT(path), false)
                           : 0;
    }
}

void pk_call_tree_look_up(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                          const uint32_t *roots, const uint32_t *stacks, size_t count,
                          uint32_t *nodes)
{
    struct look_up all = {begin_walk(tree, dictionary, 0), roots, stacks, count, nodes};
    /* A leaf is too little work to share, and an empty tree has nothing to find. */
    if (tree->leaves_only) {
        for (size_t i = 0; i < count; i++) {
            uint32_t leaf = pk_plain_frame(&all.walk.plain, all.walk.stacks[stacks[i]].frame);
            nodes[i] = leaf && roots[i] ? find_leaf(tree, roots[i], leaf) : 0;
        }
    } else if (!tree->first.count) {
        memset(nodes, 0, count * sizeof *nodes);
    } else {
        pk_for_each((count + STACKS_A_JOB - 1) / STACKS_A_JOB, look_up_some, &all);
    }
}

void pk_call_tree_end_segment(struct pk_call_tree *tree)
{
    tree->resolved.count = 0;
    pk_named_frames_end_segment(&tree->named_frames);
}
