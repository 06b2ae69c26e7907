/*
 * What the code below a command has to tell the user, short of an error. It prints nothing: a note
 * goes to the listener at once, since many are about work that is still going on. Without a
 * listener it is dropped. Safe on any thread.
 */
#pragma once

#include "format/support/error.h"

struct pk_listener {
    void (*note)(const char *text);
    void (*progress)(uint64_t done, uint64_t total);
};

/* For a command's start, before any thread. */
void pk_notes_listen(struct pk_listener listener);

/* One line, without its ending. */
PK_PRINTF(1, 2) void pk_note(const char *format, ...);

/* For a stage that rewrites a recording, and so could not pass on a newer version's parts. */
void pk_note_dropped_unknown(void);

/* How much of an input has been read. */
void pk_note_progress(uint64_t done, uint64_t total);
