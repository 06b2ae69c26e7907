/* Frames that a text has named already. */
#pragma once

#include "format/support/intern.h"
#include "format/support/scanner.h"

/* Remembers the frame that each piece of text stands for. Zeroed but for `writer`, it is empty. */
struct pk_text_frames {
    struct pk_writer *writer;
    struct pk_strings texts;
    pk_u32_vec frames;
};

void pk_text_frames_deinit(struct pk_text_frames *frames);

/* Ends the segment if it is due. Call it before making the ids of a sample. */
struct pk_error *pk_text_frames_begin_sample(struct pk_text_frames *frames);

/* Where the frame of `text` is kept until the next call; 0 when it is new. */
uint32_t *pk_text_frames_slot(struct pk_text_frames *frames, struct pk_bytes text);

struct pk_text_frame {
    struct pk_bytes function, path; /* empty or "[unknown]" when unknown */
    uint64_t address, offset;       /* the offset is from the function's start */
    uint32_t location;
    uint32_t demangled; /* a string to show in place of `function`, or 0 */
};

/* The string of a name's readable form; 0 when it is not mangled. */
uint32_t pk_text_demangled(struct pk_writer *writer, struct pk_bytes name);

/* The names of markers such as [truncated] give those markers. */
uint32_t pk_text_frame_add(struct pk_writer *writer, const struct pk_text_frame *frame);

/* PK_SAMPLE_TRUNCATED if `root` is the frame [truncated], else 0. */
uint32_t pk_text_root_flags(struct pk_bytes root);
