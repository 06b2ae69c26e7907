/*
 * For a reader that makes many small reads, and much the same ones each time: fetches all that it
 * used last time in one system call. Nothing that was read earlier is ever handed out.
 */
#pragma once

#include "readers/process/memory.h"

struct pk_prefetched_memory;

struct pk_prefetched_memory *pk_prefetched_memory_create(void);
void pk_prefetched_memory_destroy(struct pk_prefetched_memory *prefetched);

/* As pk_memory_of_process(), of the process as it is now. It lasts until the next call. */
struct pk_memory pk_prefetched_memory_begin(struct pk_prefetched_memory *prefetched, int32_t pid,
                                            int32_t tid, size_t budget);
