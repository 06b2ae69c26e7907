/*
 * Empties the kernel's trace buffers into queues, on a thread of its own, so that a slow writer
 * loses nothing until the queues are full. The kernel then overwrites events, and counts them.
 */
#pragma once

#include "format/support/vec.h"
#include "recorder/system/tracefs.h"

struct pk_trace_buffers;

/* One lane of pages for each CPU; with no `cpus`, one lane of the kernel's text. Close it even
 * after a failure. */
struct pk_error *pk_trace_buffers_open(struct tracefs_instance *instance, const pk_u32_vec *cpus,
                                       struct pk_trace_buffers **buffers);
void pk_trace_buffers_close(struct pk_trace_buffers *buffers);

/*
 * The lane's next piece, which lasts until the next call for that lane. It is empty only when the
 * kernel has no more either. For one thread.
 */
struct pk_error *pk_trace_buffers_next(struct pk_trace_buffers *buffers, size_t lane,
                                       struct pk_bytes *bytes);
