/* Takes the records in order, follows windows and losses, and gives each to its kind's pairing. */
#include <assert.h>

#include "filters/spans/pairing/pairer.h"
#include "filters/spans/window_marks.h"

const char *const pk_span_kind_names[PK_SPAN_KINDS] = {
    [PK_SPAN_RUNNING] = "running", [PK_SPAN_RUNQUEUE] = "runqueue",
    [PK_SPAN_WAIT] = "wait",       [PK_SPAN_SYSCALL] = "syscall",
    [PK_SPAN_IO] = "io",           [PK_SPAN_CALL] = "call",
    [PK_SPAN_REGION] = "region"};

const char *const pk_span_state_names[PK_SPAN_STATES] = {[PK_STATE_NONE] = "",
                                                         [PK_STATE_SLEEP] = "sleep",
                                                         [PK_STATE_UNINTERRUPTIBLE] =
                                                             "uninterruptible",
                                                         [PK_STATE_STOPPED] = "stopped",
                                                         [PK_STATE_PREEMPTED] = "preempted",
                                                         [PK_STATE_WOKEN] = "woken"};

struct pk_spans *pk_spans_create(const struct pk_spans_options *options)
{
    assert(options->handler && options->kinds <= PK_ALL_SPANS);
    struct pk_spans *spans = PK_NEW(struct pk_spans);
    spans->options = *options;
    if (!pk_pairer_wants(spans, PK_SPAN_RUNQUEUE))
        spans->options.details &= ~(uint32_t)PK_DETAIL_RAN_INSTEAD;
    spans->decoder = pk_trace_decoder_create();
    spans->printed = PK_OUTPUT_IN_MEMORY;
    spans->idle_name = pk_strings_intern_text(&spans->texts, "swapper");
    if (pk_pairer_wants(spans, PK_SPAN_CALL))
        spans->calls = pk_calls_create(pk_traced_deliver, spans);
    TAILQ_INIT(&spans->spare);
    TAILQ_INIT(&spans->unowned);
    return spans;
}

uint32_t pk_spans_wants(const struct pk_spans *spans)
{
    bool reads_stacks = pk_pairer_wants(spans, PK_SPAN_WAIT) ||
                        spans->options.details & (PK_DETAIL_STACKS | PK_DETAIL_WAKERS);
    return PK_SPANS_BASIC_WANTS | (pk_pairer_wants(spans, PK_SPAN_CALL) ? PK_WANT_STACK : 0U) |
           (reads_stacks ? PK_WANT_STACK | PK_WANT_LINES | PK_WANT_SETTLED : 0U) |
           (spans->options.details & PK_DETAIL_STACKS ? PK_WANT_ADDRESSES : 0U);
}

const char *pk_spans_text(const struct pk_spans *spans, uint32_t text)
{
    return pk_strings_get(&spans->texts, text).data;
}

/* ---- Windows and losses ---- */

static void end_window(struct pk_spans *spans)
{
    while (spans->threads.count)
        pk_pairer_drop_thread(spans, spans->threads.items[spans->threads.count - 1],
                              spans->last_ns);
    pk_open_spans_cut(spans, &spans->unowned, spans->last_ns);
    assert(!spans->thread_of_key.count && !spans->newest_of_key.count);
    pk_vec_each(cpu, &spans->cpus)
        pk_vec_free(&cpu->slices);
    pk_vec_free(&spans->cpus);
    pk_map_deinit(&spans->losses_of_device);
    spans->losses = 0;
    spans->in_window = false;
}

/* A pause of the recording ends a window too. */
static void find_window_end(struct pk_spans *spans)
{
    const struct pk_run *run = spans->run;
    uint64_t end_ns = PK_MIN(pk_gaps_window_end(spans->gaps, spans->first_ns), PK_NO_TIME - 1);
    for (size_t i = 0; i < run->fact_count; i++) {
        uint64_t resumed_ns = pk_fact_resumed_ns(&run->facts[i]);
        if (resumed_ns != PK_NO_TIME && resumed_ns > spans->first_ns)
            end_ns = PK_MIN(end_ns, resumed_ns - 1);
    }
    spans->window_end_ns = end_ns;
}

/* False between the windows. */
static bool enter_window(struct pk_spans *spans, uint64_t time_ns)
{
    if (time_ns == PK_NO_TIME)
        return false;
    if (spans->in_window)
        end_window(spans);
    spans->in_window = !spans->gaps->is_cut;
    spans->window_start_ns = 0;
    pk_vec_each(window, &spans->gaps->windows) {
        if (window->first <= time_ns && time_ns <= window->last) {
            spans->in_window = true;
            spans->window_start_ns = window->first;
        }
    }
    spans->first_ns = spans->last_ns = time_ns;
    if (spans->in_window)
        find_window_end(spans);
    return spans->in_window;
}

/* Whether a record of this time is to be paired. */
static inline bool follow_time(struct pk_spans *spans, uint64_t time_ns)
{
    if (__builtin_expect(!spans->in_window || time_ns > spans->window_end_ns, 0))
        return enter_window(spans, time_ns);
    spans->last_ns = PK_MAX(spans->last_ns, time_ns);
    return true;
}

/* Any thread may have run on the CPU that lost records, so every open span is in doubt. */
static void add_loss(struct pk_spans *spans, const struct pk_loss *loss)
{
    bool matters = loss->kind == PK_LOSS_TRACE     ? spans->pairs_traces || !spans->pairs_samples
                   : loss->kind == PK_LOSS_RECORDS ? spans->pairs_samples || !spans->pairs_traces
                                                   : false;
    spans->losses += matters;
}

/* ---- Records ---- */

static inline void add_event(struct pk_spans *spans, struct pk_bound_event *bound,
                             const struct pk_trace_event *event)
{
    if (bound->handler) {
        if (event->form == PK_PAYLOAD_RAW &&
            (!bound->fields->location.is_known || event->payload.size < sizeof bound->format ||
             memcmp(event->payload.data, &bound->format, sizeof bound->format) != 0))
            pk_pairer_locate(spans, bound, event);
        bound->handler(spans, bound, event);
    }
    if (bound->begins | bound->ends)
        pk_regions_add_between(spans, bound, event);
}

static inline void add_sample(struct pk_spans *spans, const struct pk_samples *samples, size_t row)
{
    if (!follow_time(spans, samples->time_ns[row]))
        return;
    struct pk_bound_event *bound = &spans->events.items[samples->event[row]];
    if (spans->has_probes && samples->stack && bound->has_stacks)
        pk_probes_check_stack(spans, samples->thread[row], samples->stack[row]);
    if (!bound->is_used)
        return;
    struct pk_trace_event event = pk_event_of_payload(spans->run, samples, row);
    event.time_ns = samples->time_ns[row];
    event.cpu = samples->cpu[row];
    event.thread = samples->thread[row];
    event.stack = samples->stack && bound->has_stacks ? samples->stack[row] : 0;
    spans->pairs_samples = true;
    if (spans->waits.is_wait.items[event.event]) {
        pk_states_add_wait(spans, &(struct pk_sample){.time_ns = event.time_ns,
                                                      .period = samples->period[row],
                                                      .cpu = event.cpu,
                                                      .thread = event.thread,
                                                      .stack = event.stack,
                                                      .flags = samples->flags[row]});
    } else {
        /* A sample that stands for several events has left the others out. */
        spans->losses += samples->period[row] > 1 && bound->handler;
        add_event(spans, bound, &event);
    }
}

static inline void add_trace(struct pk_spans *spans, const struct pk_batch *batch, size_t row)
{
    const struct pk_trace *trace = &batch->traces[row];
    if (trace->flags & PK_TRACE_COMMENT || !follow_time(spans, trace->time_ns) ||
        trace->event == PK_NO_EVENT || !spans->events.items[trace->event].is_used)
        return;
    spans->pairs_traces = true;
    struct pk_trace_event event = pk_event_of_trace(spans->run, trace);
    if (spans->has_stack_records)
        spans->traced_stack = pk_pairer_traced_stack(spans, batch, row);
    add_event(spans, &spans->events.items[trace->event], &event);
    spans->traced_stack = 0;
}

/* perf follows tasks for a while before it turns tracepoints on, so an exec may be no start. */
static bool shows_start(const struct pk_spans *spans, const struct pk_sideband *record)
{
    return record->flags & PK_SIDEBAND_EXEC && record->time_ns && !spans->uses_tracepoints;
}

static void add_sideband(struct pk_spans *spans, const struct pk_sideband *record)
{
    if (pk_is_window_mark(record)) {
        follow_time(spans, record->time_ns);
        if (spans->has_marks && !pk_marks_add(spans, record))
            end_window(spans);
    } else if (record->type != PK_SIDEBAND_SWITCH) {
        /* What describes the tasks that were there before the recording has no true time. */
        if (spans->in_window || shows_start(spans, record))
            follow_time(spans, record->time_ns);
        pk_pairer_follow_task(spans, record);
    } else if (follow_time(spans, record->time_ns) &&
               spans->options.kinds & PK_THREAD_STATE_SPANS) {
        spans->pairs_samples = spans->has_switch_records = true;
        pk_states_add_switch(spans, record);
    }
}

static void add_records(struct pk_spans *spans, const struct pk_batch *batch)
{
    size_t sample = 0, sideband = 0, trace = 0, loss = 0;
    assert(batch->order || !batch->order_count);
    for (size_t i = 0; i < batch->order_count; i++) {
        if (batch->order[i] == PK_RECORD_SAMPLE)
            add_sample(spans, &batch->samples, sample++);
        else if (batch->order[i] == PK_RECORD_TRACE)
            add_trace(spans, batch, trace++);
        else if (batch->order[i] == PK_RECORD_SIDEBAND)
            add_sideband(spans, &batch->sideband[sideband++]);
        else
            add_loss(spans, &batch->losses[loss++]);
    }
}

/* ---- Open spans ---- */

typedef void open_visitor(struct pk_spans *spans, struct pk_open_span *open, void *context);

static void visit_list(struct pk_spans *spans, pk_open_spans *list, open_visitor *visit,
                       void *context)
{
    for (struct pk_open_span *open = TAILQ_FIRST(list); open; open = TAILQ_NEXT(open, link))
        visit(spans, open, context);
}

/* All but the threads' states. */
static void visit_open(struct pk_spans *spans, open_visitor *visit, void *context)
{
    pk_vec_each(thread, &spans->threads) {
        if ((*thread)->in_syscall && pk_pairer_wants(spans, PK_SPAN_SYSCALL))
            visit(spans, &(*thread)->syscall, context);
        visit_list(spans, &(*thread)->nested, visit, context);
        visit_list(spans, &(*thread)->left, visit, context);
    }
    visit_list(spans, &spans->unowned, visit, context);
}

static void save_fields(struct pk_spans *spans, struct pk_open_span *open, void *context)
{
    (void)context;
    pk_span_edge_save(spans, &open->begin);
}

static void keep_stack(struct pk_spans *spans, struct pk_open_span *open, void *context)
{
    (void)context;
    pk_pairer_keep_stack(spans, &open->stack);
}

static void show_open(struct pk_spans *spans, struct pk_open_span *open, void *context)
{
    const struct pk_spans_options *to = context;
    struct pk_span span = pk_open_span_until(spans, open, spans->last_ns);
    span.is_partial = true;
    to->handler(to->context, &span);
}

static void show_state(struct pk_spans *spans, const struct pk_paired_thread *thread,
                       pk_span_handler *handler, void *context)
{
    struct pk_span span;
    if (pk_states_span(spans, thread,
                       spans->has_switch_records || spans->has_switch_events ? spans->last_ns
                                                                             : thread->sampled_ns,
                       &span)) {
        span.is_partial = true;
        handler(context, &span);
    }
}

void pk_pairer_show_thread(struct pk_spans *spans, struct pk_paired_thread *thread,
                           pk_span_handler *handler, void *context)
{
    struct pk_spans_options to = {.handler = handler, .context = context};
    show_state(spans, thread, handler, context);
    if (thread->in_syscall && pk_pairer_wants(spans, PK_SPAN_SYSCALL))
        show_open(spans, &thread->syscall, &to);
    visit_list(spans, &thread->nested, show_open, &to);
}

void pk_pairer_show_unowned(struct pk_spans *spans, pk_span_handler *handler, void *context)
{
    visit_list(spans, &spans->unowned, show_open,
               &(struct pk_spans_options){.handler = handler, .context = context});
}

struct marked_handler {
    const struct pk_spans *spans;
    pk_span_handler *handler;
    void *context;
};

static void show_marked(void *context, const struct pk_span *span)
{
    const struct marked_handler *to = context;
    pk_marks_deliver(to->spans, span, to->handler, to->context);
}

void pk_spans_each_open(struct pk_spans *spans, pk_span_handler *handler, void *context)
{
    struct marked_handler marked = {spans, handler, context};
    struct pk_spans_options to = {.handler = spans->has_marks ? show_marked : handler,
                                  .context = spans->has_marks ? &marked : context};
    pk_vec_each(thread, &spans->threads)
        show_state(spans, *thread, to.handler, to.context);
    if (spans->calls)
        pk_traced_each_open(spans, handler, context);
    visit_open(spans, show_open, &to);
}

/* ---- Batches, segments and runs ---- */

void pk_spans_add(struct pk_spans *spans, const struct pk_run *run,
                  const struct pk_dictionary *dictionary, const struct pk_gaps *gaps,
                  const struct pk_batch *batch)
{
    spans->run = run;
    spans->dictionary = dictionary;
    spans->gaps = gaps;
    spans->has_marks = pk_run_has_window_marks(run);
    spans->starts_selected = pk_run_starts_selected(run);
    if (spans->events.count != run->event_count)
        pk_pairer_bind_events(spans);
    pk_pairer_find_limits(spans);
    if (spans->calls)
        pk_calls_add(spans->calls, run, dictionary, gaps, batch);
    if (!spans->uses_events && !(spans->options.kinds & PK_THREAD_STATE_SPANS))
        return;
    if (spans->in_window)
        find_window_end(spans);
    pk_trace_decoder_update(spans->decoder, dictionary);
    add_records(spans, batch);
    pk_pairer_sweep_threads(spans);
    if (spans->options.details & PK_DETAIL_FIELDS)
        visit_open(spans, save_fields, NULL);
}

static void forget_segment(struct pk_spans *spans)
{
    pk_trace_decoder_forget(spans->decoder);
    pk_vec_free(&spans->text_of_string);
    pk_map_deinit(&spans->lasting_stacks);
    pk_map_deinit(&spans->wait_names);
    pk_map_deinit(&spans->code_roles);
    pk_map_deinit(&spans->interrupt_names);
    pk_map_deinit(&spans->stack_verdicts);
    pk_vec_each(bound, &spans->events)
        bound->fields->location.is_known = false;
    spans->dictionary = NULL;
}

void pk_spans_end_segment(struct pk_spans *spans)
{
    if (spans->calls)
        pk_calls_end_segment(spans->calls);
    visit_open(spans, keep_stack, NULL);
    pk_vec_each(thread, &spans->threads) {
        pk_pairer_keep_stack(spans, &(*thread)->stack);
        pk_pairer_keep_stack(spans, &(*thread)->waker.stack);
    }
    forget_segment(spans);
}

void pk_spans_end_run(struct pk_spans *spans)
{
    if (spans->calls)
        pk_calls_end_run(spans->calls);
    end_window(spans);
    pk_map_deinit(&spans->marks);
    spans->has_switch_records = false;
    pk_vec_free(&spans->events);
    pk_map_deinit(&spans->syscall_names);
    pk_map_deinit(&spans->state_of_number);
    pk_map_deinit(&spans->compat_processes);
    spans->uses_events = spans->uses_tracepoints = spans->has_switch_events = spans->has_outsiders =
        false;
    spans->has_namespace = spans->pairs_samples = spans->pairs_traces = false;
}

static void ignore_span(void *context, const struct pk_span *span)
{
    (void)context;
    (void)span;
}

void pk_spans_destroy(struct pk_spans *spans)
{
    if (!spans)
        return;
    /* After an error, what is open has nowhere to go, and the input may be closed. */
    static const struct pk_gaps no_gaps;
    spans->options = (struct pk_spans_options){.handler = ignore_span};
    spans->gaps = &no_gaps;
    pk_calls_destroy(PK_TAKE(spans->calls));
    pk_spans_end_run(spans);
    forget_segment(spans);
    for (struct pk_open_span *open = TAILQ_FIRST(&spans->spare), *next; open; open = next) {
        next = TAILQ_NEXT(open, link);
        pk_span_edge_deinit(&open->begin);
        free(open);
    }
    pk_span_edge_deinit(&spans->scratch);
    pk_output_deinit(&spans->printed);
    pk_trace_decoder_destroy(spans->decoder);
    pk_strings_deinit(&spans->texts);
    pk_rows_deinit(&spans->stacks);
    struct pk_map *maps[] = {&spans->request_names, &spans->thread_of_key, &spans->newest_of_key,
                             &spans->share_of_tid};
    for (size_t i = 0; i < PK_COUNT(maps); i++)
        pk_map_deinit(maps[i]);
    void *vectors[] = {&spans->betweens,
                       &spans->levels,
                       &spans->waits.is_wait,
                       &spans->threads,
                       &spans->shares,
                       &spans->path,
                       &spans->traced_names.text_of_function,
                       &spans->traced_names.stack_of_path};
    for (size_t i = 0; i < PK_COUNT(vectors); i++)
        pk_vec_free(vectors[i]);
    free(spans);
}
