#include "reporters/model/profile/call_tree.h"

enum {
    KNOWN_BITS = 12
};

void pk_call_tree_deinit(struct pk_call_tree *tree)
{
    pk_named_frames_deinit(&tree->named_frames);
    pk_rows_deinit(&tree->nodes);
    pk_vec_free(&tree->known);
    pk_vec_free(&tree->resolved_calls);
    pk_vec_free(&tree->resolved);
    pk_vec_free(&tree->path);
}

uint32_t pk_call_tree_child(struct pk_call_tree *tree, uint32_t parent, uint32_t named_frame)
{
    return pk_rows_intern(&tree->nodes, &(struct pk_node){parent, named_frame},
                          sizeof(struct pk_node));
}

/* `parent` is not 0, so an empty slot never matches. */
static inline uint32_t find_child(struct pk_call_tree *tree, size_t slot, uint32_t parent,
                                  uint32_t named_frame)
{
    struct pk_known_child *known = &tree->known.items[slot];
    if (known->node.parent != parent || known->node.named_frame != named_frame)
        *known = (struct pk_known_child){{parent, named_frame},
                                         pk_call_tree_child(tree, parent, named_frame)};
    return known->id;
}

static inline uint32_t add_frame(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                                 uint32_t node, uint32_t frame)
{
    struct pk_chain chain = pk_named_frames_of_frame(&tree->named_frames, dictionary, frame);
    for (uint32_t i = 0; i < chain.count; i++) {
        size_t slot =
            (node * 0x9e3779b1U + chain.named_frames[i] * 0x85ebca6bU) >> (32 - KNOWN_BITS);
        node = find_child(tree, slot, node, chain.named_frames[i]);
    }
    return node;
}

/* A root's leaves come together, so a slot for each named frame never misses twice. */
static uint32_t add_leaf(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                         uint32_t root, uint32_t frame)
{
    uint32_t named_frame = pk_named_frames_of_leaf(&tree->named_frames, dictionary, frame);
    if (named_frame >= tree->known.count)
        pk_vec_extend(&tree->known, pk_named_frames_count(&tree->named_frames));
    return find_child(tree, named_frame, root, named_frame);
}

uint32_t pk_call_tree_resolve(struct pk_call_tree *tree, const struct pk_dictionary *dictionary,
                              uint32_t root, uint32_t stack)
{
    if (tree->leaves_only)
        return add_leaf(tree, dictionary, root, dictionary->stacks[stack].frame);
    pk_vec_extend(&tree->known, 1U << KNOWN_BITS);
    if (!stack)
        return add_frame(tree, dictionary, root, 0);
    if (stack >= tree->resolved.count)
        pk_vec_extend(&tree->resolved, dictionary->stack_count);
    struct pk_resolved *resolved = tree->resolved.items;
    for (; stack && resolved[stack].root != root; stack = dictionary->stacks[stack].caller) {
        uint32_t frame = dictionary->stacks[stack].frame;
        __builtin_prefetch(&dictionary->frames[frame]);
        if (frame < dictionary->detail_count)
            __builtin_prefetch(&dictionary->details[frame]);
        pk_vec_push(&tree->path, stack);
    }
    uint32_t node = stack ? resolved[stack].node : root;
    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];
        node = add_frame(tree, dictionary, node, dictionary->stacks[stack].frame);
        resolved[stack] = (struct pk_resolved){root, node};
    }
    return node;
}

void pk_call_tree_end_segment(struct pk_call_tree *tree)
{
    tree->resolved.count = 0;
    pk_named_frames_end_segment(&tree->named_frames);
}
