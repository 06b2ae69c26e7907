/* The one walk of a frame's inline chain, from its innermost function outwards. */
#pragma once

#include "format/pkd.h"

/* One function of a frame: the frame's own, or one that was inlined into it. */
struct pk_frame_level {
    uint32_t function, file; /* strings */
    uint32_t line;
    bool inlined;
    uint32_t outer; /* the location of the next level, while `inlined` */
};

static inline uint32_t pk_frame_function(const struct pk_dictionary *dictionary, uint32_t frame)
{
    return dictionary->symbols[dictionary->frames[frame].symbol].name;
}

/* JIT code whose name came after its frame was written has that name in its location. */
static inline bool pk_frame_is_named_late(const struct pk_dictionary *dictionary, uint32_t frame)
{
    const struct pk_symbol *symbol = &dictionary->symbols[dictionary->frames[frame].symbol];
    return !symbol->name && dictionary->objects[symbol->object].kind == PK_OBJECT_JIT;
}

/* The level at one of the frame's locations. Inlined code without a name counts as its caller. */
static inline struct pk_frame_level pk_frame_level_at(const struct pk_dictionary *dictionary,
                                                      uint32_t frame, uint32_t location,
                                                      bool inlines)
{
    struct pk_location link = location ? dictionary->locations[location] : (struct pk_location){0};
    if (link.function && pk_frame_is_named_late(dictionary, frame))
        return (struct pk_frame_level){link.function, link.file, link.line, .inlined = false};
    while (inlines && !link.function && link.caller)
        link = dictionary->locations[link.caller];
    bool inlined = inlines && link.function;
    return (struct pk_frame_level){
        .function = inlined ? link.function : pk_frame_function(dictionary, frame),
        .file = link.file,
        .line = link.line,
        .inlined = inlined,
        .outer = link.caller,
    };
}

/* The innermost level, or with `inlines` off the frame's own function at the innermost line. */
static inline struct pk_frame_level pk_frame_first_level(const struct pk_dictionary *dictionary,
                                                         uint32_t frame, bool inlines)
{
    return pk_frame_level_at(dictionary, frame, pk_frame_detail(dictionary, frame).location,
                             inlines);
}

/* Moves outwards; false after the frame's own function, which is always the last level. */
static inline bool pk_frame_next_level(const struct pk_dictionary *dictionary, uint32_t frame,
                                       struct pk_frame_level *level)
{
    if (!level->inlined)
        return false;
    *level = pk_frame_level_at(dictionary, frame, level->outer, true);
    return true;
}
