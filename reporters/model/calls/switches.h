/* sched_switch events, in each form that a recording may hold them. */
#pragma once

#include "readers/ftrace/events/decoder.h"

/* Names point into the record's payload, and have no NUL after them. */
struct pk_switch {
    int32_t previous_tid, next_tid;
    struct pk_bytes previous_comm, next_comm;
    bool still_runnable; /* the previous thread was preempted */
};

/* False unless the record is a sched_switch: raw, or text from the kernel or trace-cmd. */
bool pk_trace_switch(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                     struct pk_switch *change);
