/* What the files of this folder share. */
#pragma once

#include "readers/ftrace/print/attachments.h"
#include "readers/ftrace/print/columns.h"
#include "readers/ftrace/text/text_fields.h"

struct pk_wanted_field {
    char *name;
    struct pk_text_field_name bare; /* without the index */
    bool is_element;
    uint64_t index;
};

/* Where the wanted fields lie in the raw events of one format. */
struct pk_field_binding {
    const struct pk_event_format *format;
    PK_VEC(const struct pk_event_field *) fields; /* NULL for one that it lacks */
};

struct pk_trace_decoder {
    struct pk_attachments attachments;
    struct pk_output scratch;
    struct pk_task_labels labels;
    bool nanoseconds;
    struct pk_wall_clock *wall_clock;

    PK_VEC(struct pk_wanted_field) wanted;
    PK_VEC(struct pk_field_binding) bindings;       /* by format id, in the segment */
    PK_VEC(const struct pk_text_syntax *) syntaxes; /* by event, likewise */
    struct pk_text_fields fields;                   /* of the last event */
    struct pk_bytes parsed;                         /* its payload, if that is text */
    struct pk_output printed;                       /* for labels */
};
