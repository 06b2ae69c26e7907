/* Closing descriptors whose release keeps the kernel waiting. */
#pragma once

#include "format/support/vec.h"

/*
 * Closes them all. Where it can, it leaves the release itself to a kernel thread: that of a
 * tracepoint's last event waits some 75 ms for every CPU to have left the tracepoint.
 */
void pk_close_in_background(const int *fds, size_t count);
