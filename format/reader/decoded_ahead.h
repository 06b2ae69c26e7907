/*
 * How a command lets other threads decode chunks before the reader comes to them. The reader still
 * follows every header. It takes a result only if that is what it would have made, and otherwise
 * decodes the chunk itself, so damage is found and told in one place.
 */
#pragma once

#include "format/codec/chunk.h"

struct pk_decoded_ahead {
    /*
     * Puts the current RECORDS chunk in the reader's store, and returns the limits that its ids
     * were checked against; or NULL. It may also replace the tables of a segment that has no rows.
     */
    const uint32_t *(*take_records)(struct pk_decoded_ahead *ahead, uint32_t want);

    /* Whether the segment's tables hold the chunk's rows, as their next. If not, they are free. */
    bool (*has_definitions)(struct pk_decoded_ahead *ahead, const struct pk_chunk *chunk);

    /* Nothing may write to the segment's tables after this. */
    void (*end_segment)(struct pk_decoded_ahead *ahead);
};
