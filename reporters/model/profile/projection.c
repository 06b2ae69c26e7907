#include "reporters/model/profile/projection.h"

#include "reporters/model/summary/runs.h"

static struct pk_named_frame project(uint32_t parts, struct pk_named_frames *source,
                                     const struct pk_named_frame *named_frame)
{
    struct pk_named_frame kept = {
        .offset =
            named_frame->dso || !(parts & PK_PART_OFFSET) ? named_frame->offset : PK_UNKNOWN_U64,
        .dso = parts & PK_PART_OBJECT ? named_frame->dso : 0,
        .symbol = parts & PK_PART_FUNCTION ? named_frame->symbol : 0,
    };
    if (named_frame->file && named_frame->line) {
        const char *file = basename(pk_named_frames_text(source, named_frame->file));
        kept.file = pk_strings_intern_text(&source->texts, file);
        kept.line = named_frame->line;
    } else if (named_frame->flags & PK_NAMED_FRAME_UNSAMPLED && parts & PK_PART_LINE) {
        kept.file = named_frame->dso;
    }
    return kept;
}

void pk_projection_init(struct pk_projection *projection, const struct pk_keys *keys,
                        struct pk_named_frames *source)
{
    *projection = (struct pk_projection){0};
    uint32_t parts = pk_keys_parts(keys);
    PK_CLEANUP(pk_map_deinit) struct pk_map shared = {0};
    for (size_t id = 1; id < source->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(source, id);
        if (alias.folded)
            pk_map_put(&shared, pk_pair(alias.dso, alias.symbol), true);
    }
    if (parts & PK_PART_FUNCTION)
        pk_rows_expect(&projection->named_frames, pk_named_frames_count(source),
                       sizeof(struct pk_named_frame));
    for (uint32_t id = 0; id < pk_named_frames_count(source); id++) {
        struct pk_named_frame named_frame = pk_named_frames_get(source, id),
                              kept = project(parts, source, &named_frame);
        uint32_t projected = pk_rows_intern(&projection->named_frames, &kept, sizeof kept);
        pk_vec_push(&projection->of_named_frame, projected);
        pk_vec_extend(&projection->stands_alone, projected + 1);
        projection->stands_alone.items[projected] |= !(named_frame.flags & PK_NAMED_FRAME_INLINED);
        pk_vec_extend(&projection->is_shared, projected + 1);
        projection->is_shared.items[projected] |=
            pk_map_get(&shared, pk_pair(named_frame.dso, named_frame.symbol)) != 0;
    }
}

void pk_projection_deinit(struct pk_projection *projection)
{
    pk_rows_deinit(&projection->named_frames);
    pk_vec_free(&projection->of_named_frame);
    pk_vec_free(&projection->stands_alone);
    pk_vec_free(&projection->is_shared);
}
