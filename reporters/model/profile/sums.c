#include "reporters/model/profile/sums.h"

void pk_tree_index_init(struct pk_tree_index *index, const struct pk_profile *profile)
{
    size_t count = pk_call_tree_count(&profile->tree);
    index->links = pk_alloc(count + 1, sizeof *index->links);
    index->totals = pk_alloc(count + 1, sizeof *index->totals);
    for (uint32_t node = (uint32_t)count; node-- > 1;) {
        uint32_t parent = pk_call_tree_node(&profile->tree, node).parent;
        index->links[node].next_sibling = index->links[parent].first_child;
        index->links[parent].first_child = node;
        pk_cost_add(&index->totals[node], profile->self.items[node]);
        pk_cost_add(&index->totals[parent], index->totals[node]);
    }
}

void pk_tree_index_deinit(struct pk_tree_index *index)
{
    free(index->links);
    free(index->totals);
}

struct key_state {
    uint32_t root;     /* that `sum` is for */
    uint32_t sum;      /* index */
    uint32_t on_stack; /* how many nodes from the root to the one in hand have the key */
};

struct walk {
    const struct pk_profile *profile;
    const uint32_t *key_of_named_frame;
    struct pk_tree_index index;
    struct key_state *keys;
    pk_sum_vec *sums;
    bool is_truncated; /* the stack in hand */
};

bool pk_named_frame_is_truncation(const struct pk_named_frames *named_frames, uint32_t named_frame)
{
    struct pk_named_frame row = pk_named_frames_get(named_frames, named_frame);
    return row.kind == PK_OBJECT_MARKER && row.symbol &&
           strcmp(pk_named_frames_text(named_frames, row.symbol), PK_MARKER_TRUNCATED) == 0;
}

static void enter(struct walk *walk, uint32_t root, uint32_t node)
{
    const struct pk_call_tree *tree = &walk->profile->tree;
    struct pk_node row = pk_call_tree_node(tree, node);
    if (!tree->leaves_only && row.parent == root)
        walk->is_truncated = pk_named_frame_is_truncation(&tree->named_frames, row.named_frame);
    uint32_t key = walk->key_of_named_frame[row.named_frame];
    struct key_state *state = &walk->keys[key];
    if (state->root != root) {
        *state = (struct key_state){.root = root, .sum = (uint32_t)walk->sums->count};
        pk_vec_push(walk->sums, (struct pk_sum){.root = root, .key = key});
    }
    struct pk_sum *sum = &walk->sums->items[state->sum];
    pk_cost_add(&sum->self, walk->profile->self.items[node]);
    if (state->on_stack++)
        return;
    pk_cost_add(&sum->total, walk->index.totals[node]);
    sum->truncated += walk->is_truncated ? walk->index.totals[node].period : 0;
}

/* Leaves a node whose children are done, and returns the next to enter, or 0. */
static uint32_t leave(struct walk *walk, uint32_t root, uint32_t node)
{
    while (node != root) {
        struct pk_node row = pk_call_tree_node(&walk->profile->tree, node);
        walk->keys[walk->key_of_named_frame[row.named_frame]].on_stack--;
        if (walk->index.links[node].next_sibling)
            return walk->index.links[node].next_sibling;
        node = row.parent;
    }
    return 0;
}

void pk_profile_sum(const struct pk_profile *profile, const pk_u32_vec *key_of_named_frame,
                    pk_sum_vec *sums)
{
    uint32_t last_key = 0;
    for (size_t named_frame = 0; named_frame < key_of_named_frame->count; named_frame++)
        last_key = PK_MAX(last_key, key_of_named_frame->items[named_frame]);
    PK_AUTO_FREE struct key_state *keys = pk_alloc((size_t)last_key + 1, sizeof *keys);
    struct walk walk = {.profile = profile,
                        .keys = keys,
                        .key_of_named_frame = key_of_named_frame->items,
                        .sums = sums};
    pk_tree_index_init(&walk.index, profile);
    const struct pk_tree_links *links = walk.index.links;
    for (uint32_t root = links[0].first_child; root; root = links[root].next_sibling) {
        for (uint32_t node = links[root].first_child; node;) {
            enter(&walk, root, node);
            node = links[node].first_child ? links[node].first_child : leave(&walk, root, node);
        }
    }
    pk_tree_index_deinit(&walk.index);
}
