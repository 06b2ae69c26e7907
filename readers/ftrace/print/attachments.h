/* An index of the attachments of a segment, which grows as they arrive. */
#pragma once

#include "format/support/map.h"
#include "readers/ftrace/print/event_format.h"

/* Zeroed, it is empty. It must not move once it has been updated. */
struct pk_attachments {
    const struct pk_dictionary *dictionary;
    struct pk_trace_abi abi;
    struct pk_kernel_view kernel;

    uint32_t indexed; /* rows */
    struct pk_map format_rows, formats, string_rows;
    PK_VEC(struct pk_attachment) symbols; /* by address */
    struct pk_map symbol_of_address;      /* how many symbols lie at or below it, plus one */
};

void pk_attachments_deinit(struct pk_attachments *attachments);
void pk_attachments_update(struct pk_attachments *attachments,
                           const struct pk_dictionary *dictionary);

/* NULL when the segment has none. */
const struct pk_event_format *pk_attachments_format_of_id(struct pk_attachments *attachments,
                                                          uint64_t id);

/* The format of a raw event, or NULL. */
static inline const struct pk_event_format *
pk_attachments_format(struct pk_attachments *attachments, struct pk_bytes payload)
{
    return pk_attachments_format_of_id(attachments, pk_event_header(payload, attachments->abi).id);
}
