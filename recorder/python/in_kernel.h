/* Captures Python frames with a BPF program, as each sample is taken. */
#pragma once

#include "readers/runtimes/python/captures.h"
#include "recorder/target/counters.h"

struct pk_python_program;

/* Joins the counters' events that copy stacks. The plan must have a hook. NULL if it is refused. */
struct pk_python_program *pk_python_program_load(struct pk_counters *counters,
                                                 struct pk_python_captures *captures);
void pk_python_program_destroy(struct pk_python_program *program);

/* False when it has too many processes. */
bool pk_python_program_add(struct pk_python_program *program, int32_t pid,
                           const struct pk_python_process *process);
void pk_python_program_remove(struct pk_python_program *program, int32_t pid);

/* Hands over the captures of all samples that have been written so far. */
void pk_python_program_collect(struct pk_python_program *program);
