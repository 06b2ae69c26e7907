/* The lines of perf script's text, with whichever fields -F left in them. */
#pragma once

#include "readers/text/frames.h"

/* "comm pid/tid [cpu] time: period event: ..." */
struct pk_script_heading {
    struct pk_bytes comm, event;  /* empty when absent */
    struct pk_bytes rest;         /* a frame, a tracepoint's fields, or a PERF_RECORD_ message */
    struct pk_bytes comm_and_tid; /* as written; only for pk_script_number_is_name() */
    uint64_t time_ns, period;
    uint32_t cpu;
    int32_t pid, tid;
    uint32_t fields; /* enum pk_field: those present */
    bool has_period;
};

/* False for a line with neither a time nor an event. */
bool pk_script_parse_heading(struct pk_bytes line, struct pk_script_heading *heading);

/* Also a heading with fewer fields, or none, which nothing but its frames confirms. */
bool pk_script_parse_bare_heading(struct pk_bytes line, struct pk_script_heading *heading);

/* Where the first column that is as wide as an address begins; the line's size without one. */
size_t pk_script_address_column(struct pk_bytes line);

/* A bare heading with its frame beside it. */
bool pk_script_parse_flat_sample(struct pk_bytes line, struct pk_script_heading *heading);

/* For a text without tids: gives the number in "worker 2" back to the name. */
void pk_script_number_is_name(struct pk_script_heading *heading);

/* Whether perf prints fields after this event, rather than an address. */
bool pk_script_is_tracepoint(struct pk_bytes event);

/* "address function+offset (path)", where only the address must be there. */
bool pk_script_parse_frame(struct pk_bytes line, struct pk_text_frame *frame);

/* "file:line", as the field srcline puts below a frame. */
bool pk_script_parse_source_line(struct pk_bytes line, struct pk_bytes *file, uint32_t *number);

/* Takes "(inlined)" off the end of a frame or source line. */
bool pk_script_take_inlined(struct pk_bytes *line);

/* Takes branch entries off the end of a line. */
bool pk_script_take_branches(struct pk_bytes *line);

/* Leaves out what follows the frames: registers, instruction, physical address, page sizes, IPC. */
struct pk_bytes pk_script_without_trailer(struct pk_bytes line);

/* The sampled frame in the rest of a heading, after any data address and weight. */
struct pk_bytes pk_script_find_frame(struct pk_bytes rest);
