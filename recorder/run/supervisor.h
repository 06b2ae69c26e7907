/* What the main thread does during a run: it keeps the schedule and waits for a reason to end. */
#pragma once

#include "recorder/run/recording.h"

/*
 * Returns when the workload or the target has ended, the duration is over, a signal or `stop` has
 * come, or `failure_fd` is readable. A reader that has closed the pipe is an EPIPE error.
 */
struct pk_error *pk_supervise(struct pk_recording *recording, struct pk_window *window,
                              int failure_fd);

/* Waits until `fd` is readable, taking signals meanwhile. */
void pk_supervise_until_readable(struct pk_recording *recording, int fd);
