/* Stacks of named functions, merged into a tree that outlasts segments. */
#pragma once

#include "reporters/model/profile/named_frames.h"

/* A parent has a lower id than its children. Node 0 is none. */
struct pk_node {
    uint32_t parent;      /* 0 for a root, which stands for no function */
    uint32_t named_frame; /* for a root, its tag */
};

/* The first node of a parent, or of a named frame. `other` is the other half of its row. */
struct pk_first_node {
    uint32_t other, id;
};

struct pk_resolved {
    _Alignas(uint64_t) uint32_t root; /* so that both can be written at once */
    uint32_t node;
};

/* Zeroed but for `named frames.granularity` and `leaves_only`, it is empty. */
struct pk_call_tree {
    struct pk_named_frames named_frames;
    bool leaves_only; /* a stack is its innermost function, right under the root */
    PK_VEC(struct pk_node) nodes;
    /*
     * Most nodes have one child, and most leaves one root, so few reach the hash table. `first` is
     * by parent, or with `leaves_only` by named frame.
     */
    PK_VEC(struct pk_first_node) first;
    struct pk_map others;
    PK_VEC(struct pk_resolved) resolved_calls; /* see call_samples.h */

    /* For the open segment. */
    PK_VEC(struct pk_resolved) resolved; /* by stack id */
    pk_u32_vec path;
};

void pk_call_tree_deinit(struct pk_call_tree *tree);

/* Ids are below this. */
static inline size_t pk_call_tree_count(const struct pk_call_tree *tree)
{
    return tree->nodes.count;
}

static inline struct pk_node pk_call_tree_node(const struct pk_call_tree *tree, uint32_t node)
{
    return tree->nodes.items[node];
}

/* Finds or adds a node. A parent of 0 gives a root, and `named_frame` is then any tag but 0. */
uint32_t pk_call_tree_child(struct pk_call_tree *tree, uint32_t parent, uint32_t named_frame);

/*
 * The node of a stack's innermost function under `root`, never the root itself. Each stack id is
 * walked once as long as the calls for one root come together. Call it when
 * pk_named_frames_of_frame() may be called.
 */
uint32_t pk_call_tree_resolve(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                              uint32_t root, uint32_t stack);

/* So many stacks share out well, and the tree learns from them soon enough for the next. */
#define PK_STACKS_LOOKED_UP_TOGETHER 4096

/*
 * Gives each stack the node that pk_call_tree_resolve() would under its root, if the tree has all
 * that it takes; else 0, as for a root of 0. It adds nothing, so it can use every core, and ids
 * come out the same without it.
 */
void pk_call_tree_look_up(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                          const uint32_t *roots, const uint32_t *stacks, size_t count,
                          uint32_t *nodes);

/* Frees what only serves to find nodes. None may be sought afterwards. */
void pk_call_tree_stop_growing(struct pk_call_tree *tree);

/* Forgets the segment's ids, those of the named frames too. */
void pk_call_tree_end_segment(struct pk_call_tree *tree);
