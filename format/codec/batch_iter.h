/* Walking the records of a batch in their order. */
#pragma once

#include "format/support/vec.h"

/* An iterator over a batch. Zeroed, it is the first record. */
struct pk_batch_iter {
    size_t order;                 /* index in batch->order */
    size_t rows[PK_RECORD_TYPES]; /* the next row of each type */
    size_t branch;                /* the next sample's first branch */
};

/* Needs PK_WANT_ORDER. */
static inline enum pk_record_type pk_batch_iter_type(const struct pk_batch_iter *at,
                                                     const struct pk_batch *batch)
{
    return (enum pk_record_type)batch->order[at->order];
}

/* Needs PK_WANT_ORDER and PK_WANT_TIME. */
uint64_t pk_batch_iter_time(const struct pk_batch_iter *at, const struct pk_batch *batch);

static inline void pk_batch_iter_advance(struct pk_batch_iter *at, const struct pk_batch *batch)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    if (type == PK_RECORD_SAMPLE && batch->samples.branch_count)
        at->branch += batch->samples.branch_count[at->rows[type]];
    at->rows[type]++;
    at->order++;
}

/* The records from `from` up to `to`, in the batch's own memory. Needs PK_WANT_ORDER. */
struct pk_batch pk_batch_between(const struct pk_batch *batch, const struct pk_batch_iter *from,
                                 const struct pk_batch_iter *to);
