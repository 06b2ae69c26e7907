#include "reporters/model/timeline/timeline_spans.h"

#include "format/support/scanner.h"

enum {
    MOST_THAT_RAN = 5
};

uint32_t pk_timeline_spans_task(struct pk_timeline_spans *spans, struct pk_span_thread thread)
{
    return pk_timeline_task_named(spans->options.timeline, spans->run, thread.pid, thread.tid,
                                  pk_spans_text(spans->spans, thread.comm));
}

static void hand_over(struct pk_timeline_spans *spans, struct pk_span span,
                      pk_timeline_span_handler *handler)
{
    if (span.thread.pid == PK_NO_PID && span.thread.tid > 0)
        span.thread.pid = (int32_t)pk_map_get(&spans->pids, (uint32_t)span.thread.tid) ?: PK_NO_PID;
    if (pk_span_selector_accepts(&spans->selector, &span))
        handler(spans->options.context, &span, pk_timeline_spans_task(spans, span.thread));
}

static void take_ended(void *context, const struct pk_span *span)
{
    struct pk_timeline_spans *spans = context;
    if (!span->call || spans->options.with_calls)
        hand_over(spans, *span, spans->options.ended);
}

static void take_open(void *context, const struct pk_span *span)
{
    struct pk_timeline_spans *spans = context;
    if (PK_SPAN_BIT(span->kind) & PK_THREAD_STATE_SPANS)
        hand_over(spans, *span, spans->options.opened);
}

struct pk_error *pk_timeline_spans_init(struct pk_timeline_spans *spans,
                                        const struct pk_timeline_spans_options *options)
{
    *spans = (struct pk_timeline_spans){.options = *options};
    struct pk_spans_options pairing = {.kinds = PK_ALL_SPANS,
                                       .details = options->details | PK_DETAIL_WAKERS |
                                                  PK_DETAIL_RAN_INSTEAD |
                                                  pk_selection_span_details(options->selection),
                                       .handler = take_ended,
                                       .context = spans,
                                       .with_outsiders = options->with_outsiders};
    spans->spans = pk_spans_create(&pairing);
    return pk_span_selector_init(&spans->selector, options->selection, spans->spans);
}

void pk_timeline_spans_deinit(struct pk_timeline_spans *spans)
{
    pk_span_selector_deinit(&spans->selector);
    pk_spans_destroy(spans->spans);
    pk_map_deinit(&spans->pids);
    pk_vec_free(&spans->notes);
    pk_arena_deinit(&spans->arena);
}

uint32_t pk_timeline_spans_wants(const struct pk_timeline_spans *spans)
{
    return pk_spans_wants(spans->spans);
}

static void read_pids(struct pk_timeline_spans *spans, const struct pk_dictionary *dictionary)
{
    for (; spans->threads_read < dictionary->thread_count; spans->threads_read++) {
        const struct pk_thread *thread = &dictionary->threads[spans->threads_read];
        if (thread->pid > 0 && thread->tid > 0)
            pk_map_put(&spans->pids, (uint32_t)thread->tid, (uint32_t)thread->pid);
    }
}

void pk_timeline_spans_step(struct pk_timeline_spans *spans, const struct pk_step *step)
{
    spans->run = (uint32_t)step->run_index;
    pk_span_condition_describe(&spans->selector.where, step->run, step->run_number);
    if (step->kind == PK_STEP_BATCH && step->whole) {
        read_pids(spans, step->dictionary);
        pk_spans_add(spans->spans, step->run, step->dictionary, step->whole_gaps, step->whole);
        if (spans->options.opened)
            pk_spans_each_open(spans->spans, take_open, spans);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        pk_spans_end_segment(spans->spans);
        spans->threads_read = 0;
    } else if (step->kind == PK_STEP_RUN_END) {
        pk_spans_end_run(spans->spans);
        pk_map_clear(&spans->pids);
    }
}

/* ---- What is shown of a span ---- */

const char *pk_timeline_span_label(const struct pk_timeline_spans *spans,
                                   const struct pk_span *span)
{
    switch (span->kind) {
    case PK_SPAN_RUNNING:
        return "running";
    case PK_SPAN_RUNQUEUE:
        return PK_EVENT_OFF_CPU " (runnable)";
    case PK_SPAN_WAIT:
        return span->state == PK_STATE_UNINTERRUPTIBLE ? PK_EVENT_OFF_CPU " (uninterruptible)"
               : span->state == PK_STATE_STOPPED       ? PK_EVENT_OFF_CPU " (stopped)"
                                                       : PK_EVENT_OFF_CPU;
    default:
        return pk_spans_text(spans->spans, span->name);
    }
}

void pk_timeline_spans_name_thread(const struct pk_timeline_spans *spans,
                                   struct pk_span_thread thread, struct pk_output *out)
{
    if (thread.tid == PK_NO_PID || !thread.tid) {
        pk_output_text(out, thread.tid ? "unknown" : "idle");
        return;
    }
    pk_output_text(out, pk_spans_text(spans->spans, thread.comm));
    pk_output_text(out, " (");
    pk_output_signed(out, thread.tid, 0);
    pk_output_char(out, ')');
}

static void add_note(struct pk_timeline_spans *spans, const char *name, struct pk_field_value value)
{
    pk_vec_each(note, &spans->notes)
        if (pk_text_is(note->name, name))
            return;
    pk_vec_push(&spans->notes, {pk_text_of(name), value});
}

static void add_text(struct pk_timeline_spans *spans, const char *name, const char *text)
{
    if (text && *text)
        add_note(spans, name, pk_text_value(pk_text_of(pk_arena_strdup(&spans->arena, text))));
}

static void add_number(struct pk_timeline_spans *spans, const char *name, uint64_t number)
{
    add_note(spans, name, pk_number_value(number, (struct pk_integer_type){sizeof number, false}));
}

static void add_waker(struct pk_timeline_spans *spans, const struct pk_waker *waker)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    if (waker->interrupt)
        pk_output_printf(&text, "interrupt: %s", pk_spans_text(spans->spans, waker->interrupt));
    else
        pk_timeline_spans_name_thread(spans, waker->thread, &text);
    add_text(spans, "waker", pk_output_string(&text));
}

static void add_ran_instead(struct pk_timeline_spans *spans, const struct pk_span *span)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    const pk_cpu_share_vec *shares = pk_span_ran_instead(spans->spans, span);
    for (size_t i = 0; i < PK_MIN(shares->count, (size_t)MOST_THAT_RAN); i++) {
        pk_output_text(&text, i ? ", " : "");
        pk_timeline_spans_name_thread(spans, shares->items[i].thread, &text);
        pk_output_text(&text, " for ");
        pk_output_u64(&text, shares->items[i].ns);
        pk_output_text(&text, " ns");
    }
    if (shares->count > MOST_THAT_RAN)
        pk_output_printf(&text, ", and %zu more", shares->count - MOST_THAT_RAN);
    add_text(spans, "ran_instead", shares->count ? pk_output_string(&text) : "unknown");
}

const pk_field_entry_vec *pk_timeline_span_notes(struct pk_timeline_spans *spans,
                                                 const struct pk_span *span)
{
    pk_arena_clear(&spans->arena);
    spans->notes.count = 0;
    if (!(PK_SPAN_BIT(span->kind) & PK_THREAD_STATE_SPANS)) {
        const pk_field_entry_vec *fields = pk_span_fields(spans->spans, span);
        pk_vec_append(&spans->notes, fields->items, fields->count);
    }
    add_text(spans, "state", pk_span_state_names[span->state]);
    if (span->kind == PK_SPAN_RUNNING && span->cpu != PK_NO_CPU)
        add_number(spans, "cpu", span->cpu);
    if (span->kind == PK_SPAN_WAIT) {
        add_text(spans, "call", pk_spans_text(spans->spans, span->name));
        add_text(spans, "caller", pk_spans_text(spans->spans, span->caller));
    }
    if (span->waker)
        add_waker(spans, span->waker);
    if (span->kind == PK_SPAN_RUNQUEUE)
        add_ran_instead(spans, span);
    if (span->error && pk_errno_name(span->error))
        add_text(spans, "error", pk_errno_name(span->error));
    else if (span->error)
        add_number(spans, "error", span->error);
    if (span->is_partial)
        add_text(spans, "partial", "the recording holds only a part of this span");
    return &spans->notes;
}
