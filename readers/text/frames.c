#include "readers/text/frames.h"

#include "readers/elf/demangle.h"
#include "readers/symbols/details.h"

enum {
    REMEMBERED_LIMIT = 32 << 20
};

void pk_text_frames_deinit(struct pk_text_frames *frames)
{
    pk_strings_deinit(&frames->texts);
    pk_vec_free(&frames->frames);
}

struct pk_error *pk_text_frames_begin_sample(struct pk_text_frames *frames)
{
    bool due = pk_writer_segment_due(frames->writer);
    if (due || frames->texts.arena.used > REMEMBERED_LIMIT) {
        pk_strings_clear(&frames->texts);
        frames->frames.count = 0;
    }
    return due ? pk_writer_end_segment(frames->writer) : NULL;
}

uint32_t *pk_text_frames_slot(struct pk_text_frames *frames, struct pk_bytes text)
{
    uint32_t id = pk_strings_intern(&frames->texts, text.data, text.size);
    pk_vec_extend(&frames->frames, id + (size_t)1);
    return &frames->frames.items[id];
}

static uint32_t known_string(struct pk_writer *writer, struct pk_bytes text)
{
    return !text.size || pk_text_is(text, "[unknown]")
               ? 0
               : pk_writer_bytes(writer, text.data, text.size);
}

uint32_t pk_text_demangled(struct pk_writer *writer, struct pk_bytes name)
{
    if (!pk_text_starts(name, "_") && !pk_text_starts(name, "caml"))
        return 0;
    PK_AUTO_FREE char *linkage = pk_format("%.*s", (int)name.size, name.data);
    PK_CLEANUP(pk_output_deinit) struct pk_output readable = PK_OUTPUT_IN_MEMORY;
    if (!pk_demangle(linkage, &readable))
        return 0;
    if (pk_text_ends(name, "@plt"))
        pk_output_text(&readable, "@plt");
    return pk_writer_string(writer, pk_output_string(&readable));
}

static enum pk_object_kind kind_of(struct pk_bytes path)
{
    if (!path.size || pk_text_is(path, "[unknown]"))
        return PK_OBJECT_UNKNOWN;
    if (pk_text_starts(path, "[kernel.") || pk_text_ends(path, "/vmlinux"))
        return PK_OBJECT_KERNEL;
    if (pk_text_is(path, "[vdso]"))
        return PK_OBJECT_VDSO;
    if (pk_text_starts(path, "/tmp/perf-") && pk_text_ends(path, ".map"))
        return PK_OBJECT_JIT;
    return memmem(path.data, path.size, "/lib/modules/", strlen("/lib/modules/")) ? PK_OBJECT_MODULE
                                                                                  : PK_OBJECT_FILE;
}

static uint32_t add_frame_in(struct pk_writer *writer, const struct pk_object *object,
                             const struct pk_text_frame *frame)
{
    uint32_t written = known_string(writer, frame->function);
    struct pk_symbol symbol = {
        .object = pk_writer_object(writer, object),
        .name = frame->demangled ?: written,
        .linkage = frame->demangled ? written : 0,
    };
    uint64_t offset = symbol.name ? frame->offset : frame->address;
    symbol.offset = frame->address - offset;
    struct pk_frame row = {offset, pk_writer_symbol(writer, &symbol), 0};
    uint32_t id = pk_writer_frame(writer, &row);
    pk_write_detail(writer, id, &(struct pk_detail){.location = frame->location});
    return id;
}

uint32_t pk_text_frame_add(struct pk_writer *writer, const struct pk_text_frame *frame)
{
    if (pk_text_is(frame->function, PK_MARKER_TRUNCATED))
        return pk_writer_marker(writer, PK_MARKER_TRUNCATED);
    if (pk_text_is(frame->function, PK_MARKER_NO_STACK))
        return pk_writer_marker(writer, PK_MARKER_NO_STACK);
    if (pk_text_is(frame->function, PK_MARKER_UNSAMPLED))
        return pk_writer_marker(writer, PK_MARKER_UNSAMPLED);
    struct pk_object object = {
        .path = known_string(writer, frame->path),
        .kind = kind_of(frame->path),
        .naming = PK_NAMING_VERIFIED, /* by whoever wrote the text; no file here could do better */
    };
    uint32_t id = add_frame_in(writer, &object, frame);
    if (pk_frame_detail(pk_writer_dictionary(writer), id).location == frame->location)
        return id;
    /* A frame has one location, but a text may give an address another: as a return, for one. */
    object.instance = frame->location + (uint64_t)1;
    return add_frame_in(writer, &object, frame);
}

uint32_t pk_text_root_flags(struct pk_bytes root)
{
    return pk_text_is(root, PK_MARKER_TRUNCATED) ? PK_SAMPLE_TRUNCATED : 0;
}
