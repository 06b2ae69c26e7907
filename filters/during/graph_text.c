#include "filters/during/graph_text.h"

#include "filters/spans/window_marks.h"
#include "format/support/scanner.h"

void pk_graph_text_deinit(struct pk_graph_text *graph)
{
    pk_trace_decoder_destroy(graph->decoder);
    pk_traced_tasks_deinit(&graph->tasks);
    for (size_t use = 0; use < PK_SPAN_USES; use++)
        pk_vec_free(&graph->depths[use]);
    *graph = (struct pk_graph_text){0};
}

static bool begins_span(const pk_traced_start_vec *starts, const struct pk_spans *spans,
                        const struct pk_trace *trace, struct pk_bytes name)
{
    pk_vec_each(start, starts)
        if (start->time_ns == trace->time_ns && start->cpu == trace->cpu &&
            pk_text_is(name, pk_spans_text(spans, start->name)))
            return true;
    return false;
}

/* Returns whether the line is in a span. `open` is the task's entry of `depths`. */
static bool follow(uint32_t *open, const struct pk_function_event *call, bool begins)
{
    if (*open && call->depth >= *open)
        return true;
    bool ends = call->kind == PK_FUNCTION_EXIT && call->depth + 1 == *open;
    *open = begins && call->kind == PK_FUNCTION_ENTRY ? call->depth + 1 : 0;
    return begins || ends;
}

bool pk_graph_text_selects(struct pk_graph_text *graph, const struct pk_windows *windows,
                           const struct pk_spans *spans, const struct pk_item *item,
                           const struct pk_trace *trace)
{
    if (!graph->decoder)
        graph->decoder = pk_trace_decoder_create();
    struct pk_trace_event event = pk_event_of_trace(item->run, trace);
    struct pk_function_event call = pk_trace_function(graph->decoder, &event);
    uint64_t key = pk_window_key(item->dictionary->threads[trace->thread].tid, trace->cpu);
    if (call.kind == PK_FUNCTION_NONE)
        return pk_windows_select(windows, key, trace->time_ns);
    struct pk_bytes comm = {0};
    size_t task = pk_traced_task_of(&graph->tasks, item->dictionary, trace, &comm);
    bool is_in[PK_SPAN_USES];
    for (enum pk_span_use use = 0; use < PK_SPAN_USES; use++) {
        pk_vec_extend(&graph->depths[use], task + 1);
        bool begins = call.kind != PK_FUNCTION_EXIT &&
                      begins_span(pk_windows_traced_starts(windows, use), spans, trace, call.name);
        is_in[use] = follow(&graph->depths[use].items[task], &call, begins) ||
                     pk_windows_hold_untraced(windows, use, key, trace->time_ns);
    }
    return (is_in[PK_DURING] || !pk_windows_have_during(windows)) && !is_in[PK_OUTSIDE];
}
