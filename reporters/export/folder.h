/* Writes stacks in the folded form, "main;run;step", with every name kept to one field. */
#pragma once

#include "reporters/model/profile/call_tree.h"

/* Zeroed but for `tree`, it is ready. */
struct pk_folder {
    const struct pk_call_tree *tree;
    PK_VEC(struct pk_bytes) names; /* of named frames, folded when first used */
    struct pk_arena arena;
    pk_u32_vec path;
};

void pk_folder_deinit(struct pk_folder *folder);

/* One name, with ; as : and control characters as \xNN. */
void pk_fold_name(struct pk_output *out, const char *name);

/* The functions from below the root down to `node`. */
void pk_fold_stack(struct pk_folder *folder, uint32_t node, struct pk_output *out);
