/* sched_switch events. */
#pragma once

#include "readers/ftrace/events/values.h"

/* Names point into the event's payload, and have no NUL after them. */
struct pk_switch {
    int32_t previous_tid, next_tid;
    struct pk_bytes previous_comm, next_comm;
    bool still_runnable; /* the previous thread was preempted */
};

struct pk_switch_fields {
    uint32_t previous_tid, next_tid, previous_comm, next_comm, previous_state;
};

struct pk_switch_fields pk_switch_fields_of(struct pk_trace_decoder *decoder);

/* False unless the event is a sched_switch. */
bool pk_trace_switch(struct pk_trace_decoder *decoder, const struct pk_switch_fields *fields,
                     const struct pk_trace_event *event, struct pk_switch *change);
