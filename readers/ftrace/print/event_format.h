/* An event's format file: its fields, and how to print them. */
#pragma once

#include "readers/ftrace/print/print_plan.h"

#define PK_MAX_FORMAT_BYTES (256U << 10)

/* The tracers' own events, which the kernel prints by rules that their formats do not give. */
enum pk_format_role {
    PK_TRACED_ORDINARY,
    PK_TRACED_FUNCTION,
    PK_TRACED_GRAPH_ENTRY,
    PK_TRACED_GRAPH_EXIT,
    PK_TRACED_MESSAGE,        /* trace_marker and trace_puts() */
    PK_TRACED_PACKED_MESSAGE, /* trace_printk() */
    PK_TRACED_KERNEL_STACK,
    PK_TRACED_USER_STACK,
};

struct pk_event_format {
    const char *name; /* letters, digits and underscores */
    enum pk_format_role role;
    pk_event_field_vec fields;
    struct pk_print_plan plan;
    bool has_plan; /* else the fields are printed one by one */

    /* The fields that the role needs; the others are NULL. */
    const struct pk_event_field *function, *parent, *depth, *call_time, *return_time;
    const struct pk_event_field *message_format, *items;

    struct pk_arena arena;
};

/* Reads no more than the name and id at the top of a format. False when it lacks either. */
bool pk_event_format_identify(struct pk_bytes text, struct pk_bytes *name, uint64_t *id);

/* Makes what it can of any text. */
struct pk_event_format *pk_event_format_create(const char *system, struct pk_bytes text,
                                               struct pk_trace_abi abi);
void pk_event_format_destroy(struct pk_event_format *format);
PK_DEFINE_CLEANUP(struct pk_event_format, pk_event_format_destroy)

/* What follows "NAME: " in a trace; for an event with a role, all that follows the time. */
void pk_event_format_print(const struct pk_event_format *format, const struct pk_raw_event *event,
                           struct pk_output *out);

/* Asks the event's kernel view for all that printing would. `waste` is an in-memory output. */
void pk_event_format_consult(const struct pk_event_format *format, const struct pk_raw_event *event,
                             struct pk_output *waste);

/* A symbol's bare name, or else the address. */
void pk_print_function(struct pk_output *out, const struct pk_kernel_view *kernel,
                       uint64_t address);
