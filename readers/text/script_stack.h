/* The frames below a heading of perf script's text, gathered until the sample is whole. */
#pragma once

#include "format/command/output.h"
#include "readers/text/script_line.h"

/* Zeroed but for frames.writer, it is empty. */
struct pk_script_stack {
    struct pk_text_frames frames;
    PK_VEC(char) lines;    /* each with a newline */
    PK_VEC(size_t) starts; /* in `lines`, of each frame with its inlined functions */
    uint64_t last_address;
    bool last_inlined;
    bool goes_deeper; /* a stack has shown that perf's usual limit did not apply */
    PK_VEC(struct pk_location) chain;
};

void pk_script_stack_deinit(struct pk_script_stack *stack);

/* Each adds the line, or returns false when it is not of that kind. */
bool pk_script_stack_add_frame(struct pk_script_stack *stack, struct pk_bytes line);
bool pk_script_stack_add_source_line(struct pk_script_stack *stack, struct pk_bytes line);

/* Gives the sample its stack and flags, and empties the gathered lines. */
struct pk_error *pk_script_stack_finish(struct pk_script_stack *stack, struct pk_sample *sample);
