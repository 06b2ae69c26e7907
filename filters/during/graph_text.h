/*
 * function_graph's text has times in microseconds, in which several calls come and go. So whether
 * one of its lines is inside a traced call is decided by depth and not by time.
 */
#pragma once

#include "filters/during/windows.h"
#include "filters/spans/traced_calls.h"

/* For one run. Zeroed, it is ready. */
struct pk_graph_text {
    struct pk_trace_decoder *decoder;
    struct pk_traced_tasks tasks;
    pk_u32_vec depths[PK_SPAN_USES]; /* by task: that of the span that it is in, plus 1; or 0 */
};

void pk_graph_text_deinit(struct pk_graph_text *graph);

/* Takes each such line in turn, once the windows have reached it. `spans` has the spans' names. */
bool pk_graph_text_selects(struct pk_graph_text *graph, const struct pk_windows *windows,
                           const struct pk_spans *spans, const struct pk_item *item,
                           const struct pk_trace *trace);
