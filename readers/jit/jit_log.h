/* The files in which a JIT compiler lists its functions: perf maps and jitdumps. They may grow. */
#pragma once

#include "readers/jit/code_history.h"

struct pk_jit_log {
    int fd;          /* -1 when there is no such file */
    uint64_t offset; /* of what is unread */
    bool swap, has_times;

    /* A jitdump gives a function's lines before the function. They are in the history's arena. */
    uint64_t lines_start;
    const struct pk_code_line *lines;
    uint32_t line_count;
    struct pk_code_table table; /* likewise */
};

/* Adds the whole lines that are new, which carry no time, as having appeared at `time_ns`. */
void pk_perf_map_read(struct pk_jit_log *log, bool is_final, uint64_t time_ns,
                      struct pk_code_history *history);

/* Adds the records that are new. */
void pk_jitdump_read(struct pk_jit_log *log, struct pk_code_history *history);
