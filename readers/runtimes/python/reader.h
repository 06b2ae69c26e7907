/* Captures the frames of a Python thread that is stopped or blocked. It serves one thread. */
#pragma once

#include "readers/process/memory.h"
#include "readers/runtimes/python/captures.h"

struct pk_python_reader;

struct pk_python_reader *pk_python_reader_create(struct pk_python_captures *captures);
void pk_python_reader_destroy(struct pk_python_reader *reader);

struct pk_python_thread {
    int32_t tid;
    uint64_t time_ns, sp, pc;
};

enum {
    PK_PYTHON_READ_BUDGET = 8 << 20 /* enough for the most threads and the deepest stack */
};

/* Adds its code to the captures. What it returns lasts until the next call. */
const struct pk_python_stack *pk_python_reader_capture(struct pk_python_reader *reader,
                                                       const struct pk_python_process *process,
                                                       struct pk_memory *memory,
                                                       struct pk_python_thread thread);

/* Adds the stack too, once it is known that the thread held still. */
void pk_python_reader_keep(struct pk_python_reader *reader);
