/* Unwinds a thread with the help of the language runtimes that its process holds. */
#pragma once

#include "readers/process/processes.h"
#include "readers/runtimes/runtime.h"

struct pk_runtimes;

/* `live` says that the processes run here and now. */
struct pk_runtimes *pk_runtimes_create(struct pk_writer *writer, struct pk_namer *namer,
                                       struct pk_runtime_options options, bool live);

/* The processes that it has served must go first. */
void pk_runtimes_destroy(struct pk_runtimes *runtimes);

/* The time of the last sample that was best decoded at once, or 0. */
uint64_t pk_runtimes_urgent_ns(const struct pk_runtimes *runtimes);

/* As pk_unwind(), of the task as it was at `time_ns`. Returns a pk_callchain's `truncated`. */
uint32_t pk_runtimes_unwind(struct pk_runtimes *runtimes, struct pk_process_task *task,
                            uint64_t time_ns, struct pk_user_state state, pk_unwound_vec *frames);

/* For a stack that came without a copy: warns if that leaves out the frames of a runtime. */
void pk_runtimes_pass_over(struct pk_runtimes *runtimes, struct pk_process_task *task);
