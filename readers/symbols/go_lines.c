#include "readers/symbols/go_lines.h"

#include "format/pkd.h"

void pk_go_lines_deinit(struct pk_go_lines *lines)
{
    pk_map_deinit(&lines->links);
    pk_arena_deinit(&lines->arena);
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
        link =
            pk_source_link_intern(&lines->links, &lines->arena,
                                  (struct pk_source_link){chain[depth].inlined, chain[depth].file,
                                                          chain[depth].line, link});
    return link;
}
