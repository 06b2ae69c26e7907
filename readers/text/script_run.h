/* The description of a run of perf script text, which grows as its lines are read. */
#pragma once

#include "format/support/intern.h"
#include "readers/text/script_line.h"

enum {
    PK_SCRIPT_EVENT_LIMIT = 4096
};

/* Zeroed but for `writer`, it is ready for pk_script_run_begin(). */
struct pk_script_run {
    struct pk_writer *writer;
    struct pk_strings event_names; /* an event's index is its id here less 1 */
};

void pk_script_run_begin(struct pk_script_run *run);
void pk_script_run_deinit(struct pk_script_run *run);

/* Takes what a line of `perf script --header` says. */
void pk_script_run_comment(struct pk_script_run *run, struct pk_bytes line);

/* Notes a heading's fields and time, and gives its event. */
struct pk_error *pk_script_run_heading(struct pk_script_run *run,
                                       const struct pk_script_heading *heading, uint32_t *event);

void pk_script_run_has_stacks(struct pk_script_run *run, uint32_t event);
