/* What a run says of itself and of the machine. */
#pragma once

#include "format/support/error.h"

/* Begins a run that starts now, with a fresh id. `argv` is the command line to name. */
struct pk_error *pk_begin_run(struct pk_writer *writer, char *const *argv);

/* States a step of the wall clock, or a suspend, if the open run has had one since it last did. */
void pk_follow_wall_clock(struct pk_writer *writer);
