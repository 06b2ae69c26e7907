#include "reporters/export/folder.h"

#include "format/command/escape.h"

void pk_folder_deinit(struct pk_folder *folder)
{
    pk_vec_free(&folder->names);
    pk_arena_deinit(&folder->arena);
    pk_vec_free(&folder->path);
}

void pk_fold_name(struct pk_output *out, const char *name)
{
    for (;;) {
        size_t length = strcspn(name, ";");
        pk_escape_plain(out, name, length);
        if (!name[length])
            return;
        pk_output_char(out, ':');
        name += length + 1;
    }
}

static struct pk_bytes fold_named_frame(struct pk_folder *folder, uint32_t named_frame)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
    PK_CLEANUP(pk_output_deinit) struct pk_output name = PK_OUTPUT_IN_MEMORY;
    pk_named_frames_label(&folder->tree->named_frames, named_frame, &label);
    pk_fold_name(&name, pk_output_string(&label));
    return (struct pk_bytes){pk_arena_copy(&folder->arena, name.text.items, name.text.count),
                             name.text.count};
}

void pk_fold_stack(struct pk_folder *folder, uint32_t node, struct pk_output *out)
{
    pk_vec_extend(&folder->names, pk_named_frames_count(&folder->tree->named_frames));
    for (struct pk_node link = pk_call_tree_node(folder->tree, node); link.parent;
         link = pk_call_tree_node(folder->tree, link.parent))
        pk_vec_push(&folder->path, link.named_frame);
    while (folder->path.count) {
        uint32_t named_frame = folder->path.items[--folder->path.count];
        struct pk_bytes *name = &folder->names.items[named_frame];
        if (!name->data)
            *name = fold_named_frame(folder, named_frame);
        pk_output_bytes(out, name->data, name->size);
        if (folder->path.count)
            pk_output_char(out, ';');
    }
}
