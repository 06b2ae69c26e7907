#include "filters/during/span_cutter.h"

#include <fnmatch.h>

#include "filters/spans/window_marks.h"

void pk_span_cutter_deinit(struct pk_span_cutter *cutter)
{
    pk_graph_text_deinit(&cutter->graph);
    pk_vec_free(&cutter->waits.is_wait);
    pk_vec_free(&cutter->needs);
    pk_map_deinit(&cutter->spaces);
}

/* When a record that is not selected stays, flagged, for the sake of those that are. */
enum need {
    NEVER,
    IN_ANY_WINDOW, /* it may begin, end or explain a span of another thread than its own */
    ALWAYS,        /* a traced call's own time depends on all its callers and callees */
};

static enum need need_of(const char *event)
{
    static const char *const shared[] = {
        "sched_switch",     "sched_wak*",  "sched_migrate_task", "block_rq_complete",
        "block_rq_requeue", "*irq*_entry", "*irq*_exit",         "local_timer_e*"};
    for (size_t i = 0; i < PK_COUNT(shared); i++)
        if (fnmatch(shared[i], pk_event_short_name(event), 0) == 0)
            return IN_ANY_WINDOW;
    return strstr(event, "funcgraph_") ? ALWAYS : NEVER;
}

void pk_span_cutter_describe(struct pk_span_cutter *cutter, const struct pk_run *run)
{
    pk_waits_describe(&cutter->waits, run);
    pk_windows_allow_for(cutter->windows, cutter->waits.longest_ns);
    cutter->needs.count = 0;
    for (size_t i = 0; i < run->event_count; i++)
        pk_vec_push(&cutter->needs, (uint8_t)need_of(run->events[i].name));
}

void pk_span_cutter_begin(struct pk_span_cutter *cutter, const struct pk_dictionary *dictionary)
{
    cutter->last_thread = UINT32_MAX;
    /* A mark may come before its thread's first record. */
    for (uint32_t id = 1; id < dictionary->thread_count; id++) {
        const struct pk_thread *row = &dictionary->threads[id];
        if (!pk_map_get(&cutter->spaces, (uint32_t)row->tid))
            pk_map_put(&cutter->spaces, (uint32_t)row->tid, (uint64_t)row->space + 1);
    }
}

struct pk_error *pk_span_cutter_reach(struct pk_span_cutter *cutter, uint64_t time_ns)
{
    for (struct pk_window_edge edge; pk_windows_next_edge(cutter->windows, time_ns, &edge);) {
        uint64_t space = pk_map_get(&cutter->spaces, (uint32_t)edge.thread.tid);
        struct pk_thread thread = {
            edge.thread.pid, edge.thread.tid,
            pk_writer_string(cutter->writer, pk_spans_text(cutter->spans, edge.thread.comm)),
            (uint32_t)(space ? space - 1 : 0)};
        struct pk_sideband mark = {.time_ns = edge.time_ns,
                                   .length = edge.span_ns,
                                   .type = PK_SIDEBAND_COMM,
                                   .flags = PK_SIDEBAND_WINDOW |
                                            (edge.is_selected ? 0U : PK_SIDEBAND_OUT) |
                                            (edge.is_partial ? PK_SIDEBAND_PARTIAL : 0U),
                                   .cpu = edge.cpu,
                                   .thread = pk_writer_thread(cutter->writer, &thread),
                                   .event = PK_NO_EVENT};
        PK_TRY(pk_writer_sideband(cutter->writer, &mark));
    }
    return NULL;
}

/* A record in hand. */
struct record {
    const struct pk_item *item;
    struct pk_batch *batch;
    const struct pk_batch_iter *at;
};

static struct pk_error *copy(struct pk_span_cutter *cutter, struct record record)
{
    return pk_copier_record(cutter->copier, record.item->dictionary, record.batch, record.at);
}

static uint64_t key_of(struct pk_span_cutter *cutter, struct record record, uint32_t thread,
                       uint32_t cpu)
{
    const struct pk_thread *row = &record.item->dictionary->threads[thread];
    if (thread != cutter->last_thread)
        pk_map_put(&cutter->spaces, (uint32_t)row->tid, (uint64_t)row->space + 1);
    cutter->last_thread = thread;
    return pk_window_key(row->tid, cpu);
}

/* A sample or a trace record that stands for one instant. */
static struct pk_error *take_instant(struct pk_span_cutter *cutter, struct record record,
                                     uint64_t key, uint64_t time_ns, uint32_t event,
                                     uint32_t *flags)
{
    if (pk_windows_select(cutter->windows, key, time_ns))
        return copy(cutter, record);
    enum need need = event == PK_NO_EVENT ? NEVER : cutter->needs.items[event];
    if (need == ALWAYS || (need == IN_ANY_WINDOW && pk_windows_any_open(cutter->windows))) {
        *flags |= PK_RECORD_EXCLUDED;
        return copy(cutter, record);
    }
    cutter->removed++;
    return NULL;
}

static struct pk_error *take_wait(struct pk_span_cutter *cutter, struct record record, uint64_t key)
{
    struct pk_samples *samples = &record.batch->samples;
    size_t row = record.at->rows[PK_RECORD_SAMPLE];
    struct pk_range whole = pk_wait_stretch(samples, row);
    const pk_range_vec *parts = pk_windows_cut(cutter->windows, key, whole);
    cutter->removed += !parts->count;
    uint32_t flags = samples->flags[row];
    pk_vec_each(part, parts) {
        /* A wait whose earlier time is left out begins anew. */
        bool continues = part->first == whole.first && whole.first &&
                         pk_windows_select(cutter->windows, key, whole.first - 1);
        samples->time_ns[row] = part->last;
        samples->period[row] = part->last - part->first;
        samples->flags[row] = continues ? flags : flags & ~(uint32_t)PK_SAMPLE_CONTINUED;
        PK_TRY(copy(cutter, record));
    }
    return NULL;
}

static struct pk_error *take_sample(struct pk_span_cutter *cutter, struct record record)
{
    struct pk_samples *samples = &record.batch->samples;
    size_t row = record.at->rows[PK_RECORD_SAMPLE];
    uint64_t key = key_of(cutter, record, samples->thread[row], samples->cpu[row]);
    if (pk_waits_has(&cutter->waits, samples, row))
        return take_wait(cutter, record, key);
    /* Unsampled time was spent at no known moment, so in no span. */
    uint64_t time_ns =
        samples->flags[row] & PK_SAMPLE_UNSAMPLED ? PK_NO_TIME : samples->time_ns[row];
    return take_instant(cutter, record, key, time_ns, samples->event[row], &samples->flags[row]);
}

static struct pk_error *take_trace(struct pk_span_cutter *cutter, struct record record)
{
    struct pk_trace *trace = &record.batch->traces[record.at->rows[PK_RECORD_TRACE]];
    if (trace->flags & PK_TRACE_COMMENT)
        return copy(cutter, record);
    if (!(trace->flags & PK_TRACE_RAW) && trace->event != PK_NO_EVENT &&
        cutter->needs.items[trace->event] == ALWAYS) {
        if (!pk_graph_text_selects(&cutter->graph, cutter->windows, cutter->spans, record.item,
                                   trace))
            trace->flags |= PK_RECORD_EXCLUDED;
        return copy(cutter, record);
    }
    return take_instant(cutter, record, key_of(cutter, record, trace->thread, trace->cpu),
                        trace->time_ns, trace->event, &trace->flags);
}

static struct pk_error *take_sideband(struct pk_span_cutter *cutter, struct record record)
{
    struct pk_sideband *row = &record.batch->sideband[record.at->rows[PK_RECORD_SIDEBAND]];
    uint64_t key = key_of(cutter, record, row->thread, row->cpu);
    if (pk_is_window_mark(row)) {
        if (!pk_windows_follow_earlier(cutter->windows, key, !(row->flags & PK_SIDEBAND_OUT)))
            row->flags |= PK_SIDEBAND_OUT;
        /* The spans that count are those of the latest --during. */
        if (cutter->has_during)
            row->length = 0;
    } else if (row->type == PK_SIDEBAND_SWITCH &&
               !pk_windows_select(cutter->windows, key, row->time_ns)) {
        if (!pk_windows_any_open(cutter->windows))
            return NULL;
        row->flags |= PK_RECORD_EXCLUDED;
    }
    return copy(cutter, record);
}

struct pk_error *pk_span_cutter_take(struct pk_span_cutter *cutter, const struct pk_item *item,
                                     struct pk_batch *batch, const struct pk_batch_iter *at)
{
    struct record record = {item, batch, at};
    switch (pk_batch_iter_type(at, batch)) {
    case PK_RECORD_SAMPLE:
        return take_sample(cutter, record);
    case PK_RECORD_TRACE:
        return take_trace(cutter, record);
    case PK_RECORD_SIDEBAND:
        return take_sideband(cutter, record);
    default:
        return copy(cutter, record);
    }
}
