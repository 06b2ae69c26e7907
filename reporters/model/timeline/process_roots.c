#include "reporters/model/timeline/process_roots.h"

void pk_process_roots_update(struct pk_process_roots *roots, struct pk_call_tree *tree,
                             const struct pk_dictionary *dictionary, uint32_t run)
{
    for (; roots->threads_seen < dictionary->thread_count; roots->threads_seen++) {
        const struct pk_thread *thread = &dictionary->threads[roots->threads_seen];
        if (thread->pid > 0 && thread->pid == thread->tid && thread->comm)
            pk_map_put(&roots->names, pk_pair(run, (uint32_t)thread->pid),
                       pk_named_frames_string(&tree->named_frames, dictionary, thread->comm));
    }
}

uint32_t pk_process_roots_find(struct pk_process_roots *roots, struct pk_call_tree *tree,
                               uint32_t root, uint32_t run, int32_t pid, int32_t tid, uint32_t comm)
{
    uint32_t name = comm;
    if (pid > 0 && pid != tid) {
        uint64_t key = pk_pair(run, (uint32_t)pid);
        name = (uint32_t)pk_map_get(&roots->names, key) ?: comm;
        pk_map_put(&roots->names, key, name);
    }
    if (!name)
        return root;
    struct pk_named_frame process = {
        .dso = pk_strings_intern_text(&tree->named_frames.texts, PK_PROCESS_DSO),
        .kind = PK_OBJECT_MARKER,
        .symbol = name};
    return pk_call_tree_child(tree, root, pk_named_frames_intern(&tree->named_frames, &process));
}
