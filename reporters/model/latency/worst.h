/* The longest spans so far, copied with their details. */
#pragma once

#include "filters/spans/spans.h"

/* Texts and stacks are ids of the pk_spans that it came from. */
struct pk_kept_span {
    struct pk_span span;   /* without its pointers */
    struct pk_waker waker; /* if it has one */
    bool has_waker;
    uint32_t stack, waker_stack;
    uint64_t run_number;
    uint64_t start_unix_ns; /* or PK_NO_TIME */
    pk_field_entry_vec fields;
    PK_VEC(char) bytes; /* of the fields */
    pk_cpu_share_vec ran_instead;
};

typedef PK_VEC(struct pk_kept_span *) pk_kept_span_vec;

/* Zeroed, it is empty. */
struct pk_worst {
    pk_kept_span_vec heap; /* the shortest first */
};

void pk_worst_deinit(struct pk_worst *worst);

/* Whether a span would be among the `limit` longest. Of equal ones, the first stays. */
static inline bool pk_worst_admits(const struct pk_worst *worst, uint64_t limit,
                                   const struct pk_span *span)
{
    return worst->heap.count < limit ||
           (limit && span->duration_ns > worst->heap.items[0]->span.duration_ns);
}

/* For the handler of a span that it admits. */
void pk_worst_add(struct pk_worst *worst, uint64_t limit, struct pk_spans *spans,
                  const struct pk_span *span, const struct pk_run *run, uint64_t run_number);

/* Longest first, then earliest. */
void pk_kept_spans_sort(pk_kept_span_vec *spans);
