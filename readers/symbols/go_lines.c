#include "readers/symbols/go_lines.h"

#include "format/pkd.h"
#include "format/support/hash.h"

void pk_go_lines_deinit(struct pk_go_lines *lines)
{
    pk_map_deinit(&lines->links);
    pk_arena_deinit(&lines->arena);
}

static const struct pk_source_link *intern(struct pk_go_lines *lines, struct pk_source_link link)
{
    const uintptr_t fields[] = {(uintptr_t)link.function, (uintptr_t)link.caller,
                                (uintptr_t)link.file, link.line};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    struct pk_source_link *known = pk_map_get_pointer(&lines->links, key);
    if (!known) {
        known = pk_arena_alloc(&lines->arena, sizeof *known);
        *known = link;
        pk_map_put_pointer(&lines->links, key, known);
    }
    return known;
}

const struct pk_source_link *pk_go_lines_find(struct pk_go_lines *lines,
                                              const struct pk_go_table *table, uint64_t address)
{
    struct pk_go_function function = pk_go_function_at(table, address);
    struct pk_go_position chain[PK_MAX_INLINE_DEPTH];
    size_t depth = 0;
    for (bool is_inlined = function.size; is_inlined && depth < PK_COUNT(chain); depth++) {
        chain[depth] = pk_go_position_at(table, &function, address);
        is_inlined = chain[depth].inlined;
        address = chain[depth].call;
    }
    if (!depth || !chain[0].line || chain[depth - 1].inlined)
        return NULL;
    const struct pk_source_link *link = NULL;
    while (depth--)
        link = intern(lines, (struct pk_source_link){chain[depth].inlined, chain[depth].file,
                                                     chain[depth].line, link});
    return link;
}
