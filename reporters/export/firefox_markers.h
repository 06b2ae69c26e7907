/* The markers of a Firefox profile: one for each span, with what is known of it as its data. */
#pragma once

#include "reporters/model/timeline/timeline_spans.h"

struct pk_firefox_marker {
    uint64_t start_ns, end_ns;
    size_t data_end; /* in its thread's `data` */
    uint32_t name;   /* text of the timeline */
};

/* One thread's. Zeroed, there are none. */
struct pk_firefox_markers {
    PK_VEC(struct pk_firefox_marker) rows;
    pk_u8_vec data; /* as JSON */
};

/* The keys that the data has had. Zeroed, there are none. */
struct pk_firefox_schema {
    struct pk_strings keys;
};

void pk_firefox_markers_deinit(struct pk_firefox_markers *markers);

/* For a span's handler. Times count from `origin_ns`. */
void pk_firefox_add_marker(struct pk_firefox_markers *markers, struct pk_firefox_schema *schema,
                           struct pk_timeline_spans *spans, const struct pk_span *span,
                           uint64_t origin_ns);

/* The members `markers` and `markerSchema`, each after a comma. */
void pk_firefox_write_markers(struct pk_output *out, const struct pk_firefox_markers *markers);
void pk_firefox_write_schema(struct pk_output *out, const struct pk_firefox_schema *schema);
