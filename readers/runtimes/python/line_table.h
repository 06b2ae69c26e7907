/* The line tables of CPython's code objects, which have had three forms. */
#pragma once

#include "format/pkd.h"

struct pk_python_lines {
    uint32_t minor, first_line;
    struct pk_bytes table;
};

/* The line of the instruction at a byte offset; 0 if it has none, or the table ends before it. */
uint32_t pk_python_line_at(const struct pk_python_lines *lines, int64_t offset);
