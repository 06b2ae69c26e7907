#include "reporters/model/profile/call_samples.h"

#include <assert.h>

const struct pk_event pk_call_events[PK_CALL_EVENT_COUNT] = {
    [PK_TIMED_CALLS] = {.name = "function_graph", .unit = "ns"},
    [PK_UNTIMED_CALLS] = {.name = "function", .unit = "calls"},
};

static uint32_t caller_of(const struct pk_calls *calls, uint32_t stack)
{
    uint32_t path = stack / 2;
    return pk_call_stack_of_path(stack % 2 ? path : pk_calls_path(calls, path).caller, false);
}

static uint32_t add_frame(struct pk_call_tree *tree, const struct pk_calls *calls, uint32_t parent,
                          uint32_t stack)
{
    const char *name = stack % 2
                           ? "[partial call]"
                           : pk_calls_function(calls, pk_calls_path(calls, stack / 2).function);
    struct pk_named_frame named_frame = {
        .kind = PK_OBJECT_KERNEL,
        .symbol = pk_strings_intern_text(&tree->named_frames.texts, name)};
    return pk_call_tree_child(tree, parent,
                              pk_named_frames_intern(&tree->named_frames, &named_frame));
}

uint32_t pk_call_tree_resolve_call(struct pk_call_tree *tree, const struct pk_calls *calls,
                                   uint32_t root, uint32_t stack)
{
    assert(root && stack / 2);
    /* A caller has the lower id, so this makes room for the whole stack. */
    pk_vec_extend(&tree->resolved_calls, (size_t)stack + 1);
    struct pk_resolved *resolved = tree->resolved_calls.items;
    for (; stack && resolved[stack].root != root;
         stack = tree->leaves_only ? 0 : caller_of(calls, stack))
        pk_vec_push(&tree->path, stack);
    uint32_t node = stack ? resolved[stack].node : root;
    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];
        node = add_frame(tree, calls, node, stack);
        resolved[stack] = (struct pk_resolved){root, node};
    }
    return node;
}
