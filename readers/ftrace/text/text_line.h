/* One line of ftrace text, from tracefs, trace-cmd report, perf ftrace or systrace. */
#pragma once

#include "format/support/scanner.h"
#include "readers/ftrace/raw/function_event.h"

#define PK_COMM_COLUMNS 16U

enum pk_line_kind {
    PK_LINE_OTHER,
    PK_LINE_BLANK,
    PK_LINE_COMMENT,
    PK_LINE_RECORD,
    PK_LINE_LOSS,   /* `lost` events on `cpu`; 0 when it does not say */
    PK_LINE_LEAD,   /* function_graph's ornament before a record */
    PK_LINE_SWITCH, /* the ornament that says `cpu` went from `previous_tid` to `tid` and `comm` */
};

/* What the line leaves out is PK_NO_TIME, PK_NO_CPU, PK_NO_PID or empty. */
struct pk_text_line {
    enum pk_line_kind kind;
    uint64_t time_ns;
    uint32_t cpu;
    int32_t pid, tid, previous_tid;
    struct pk_bytes comm;
    struct pk_bytes message; /* what follows the columns */
    bool has_pid_column;     /* though it may say that the pid is unknown */
    bool in_graph;           /* it has the columns of function_graph */
    bool has_ticks;          /* its time is the bare count of a counter clock */
    uint64_t lost;
};

/* `text` may have its line ending. */
void pk_text_line_parse(struct pk_bytes text, struct pk_text_line *line);

/* Of a stored record, `kind`, `in_graph` and `message`, which runs to the payload's end. */
void pk_text_record_parse(struct pk_bytes payload, struct pk_text_line *line);

/* The PK_LINE_SWITCH that leads a stored record, if there is one. */
bool pk_text_record_switch(struct pk_bytes payload, struct pk_text_line *line);

/* An event's name is its prefix and then its stem; both are empty when the line names none. */
struct pk_event_name {
    const char *prefix;
    struct pk_bytes stem;
};

struct pk_event_name pk_text_line_event(const struct pk_text_line *line);
struct pk_function_event pk_text_line_function(const struct pk_text_line *line);

/* Passes the mark, if any, that the kernel puts beside a long duration or delay. */
void pk_scanner_delay_mark(struct pk_scanner *scanner);

/* Takes function_graph's duration column and its bar; PK_NO_TIME when the column is blank. */
bool pk_scanner_duration(struct pk_scanner *scanner, uint64_t *duration_ns);
