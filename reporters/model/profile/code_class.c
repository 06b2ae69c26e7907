#include "reporters/model/profile/code_class.h"

enum pk_code_class pk_code_class_of(const struct pk_named_frames *named_frames,
                                    uint32_t named_frame)
{
    struct pk_named_frame row = pk_named_frames_get(named_frames, named_frame);
    const char *dso = pk_named_frames_text(named_frames, row.dso);
    switch (row.kind) {
    case PK_OBJECT_FILE:
        return dso && strstr(dso, ".so") ? PK_CODE_LIBRARY : PK_CODE_PROGRAM;
    case PK_OBJECT_VDSO:
        return PK_CODE_LIBRARY;
    case PK_OBJECT_KERNEL:
    case PK_OBJECT_MODULE:
        return PK_CODE_KERNEL;
    case PK_OBJECT_JIT:
        return PK_CODE_JIT;
    case PK_OBJECT_UNKNOWN: /* folded stacks have names and no objects */
        return row.symbol ? PK_CODE_PROGRAM : PK_CODE_OTHER;
    default:
        return PK_CODE_OTHER;
    }
}

void pk_find_languages(struct pk_named_frames *named_frames, const struct pk_dictionary *dictionary,
                       pk_u8_vec *languages)
{
    struct pk_plain_frames plain = pk_plain_frames_of(named_frames, dictionary);
    for (uint32_t frame = 0; frame < dictionary->frame_count; frame++) {
        uint32_t language = pk_frame_language(dictionary, frame);
        if (!pk_language_name(language))
            continue;
        uint32_t own = pk_plain_frame(&plain, frame);
        struct pk_chain chain =
            own ? (struct pk_chain){&own, 1} : pk_named_frames_known(named_frames, frame);
        pk_vec_extend(languages, pk_named_frames_count(named_frames));
        for (uint32_t i = 0; i < chain.count; i++)
            languages->items[chain.named_frames[i]] = (uint8_t)language;
    }
}
