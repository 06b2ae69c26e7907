/* What one record of the function tracers says, whether it is raw or text. */
#pragma once

#include "format/pkd.h"

#define PK_MAX_CALL_DEPTH 1024U

enum pk_function_kind {
    PK_FUNCTION_NONE,
    PK_FUNCTION_HIT, /* of the function tracer */
    PK_FUNCTION_ENTRY,
    PK_FUNCTION_EXIT,
    PK_FUNCTION_LEAF, /* an entry and its exit on one line */
};

struct pk_function_event {
    enum pk_function_kind kind;
    uint32_t depth;       /* at most PK_MAX_CALL_DEPTH; only differences have a meaning */
    uint64_t address;     /* of a raw record; 0 for a brace that is to be printed bare */
    struct pk_bytes name; /* of a text record; empty for a bare brace */
    uint64_t duration_ns; /* of an exit or a leaf; PK_NO_TIME when the trace leaves it out */
};
