/* Reads the fields that an option names, and tells at the end whether any event had them. */
#pragma once

#include "filters/fields/field_names.h"

/* The event in a row of samples, or of trace records that have been put in their columns. */
static inline struct pk_trace_event
pk_event_of_row(const struct pk_run *run, const struct pk_samples *rows, size_t row, bool is_trace)
{
    if (!is_trace)
        return pk_event_of_payload(run, rows, row);
    return pk_event_of_trace(run, &(struct pk_trace){.event = rows->event[row],
                                                     .flags = rows->flags[row],
                                                     .payload = rows->payload[row]});
}

struct pk_read_field {
    char *name;
    uint32_t id;   /* the decoder's */
    bool was_seen; /* in some event */
};

/* Zeroed, it reads no field. */
struct pk_field_reader {
    struct pk_trace_decoder *decoder;
    PK_VEC(struct pk_read_field) fields;

    bool was_missed;             /* some event lacked a field that none had had */
    struct pk_field_names names; /* of those events */
};

void pk_field_reader_deinit(struct pk_field_reader *reader);

/* Fields are numbered from 0, in the order of these calls. */
void pk_field_reader_add(struct pk_field_reader *reader, const char *name);

/* Call the first with each batch, and the second at each segment's end. */
void pk_field_reader_update(struct pk_field_reader *reader, const struct pk_dictionary *dictionary);
void pk_field_reader_forget(struct pk_field_reader *reader);

/* As pk_trace_value(). */
struct pk_field_value pk_field_reader_value(struct pk_field_reader *reader,
                                            const struct pk_trace_event *event, size_t field);

/* Fails if events were read and none had one of the fields. The message lists those they had. */
struct pk_error *pk_field_reader_check(const struct pk_field_reader *reader, const char *input);
