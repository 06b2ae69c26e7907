/* Frames that are a language runtime's own functions, known by name and not by address. */
#pragma once

#include "format/pkd.h"
#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/dwarf/lines.h"

struct pk_runtime_frame {
    const char *object;   /* what reports show as its object: a source file, or such as "[java]" */
    const char *function; /* qualified; not empty */
    const struct pk_source_link *source; /* innermost first, with what was inlined; or NULL */
    enum pk_language language;
    bool approximate; /* its line and inlined functions are those of a nearby instruction */
};

/* Zeroed, it is empty. */
struct pk_runtime_frames {
    struct pk_strings texts;
    struct pk_map by_hash;
    struct pk_arena arena;
};

void pk_runtime_frames_deinit(struct pk_runtime_frames *frames);

/*
 * A deep copy that lasts as long as `frames`; equal frames give the same one. An inline chain is
 * cut at the format's limit. Past a million frames, new ones become one that says so.
 */
const struct pk_runtime_frame *pk_runtime_frames_intern(struct pk_runtime_frames *frames,
                                                        const struct pk_runtime_frame *frame);

/* The frame's row in the writer's open segment, without its detail. */
uint32_t pk_runtime_frame_write(const struct pk_runtime_frame *frame, struct pk_writer *writer);
