/* The names of the fields that an input has, for the message about one that it lacks. */
#pragma once

#include "readers/ftrace/events/values.h"

/* Zeroed, it is empty. */
struct pk_field_names {
    struct pk_strings names;
    pk_u8_vec listed; /* records of the segment, by event plus 1; clear it at the segment's end */
};

void pk_field_names_deinit(struct pk_field_names *names);

/* Cheap for all but an event's first few records. */
void pk_field_names_add(struct pk_field_names *names, struct pk_trace_decoder *decoder,
                        const struct pk_trace_event *event);

/* "the fields are a, b", in order. */
void pk_field_names_print(const struct pk_field_names *names, struct pk_output *out);
