#include "readers/symbols/runtime_frames.h"

#include <assert.h>

#include "format/support/hash.h"

enum {
    MOST_FRAMES = 1 << 20,
    MOST_BYTES = 256 << 20,
};

void pk_runtime_frames_deinit(struct pk_runtime_frames *frames)
{
    pk_strings_deinit(&frames->texts);
    pk_map_deinit(&frames->by_hash);
    pk_arena_deinit(&frames->arena);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text ?: "", text ? strlen(text) : 0, seed);
}

static uint64_t hash_source(const struct pk_source_link *link)
{
    uint64_t hash = 0;
    for (; link; link = link->caller)
        hash = hash_text(link->function, hash_text(link->file, hash + link->line));
    return hash;
}

static uint32_t flags_of(const struct pk_runtime_frame *frame)
{
    return (uint32_t)frame->language << PK_FRAME_LANGUAGE_SHIFT |
           (frame->approximate ? PK_FRAME_APPROXIMATE : 0U);
}

static const char *copy_text(struct pk_runtime_frames *frames, const char *text)
{
    return text ? pk_strings_get(&frames->texts, pk_strings_intern_text(&frames->texts, text)).data
                : NULL;
}

static const struct pk_source_link *copy_source(struct pk_runtime_frames *frames,
                                                const struct pk_source_link *link)
{
    size_t count = 0;
    for (const struct pk_source_link *at = link; at; at = at->caller)
        count++;
    for (; count > PK_MAX_INLINE_DEPTH; count--)
        link = link->caller;
    struct pk_source_link *copy =
        count ? pk_arena_alloc(&frames->arena, count * sizeof *copy) : NULL;
    for (size_t i = 0; i < count; i++, link = link->caller)
        copy[i] = (struct pk_source_link){copy_text(frames, link->function),
                                          copy_text(frames, link->file), link->line,
                                          i + 1 < count ? &copy[i + 1] : NULL};
    return copy;
}

const struct pk_runtime_frame *pk_runtime_frames_intern(struct pk_runtime_frames *frames,
                                                        const struct pk_runtime_frame *frame)
{
    static const struct pk_runtime_frame excess = {"[runtime]", .function = "[too many functions]"};
    assert(frame->object && frame->function && *frame->function);
    uint64_t hash = hash_text(frame->object, hash_source(frame->source) + flags_of(frame));
    hash = hash_text(frame->function, hash);
    struct pk_runtime_frame *copy = pk_map_get_pointer(&frames->by_hash, hash);
    if (copy)
        return copy;
    if (frames->by_hash.count >= MOST_FRAMES ||
        frames->arena.used + frames->texts.arena.used >= MOST_BYTES)
        return &excess;
    copy = pk_arena_alloc(&frames->arena, sizeof *copy);
    *copy = *frame;
    copy->object = copy_text(frames, frame->object);
    copy->function = copy_text(frames, frame->function);
    copy->source = copy_source(frames, frame->source);
    pk_map_put_pointer(&frames->by_hash, hash, copy);
    return copy;
}

/* Frames of one function differ in their offsets, and a merge takes equal rows for one frame. */
static uint64_t offset_of(const struct pk_source_link *source)
{
    if (source && source->caller)
        return hash_source(source) >> 16 | UINT64_C(1) << 47;
    return source ? source->line : 0;
}

uint32_t pk_runtime_frame_write(const struct pk_runtime_frame *frame, struct pk_writer *writer)
{
    struct pk_object object = {.path = pk_writer_string(writer, frame->object),
                               .kind = PK_OBJECT_FILE,
                               .naming = PK_NAMING_VERIFIED};
    struct pk_symbol symbol = {.object = pk_writer_object(writer, &object)};
    symbol.name = pk_writer_string(writer, frame->function);
    struct pk_frame row = {offset_of(frame->source), pk_writer_symbol(writer, &symbol),
                           flags_of(frame)};
    return pk_writer_frame(writer, &row);
}
