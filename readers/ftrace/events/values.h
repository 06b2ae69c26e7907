/*
 * The fields of events. A value's bytes last until its batch ends or another event is read,
 * whichever is first; those of a PK_VALUE_TEXT lie in the payload, and last as long as that.
 */
#pragma once

#include "format/support/intern.h"
#include "readers/ftrace/events/decoder.h"
#include "readers/ftrace/events/event.h"
#include "readers/ftrace/raw/field_value.h"

/*
 * The number by which to ask this decoder for a field, or for an element, as "args[0]". It is good
 * for every event and segment. The name is copied, and looked up once for each format.
 */
uint32_t pk_trace_field(struct pk_trace_decoder *decoder, const char *name);

/* PK_VALUE_NONE when the event lacks the field. */
struct pk_field_value pk_trace_value(struct pk_trace_decoder *decoder,
                                     const struct pk_trace_event *event, uint32_t field);

/* The same among the values of pk_trace_values(), or a copy of them. */
struct pk_field_value pk_trace_value_among(const struct pk_trace_decoder *decoder,
                                           const pk_field_entry_vec *values, uint32_t field);

/* Where a field lies in all the raw events of a format, for a loop that reads it itself. */
struct pk_field_location {
    bool is_known;             /* false only in a zeroed one */
    bool is_absent, is_scalar; /* if neither, only pk_trace_value() can read it */
    bool big_endian;
    struct pk_integer_type type;
    uint32_t offset;
    uint32_t text_size; /* of an array of characters that lies at `offset`; else 0 */
};

struct pk_field_location pk_trace_locate(struct pk_trace_decoder *decoder,
                                         const struct pk_trace_event *event, uint32_t field);

/* All of the event's own fields, in order: not the common_ ones. */
const pk_field_entry_vec *pk_trace_values(struct pk_trace_decoder *decoder,
                                          const struct pk_trace_event *event);

/*
 * The word that stands for a number: "S" for a prev_state of 1, or the function or string at a
 * kernel address. Empty when there is none. Slow, as it prints the event; lasts until the next
 * call.
 */
struct pk_bytes pk_trace_label(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                               uint32_t field);

/* Adds the names of the event's own fields, or of those of every format in the segment. */
void pk_trace_list_fields(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                          struct pk_strings *names);
void pk_trace_list_declared_fields(struct pk_trace_decoder *decoder, struct pk_strings *names);
