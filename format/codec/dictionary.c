#include <string.h>

#include "format/codec/schema.h"
#include "format/support/map.h"

uint64_t pk_frame_offset(const struct pk_dictionary *dictionary, uint32_t frame)
{
    const struct pk_frame *row = &dictionary->frames[frame];
    return dictionary->symbols[row->symbol].offset + row->offset;
}

uint64_t pk_frame_address(const struct pk_dictionary *dictionary, uint32_t thread, uint32_t frame)
{
    const struct pk_map *biases = dictionary->placement_index;
    uint32_t object = dictionary->symbols[dictionary->frames[frame].symbol].object;
    uint64_t key = pk_pair(dictionary->threads[thread].space, object);
    return pk_frame_offset(dictionary, frame) + (biases ? pk_map_get(biases, key) : 0);
}

const char *pk_object_name(const struct pk_dictionary *dictionary, uint32_t object)
{
    const char *path = pk_string(dictionary, dictionary->objects[object].path);
    const char *slash = strrchr(path, '/');
    if (!*path)
        return "[unknown]";
    return slash && slash[1] && path[0] != '[' ? slash + 1 : path;
}

struct pk_alias pk_attachment_alias(const struct pk_dictionary *dictionary, uint32_t attachment)
{
    const struct pk_attachment *row = &dictionary->attachments[attachment];
    /* A filter of version 1.0 gives the symbols new ids, and leaves the key as it was. */
    bool holds = pk_is_alias_kind(row->kind) && row->key < dictionary->symbol_count &&
                 dictionary->symbols[row->key].name == row->name;
    return holds ? (struct pk_alias){(uint32_t)row->key, row->data, row->kind == PK_ATTACH_FOLDED}
                 : (struct pk_alias){0};
}
