/* The columns that the kernel prints before an event. */
#pragma once

#include "format/command/wall_clock.h"
#include "readers/ftrace/raw/fields.h"

/* The text of the task and CPU columns, which few threads and CPUs repeat. Zeroed, it is empty. */
struct pk_task_labels {
    struct pk_task_label {
        uint32_t thread, cpu;
        int32_t tid;
        bool for_graph;
        uint8_t size; /* 0 when unused */
        char text[50];
    } slots[256];
};

struct pk_trace_columns {
    struct pk_task_labels *labels;
    struct pk_output *scratch; /* in memory */
    uint32_t thread;           /* stands for `comm` as long as the labels last */
    struct pk_bytes comm;      /* empty when unknown */
    struct pk_event_header header;
    uint32_t cpu;
    uint64_t time_ns;
    bool nanoseconds;
    struct pk_wall_clock *wall_clock; /* or NULL for the trace's clock */
};

/* "            bash-1203    [001] d..2.    14.413776: " */
void pk_print_flat_columns(struct pk_output *out, const struct pk_trace_columns *columns);

/* The same without flags, and without a task, CPU or time that is unknown. */
void pk_print_known_columns(struct pk_output *out, const struct pk_trace_columns *columns);

/* "   21.818325 |   0)        bash-1203       | " */
void pk_print_graph_columns(struct pk_output *out, const struct pk_trace_columns *columns);

/* "+ 83.607 us   |  ", with a blank for PK_NO_TIME, and then the indentation. */
void pk_print_duration_column(struct pk_output *out, uint64_t duration_ns, uint32_t depth);
