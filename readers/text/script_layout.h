/* How a text of perf script is laid out, which -F and -g decide and its first lines show. */
#pragma once

#include "readers/text/script_line.h"

enum pk_script_form {
    PK_SCRIPT_FULL,        /* headings have a time, or an event after a number */
    PK_SCRIPT_BARE,        /* they have less, and stacks below them */
    PK_SCRIPT_FLAT,        /* they have less, or nothing, and a frame beside them */
    PK_SCRIPT_NO_HEADINGS, /* only blank lines part the stacks */
};

struct pk_script_layout {
    size_t title_size; /* the bytes before the data; all of them when there is none */
    enum pk_script_form form;
    bool numbered, has_events; /* what the first bare heading shows, and so all must */
    bool unindented;           /* frames have lost their indentation */
    bool lacks_tids;           /* from pk_script_lacks_tids() */
};

/* `whole` is as for a format's matches(). */
struct pk_script_layout pk_script_layout_of(struct pk_bytes head, bool whole);

/* Whether some heading has a name and no number after it. */
bool pk_script_lacks_tids(struct pk_bytes head, const struct pk_script_layout *layout);

bool pk_script_heading_in(const struct pk_script_layout *layout, struct pk_bytes line,
                          struct pk_script_heading *heading);

/* Whether the heading is that of a PERF_RECORD_ line. */
bool pk_script_is_message(const struct pk_script_heading *heading);

/* An indented frame; one whose address ends where perf's column does; one at the line's start. */
bool pk_script_is_frame_line(struct pk_bytes line);
bool pk_script_is_aligned_frame(struct pk_bytes line);
bool pk_script_is_unindented_frame(struct pk_bytes line);

/* A source line that cannot be a heading of padded numbers. */
bool pk_script_is_source_line(struct pk_bytes line);
