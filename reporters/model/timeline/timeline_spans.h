/* The spans beside a timeline's samples: paired from all the records, and then selected. */
#pragma once

#include "filters/select/span_selector.h"
#include "reporters/model/timeline/timeline.h"

/* `task` is the timeline's. */
typedef void pk_timeline_span_handler(void *context, const struct pk_span *span, uint32_t task);

struct pk_timeline_spans_options {
    struct pk_timeline *timeline;
    const struct pk_selection *selection;
    uint32_t details;    /* enum pk_span_detail, besides wakers and what ran instead */
    bool with_outsiders; /* the states of threads that only ran instead of the target */
    bool with_calls;     /* traced kernel calls, which the timeline has as samples too */
    pk_timeline_span_handler *ended;
    pk_timeline_span_handler *opened; /* after each batch, for the states that go on; or NULL */
    void *context;
};

/* It must not move. */
struct pk_timeline_spans {
    struct pk_timeline_spans_options options;
    struct pk_spans *spans;
    struct pk_span_selector selector;
    uint32_t run;          /* index */
    struct pk_map pids;    /* by tid, for the threads that a scheduler's event names */
    uint32_t threads_read; /* of the segment */
    pk_field_entry_vec notes;
    struct pk_arena arena; /* of the notes */
};

/* Call the deinit after a failure too. */
struct pk_error *pk_timeline_spans_init(struct pk_timeline_spans *spans,
                                        const struct pk_timeline_spans_options *options);
void pk_timeline_spans_deinit(struct pk_timeline_spans *spans);

/* What to ask the scan for, whose option `keeps_whole` must be set. */
uint32_t pk_timeline_spans_wants(const struct pk_timeline_spans *spans);

/* Takes every step of the scan. */
void pk_timeline_spans_step(struct pk_timeline_spans *spans, const struct pk_step *step);

uint32_t pk_timeline_spans_task(struct pk_timeline_spans *spans, struct pk_span_thread thread);

/* These two are for a handler. A state is labelled as such, and any other span by its name. */
const char *pk_timeline_span_label(const struct pk_timeline_spans *spans,
                                   const struct pk_span *span);

/* Its fields, then its blocking call, waker, error and so on. They last until the next call. */
const pk_field_entry_vec *pk_timeline_span_notes(struct pk_timeline_spans *spans,
                                                 const struct pk_span *span);

/* "comm (tid)", or "unknown". */
void pk_timeline_spans_name_thread(const struct pk_timeline_spans *spans,
                                   struct pk_span_thread thread, struct pk_output *out);
