/* The spans of a whole recording, laid out for drawing: in lanes, of which each thread has a few.
 */
#pragma once

#include "reporters/model/timeline/timeline_spans.h"

/* In place of a kind: brief spans that follow each other closely, and were joined. */
#define PK_JOINED_SPANS PK_SPAN_KINDS

/* All that is known of a span but its time. Many spans have the same. */
struct pk_span_traits {
    uint32_t kind, state, is_partial, error, cpu;
    uint32_t name, interrupt;    /* texts of the pk_spans */
    uint32_t stack, waker_stack; /* of the pk_spans */
    uint32_t task;               /* of the timeline */
    uint32_t waker, ran_instead; /* tasks likewise, or 0; of those that ran, the longest */
    /* Only the kernel's part of the waker's stack may be shown: the rest is a bystander's. */
    uint32_t hides_waker;
};

struct pk_placed_span {
    int64_t start_ns; /* from the start of its run */
    uint64_t duration_ns;
    uint32_t traits;
    uint32_t lane;
};

struct pk_lane {
    uint32_t depth; /* 0 for the thread's states. A span lies deeper than those around it */
    size_t count;   /* of spans */
};

/* It must not move. */
struct pk_span_lanes {
    struct pk_timeline_spans source;
    struct pk_rows traits;
    PK_VEC(struct pk_placed_span) spans; /* in the end, by lane and then by start */
    PK_VEC(struct pk_lane) lanes;
    uint64_t joined_ns; /* spans that are briefer have been joined, as there were too many */

    /* Until the end, a span's `lane` is its group: the states of one thread, or its other spans. */
    struct pk_rows groups;
    pk_u32_vec group_of_traits;
    pk_u32_vec joined_of_group; /* the index of its latest joined span, plus 1 */
    size_t crowded_count;
    uint64_t run_start_ns;
};

/* Call the deinit after a failure too. */
struct pk_error *pk_span_lanes_init(struct pk_span_lanes *lanes, struct pk_timeline *timeline,
                                    const struct pk_selection *selection);
void pk_span_lanes_deinit(struct pk_span_lanes *lanes);

/* Has the scan give what the lanes need, at next to no cost for an input without spans. */
void pk_span_lanes_ask(const struct pk_span_lanes *lanes, struct pk_scan_options *options);

/* Takes every step of the scan. The last one lays the spans out. */
void pk_span_lanes_step(struct pk_span_lanes *lanes, const struct pk_step *step);

static inline const struct pk_span_traits *pk_span_traits(const struct pk_span_lanes *lanes,
                                                          uint32_t id)
{
    return (const struct pk_span_traits *)lanes->traits.items + id;
}
