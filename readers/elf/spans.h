/* Address ranges in a sorted array: the index behind symbols, units and unwind entries. */
#pragma once

#include "format/support/vec.h"

struct pk_span {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};
typedef PK_VEC(struct pk_span) pk_span_vec;

/* Leaves out an empty range, and shortens one of over 4 GiB. */
void pk_spans_add(pk_span_vec *spans, uint64_t start, uint64_t end, uint32_t value);

/* By start. Spans that start together keep their order. */
void pk_spans_sort(pk_span_vec *spans);

/* How many spans start at or before `address`. */
size_t pk_spans_rank(const pk_span_vec *spans, uint64_t address);

/* The innermost span that holds `address`, or NULL. */
const struct pk_span *pk_spans_find(const pk_span_vec *spans, uint64_t address);

static inline bool pk_span_holds(const struct pk_span *span, uint64_t address)
{
    return address - span->start < span->size;
}

/* How many spans may lie inside another before the outer one goes unnoticed. */
enum {
    PK_SPANS_NESTING = 64
};
