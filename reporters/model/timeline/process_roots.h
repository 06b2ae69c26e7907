/* A node for each name of a process, right under a call tree's root, to hold its stacks. */
#pragma once

#include "reporters/model/profile/call_tree.h"

/* The object of such a node's named frame, which is a marker. */
#define PK_PROCESS_DSO "[process]"

/* Zeroed, it is empty. */
struct pk_process_roots {
    struct pk_map names;   /* by run and pid: the text of its main thread's latest name */
    uint32_t threads_seen; /* of the open segment; the owner zeroes it at each segment's end */
};

static inline void pk_process_roots_deinit(struct pk_process_roots *roots)
{
    pk_map_deinit(&roots->names);
}

/* Learns the names of the main threads that the dictionary has gained. */
void pk_process_roots_update(struct pk_process_roots *roots, struct pk_call_tree *tree,
                             const struct pk_dictionary *dictionary, uint32_t run);

/*
 * The node of a thread's process, or `root` itself if that has no name. `comm` is the text of the
 * thread's own name, which stands in for an unknown main thread's.
 */
uint32_t pk_process_roots_find(struct pk_process_roots *roots, struct pk_call_tree *tree,
                               uint32_t root, uint32_t run, int32_t pid, int32_t tid,
                               uint32_t comm);
