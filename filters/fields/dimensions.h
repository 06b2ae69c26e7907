/*
 * All that a record can be selected, grouped or weighted by. --where, --sort, --weight
 * and the columns of tables read this one table, so a new dimension is one entry in dimensions.c.
 */
#pragma once

#include <limits.h>

#include "format/command/output.h"
#include "readers/ftrace/raw/field_value.h"

enum pk_wait_state {
    PK_NOT_A_WAIT,
    PK_WAIT_SLEEPING,
    PK_WAIT_RUNNABLE,
    PK_WAIT_EITHER, /* its recording does not say */
};

/* A record, as dimensions read it. Only the members in a dimension's `parts` need to be set. */
struct pk_record {
    const struct pk_run *run;
    uint64_t run_number; /* in the input, from 1 */
    const struct pk_dictionary *dictionary;

    uint32_t event; /* of the run, or PK_NO_EVENT */
    uint32_t thread, cpu;
    uint32_t stack; /* 0 for a trace record */
    uint64_t period;
    enum pk_wait_state wait_state;
    const char *blocking_call; /* of a wait; else NULL */
    const char *waker;         /* likewise */

    char text[NAME_MAX + sizeof ":4294967295"]; /* holds a value that had to be put together */
};

/* What a value depends on, besides the run. Records that agree in that have the same value. */
enum pk_record_part {
    PK_PART_EVENT = 1U << 0,
    PK_PART_THREAD = 1U << 1,
    PK_PART_CPU = 1U << 2,
    PK_PART_PERIOD = 1U << 3,
    PK_PART_WAIT_STATE = 1U << 4,
    PK_PART_BLOCKING_CALL = 1U << 5,
    PK_PART_PAYLOAD = 1U << 6,
    PK_PART_WAKER = 1U << 11,

    /* Of the innermost frame of `stack`. A table with callers applies them to every frame. */
    PK_PART_OBJECT = 1U << 7,
    PK_PART_FUNCTION = 1U << 8,
    PK_PART_LINE = 1U << 9,
    PK_PART_OFFSET = 1U << 10,
    PK_PARTS_OF_FRAME = PK_PART_OBJECT | PK_PART_FUNCTION | PK_PART_LINE | PK_PART_OFFSET,
};

enum pk_dimension_use {
    PK_USE_SELECT = 1U << 0,
    PK_USE_GROUP = 1U << 1,
    PK_USE_COMPARE = 1U << 2, /* group the rows of a diff */
    PK_USE_WEIGH = 1U << 3,
    PK_USE_SELECT_SPANS = 1U << 4,
    PK_USE_GROUP_SPANS = 1U << 5,
};

/* What a dimension is of a span. filters/where/span_reader.c reads these. */
enum pk_span_dimension {
    PK_OF_NO_SPAN,
    PK_OF_SPAN_RUN, /* `read` gets it from the run */
    PK_OF_SPAN_KIND,
    PK_OF_SPAN_NAME,
    PK_OF_SPAN_COMM,
    PK_OF_SPAN_PID,
    PK_OF_SPAN_TID,
    PK_OF_SPAN_CPU,
    PK_OF_SPAN_STATE,
    PK_OF_SPAN_WAKER,
    PK_OF_SPAN_ERROR,
    PK_OF_SPAN_START,
    PK_OF_SPAN_DURATION,
    PK_OF_SPAN_OBJECT, /* these three are of the program's own innermost function */
    PK_OF_SPAN_FUNCTION,
    PK_OF_SPAN_LINE,
};

/* An event's own field is the dimension "field:NAME". Read it with pk_trace_value(). */
#define PK_FIELD_PREFIX "field:"

struct pk_dimension {
    const char *name;  /* in options, CSV and JSON */
    const char *title; /* of its column */
    uint32_t uses;     /* enum pk_dimension_use */
    uint32_t parts;    /* enum pk_record_part */
    struct pk_field_value (*read)(
        struct pk_record *record); /* NULL for a field, or for spans alone */
    bool is_text;
    enum pk_span_dimension of_span;
    uint32_t needs;    /* enum pk_field: a run that lacks it has no values */
    const char *alias; /* perf's name for it, or NULL */
};

/* It ends with a NULL name. Rows that tie are ordered by the dimensions in this order. */
extern const struct pk_dimension pk_dimensions[];

/* The dimension of this name that has one of `uses`, or NULL. */
const struct pk_dimension *pk_dimension_find(struct pk_bytes name, uint32_t uses);

/* Writes the names of those that have one of `uses`, with ", " between. */
void pk_dimensions_list(uint32_t uses, struct pk_output *out);

/* PK_VALUE_NONE when unknown. Text lasts until `record` is read again or its ids lapse. */
static inline struct pk_field_value pk_dimension_read(const struct pk_dimension *dimension,
                                                      struct pk_record *record)
{
    return record->run->lacks & dimension->needs ? (struct pk_field_value){0}
                                                 : dimension->read(record);
}

/* For a scan, which then finds who woke each thread. */
#define PK_WANT_WAKERS (1U << 24)

/* The enum pk_want bits that reading these enum pk_record_part takes, as soon as a batch comes. */
uint32_t pk_record_parts_want(uint32_t parts);
