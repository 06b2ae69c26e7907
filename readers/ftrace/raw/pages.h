/* The pages of the kernel's trace buffers, one lane a buffer, merged into time order. */
#pragma once

#include "readers/ftrace/raw/fields.h"

struct pk_trace_page {
    struct pk_bytes bytes; /* empty when the lane has no more for now */
    uint64_t offset;       /* in the input, for errors */
};

/* The lane's next page, which must last until the next call for that lane. */
typedef struct pk_error *pk_page_supplier(void *context, size_t lane, struct pk_trace_page *page);

struct pk_page_event {
    size_t lane;
    uint64_t time_ns;
    struct pk_bytes payload; /* empty when there is no event */
    bool follows_loss;
    uint64_t lost;        /* how many, or 0 when the page does not say */
    uint64_t previous_ns; /* of the event before it in its lane, or 0 */
};

struct pk_page_merge;

struct pk_page_merge *pk_page_merge_create(size_t lane_count, struct pk_trace_abi abi,
                                           pk_page_supplier *supplier, void *context);
void pk_page_merge_destroy(struct pk_page_merge *merge);
PK_DEFINE_CLEANUP(struct pk_page_merge, pk_page_merge_destroy)

/* Asks again for the pages of each lane that had none; at first, of all. */
struct pk_error *pk_page_merge_resume(struct pk_page_merge *merge);

/* The earliest event, if it is no later than `until_ns`. It lasts until the next call. */
struct pk_error *pk_page_merge_next(struct pk_page_merge *merge, uint64_t until_ns,
                                    struct pk_page_event *event);

/* NULL, or a PK_DAMAGED error for the first malformed page. The rest of such a page is skipped. */
struct pk_error *pk_page_merge_damage(const struct pk_page_merge *merge);

/* The loss record for an event that follows one. */
struct pk_loss pk_page_loss(const struct pk_page_event *event, uint32_t cpu);
