/* A raw event, with all that printing it may consult. */
#pragma once

#include "format/command/output.h"
#include "readers/ftrace/raw/fields.h"

struct pk_traced_symbol {
    const char *name;
    const char *module; /* "" in the kernel itself */
    uint64_t start;
    uint64_t size; /* 0 when unknown */
};

/* What the addresses in events point at. */
struct pk_kernel_view {
    bool (*symbol)(void *context, uint64_t address, struct pk_traced_symbol *symbol);
    const char *(*string)(void *context, uint64_t address); /* NULL when unknown */
    void *context;
};

struct pk_raw_event {
    struct pk_bytes bytes;
    struct pk_trace_abi abi;
    const struct pk_kernel_view *kernel;
    struct pk_output *scratch; /* in memory; holds the text of one argument at a time */
};

static inline uint64_t pk_raw_number(const struct pk_raw_event *event,
                                     const struct pk_event_field *field)
{
    return pk_field_number(field, event->bytes, event->abi);
}

static inline struct pk_bytes pk_raw_bytes(const struct pk_raw_event *event,
                                           const struct pk_event_field *field)
{
    return pk_field_bytes(field, event->bytes, event->abi);
}

/* The scratch output, emptied. */
static inline struct pk_output *pk_raw_scratch(const struct pk_raw_event *event)
{
    event->scratch->text.count = 0;
    return event->scratch;
}

static inline struct pk_bytes pk_raw_scratch_text(const struct pk_raw_event *event)
{
    return (struct pk_bytes){pk_output_string(event->scratch), event->scratch->text.count};
}
