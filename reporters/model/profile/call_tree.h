/* Stacks of named functions, merged into a tree that outlasts segments. */
#pragma once

#include "reporters/model/profile/named_frames.h"

/* A parent has a lower id than its children. Node 0 is none. */
struct pk_node {
    uint32_t parent;      /* 0 for a root, which stands for no function */
    uint32_t named_frame; /* for a root, its tag */
};

struct pk_known_child {
    struct pk_node node;
    uint32_t id;
};

struct pk_resolved {
    uint32_t root, node;
};

/* Zeroed but for `named frames.granularity` and `leaves_only`, it is empty. */
struct pk_call_tree {
    struct pk_named_frames named_frames;
    bool leaves_only; /* a stack is its innermost function, right under the root */
    struct pk_rows nodes;
    PK_VEC(struct pk_known_child) known;       /* a cache in front of the nodes' index */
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
    return ((const struct pk_node *)tree->nodes.items)[node];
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

/* Forgets the segment's ids, those of the named frames too. */
void pk_call_tree_end_segment(struct pk_call_tree *tree);
