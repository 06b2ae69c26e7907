/* Self and total costs from a profile's tree, each in one walk. */
#pragma once

#include "reporters/model/profile/profile.h"

struct pk_tree_links {
    uint32_t first_child, next_sibling;
};

/* For each node of a profile. The roots are the children of node 0. */
struct pk_tree_index {
    struct pk_tree_links *links;
    struct pk_cost *totals; /* of the node and all below it */
};

void pk_tree_index_init(struct pk_tree_index *index, const struct pk_profile *profile);
void pk_tree_index_deinit(struct pk_tree_index *index);

/* What one key cost under one root. A sample counts once in a total, however often it recurs. */
struct pk_sum {
    uint32_t root, key;
    struct pk_cost self, total;
    uint64_t truncated; /* the part of the total's period whose stacks are truncated */
};

typedef PK_VEC(struct pk_sum) pk_sum_vec;

bool pk_named_frame_is_truncation(const struct pk_named_frames *named_frames, uint32_t named_frame);

/* Appends a sum for each root and key that occur together. The sums of a root are adjacent. */
void pk_profile_sum(const struct pk_profile *profile, const pk_u32_vec *key_of_named_frame,
                    pk_sum_vec *sums);
