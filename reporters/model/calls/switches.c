#include "reporters/model/calls/switches.h"

#include "format/support/scanner.h"

enum {
    /* Higher bits of prev_state say that the thread was preempted, in every kernel's numbering. */
    SLEEPING_STATES = 0xff
};

struct pk_switch_fields pk_switch_fields_of(struct pk_trace_decoder *decoder)
{
    return (struct pk_switch_fields){
        .previous_tid = pk_trace_field(decoder, "prev_pid"),
        .next_tid = pk_trace_field(decoder, "next_pid"),
        .previous_comm = pk_trace_field(decoder, "prev_comm"),
        .next_comm = pk_trace_field(decoder, "next_comm"),
        .previous_state = pk_trace_field(decoder, "prev_state"),
    };
}

static bool is_runnable(struct pk_field_value state)
{
    return state.kind == PK_VALUE_NUMBER ? !(state.number & SLEEPING_STATES)
                                         : pk_text_starts(state.bytes, "R");
}

bool pk_trace_switch(struct pk_trace_decoder *decoder, const struct pk_switch_fields *fields,
                     const struct pk_trace_event *event, struct pk_switch *change)
{
    struct pk_field_value previous = pk_trace_value(decoder, event, fields->previous_tid);
    if (previous.kind != PK_VALUE_NUMBER)
        return false;
    struct pk_field_value next = pk_trace_value(decoder, event, fields->next_tid);
    struct pk_field_value previous_comm = pk_trace_value(decoder, event, fields->previous_comm);
    struct pk_field_value next_comm = pk_trace_value(decoder, event, fields->next_comm);
    *change = (struct pk_switch){
        .previous_tid = (int32_t)previous.number,
        .next_tid = (int32_t)next.number,
        .previous_comm = previous_comm.bytes,
        .next_comm = next_comm.bytes,
        .still_runnable = is_runnable(pk_trace_value(decoder, event, fields->previous_state)),
    };
    return next.kind == PK_VALUE_NUMBER && previous_comm.kind == PK_VALUE_TEXT &&
           next_comm.kind == PK_VALUE_TEXT;
}
