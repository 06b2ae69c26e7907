/* Trace records, and the samples of tracepoints, as the kernel's text. */
#include <linux/perf_event.h>

#include "format/command/notes.h"
#include "format/command/wall_clock.h"
#include "readers/ftrace/print/directive.h"
#include "reporters/view/table/batch_printer.h"
#include "reporters/view/trace/graph_lines.h"
#include "reporters/view/trace/views.h"

/* One thread's means of printing. */
struct listing {
    PK_THREAD_ALIGNED struct pk_output out;
    const struct pk_run *run;
    struct pk_trace_decoder *decoder;
    struct pk_graph_lines *graph;
    struct pk_listing_options options;
    struct pk_wall_clock wall_clock;
    bool on_terminal;
    bool as_graph;
    bool after_text; /* the last record was text, which tells of its own losses */
    bool line_open;  /* and it had no line ending */
    bool found_any;
};

static void listing_deinit(struct listing *listing)
{
    pk_graph_lines_destroy(listing->graph);
    pk_trace_decoder_destroy(listing->decoder);
    pk_output_deinit(&listing->out);
}

struct listings {
    struct listing first, second; /* the second helps with long batches */
    struct pk_batch_printer batches;
};

static void listings_deinit(struct listings *listings)
{
    pk_batch_printer_deinit(&listings->batches);
    listing_deinit(&listings->first);
    listing_deinit(&listings->second);
}

static void close_line(struct listing *listing)
{
    if (listing->line_open)
        pk_output_char(&listing->out, '\n');
    listing->line_open = false;
}

static void list_escaped(struct pk_output *out, struct pk_bytes text)
{
    for (struct pk_scanner lines = pk_scanner_over(text); lines.at < lines.end;) {
        pk_write_format_text(out, pk_text_chomped(pk_scanner_line(&lines)));
        pk_output_char(out, '\n');
    }
}

static void list_text(struct listing *listing, struct pk_bytes text)
{
    if (listing->on_terminal) {
        list_escaped(&listing->out, text);
    } else if (text.size) {
        pk_output_bytes(&listing->out, text.data, text.size);
        listing->line_open = text.data[text.size - 1] != '\n';
    }
}

/* Text stays as the kernel wrote it, so the wall clock gets a column in front. */
static void list_wall_time(struct listing *listing, uint64_t time_ns)
{
    pk_wall_clock_write(&listing->wall_clock, time_ns,
                        listing->options.nanoseconds ? PK_WALL_NANOSECONDS : 0, &listing->out);
    pk_output_char(&listing->out, ' ');
}

static inline void list_event(struct listing *listing, const struct pk_trace_event *event)
{
    close_line(listing);
    listing->found_any = true;
    listing->after_text = event->form == PK_PAYLOAD_LINE;
    if (event->form != PK_PAYLOAD_RAW)
        pk_graph_lines_write_all(listing->graph);
    if (listing->after_text) {
        if (listing->options.wall_clock && event->time_ns != PK_NO_TIME)
            list_wall_time(listing, event->time_ns);
        list_text(listing, event->payload);
    } else if (listing->as_graph && event->form == PK_PAYLOAD_RAW) {
        pk_graph_lines_add(listing->graph, event);
    } else {
        pk_trace_print_record(listing->decoder, event, &listing->out);
        pk_output_char(&listing->out, '\n');
    }
}

static void list_trace(struct listing *listing, const struct pk_trace *trace)
{
    struct pk_trace_event event = pk_event_of_trace(listing->run, trace);
    if (trace->flags & PK_TRACE_COMMENT) {
        event.form = PK_PAYLOAD_LINE;
        event.time_ns = PK_NO_TIME;
    }
    list_event(listing, &event);
}

static bool is_stripped_tracepoint(const struct pk_run *run, const struct pk_sample *sample)
{
    if (sample->payload.size || sample->event == PK_NO_EVENT || sample->flags & PK_SAMPLE_COMPANION)
        return false;
    const struct pk_event *event = &run->events[sample->event];
    return event->type == PERF_TYPE_TRACEPOINT && event->sample_type & PERF_SAMPLE_RAW;
}

static void list_sample(struct listing *listing, const struct pk_batch *batch, size_t index)
{
    struct pk_sample sample = pk_batch_sample(batch, index);
    struct pk_trace_event event = pk_event_of_sample(listing->run, &sample);
    if (event.form == PK_PAYLOAD_NONE ? is_stripped_tracepoint(listing->run, &sample)
                                      : pk_trace_is_printable(listing->decoder, &event))
        list_event(listing, &event);
}

static void list_loss(struct listing *listing, const struct pk_loss *loss)
{
    if (loss->kind != PK_LOSS_TRACE || listing->after_text || loss->cpu == PK_NO_CPU)
        return;
    pk_graph_lines_write_all(listing->graph);
    pk_output_printf(&listing->out, "CPU:%u [LOST ", loss->cpu);
    if (loss->count) {
        pk_output_u64(&listing->out, loss->count);
        pk_output_char(&listing->out, ' ');
    }
    pk_output_text(&listing->out, "EVENTS]\n");
}

static bool has_graph(const struct pk_run *run)
{
    for (size_t i = 0; i < run->event_count; i++)
        if (!strcmp(run->events[i].name, "ftrace:funcgraph_entry") ||
            !strcmp(run->events[i].name, "ftrace:fgraph_retaddr_entry"))
            return true;
    return false;
}

static void list_record(void *listing, const struct pk_batch *batch, const struct pk_batch_iter *at)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    if (type == PK_RECORD_TRACE)
        list_trace(listing, &batch->traces[at->rows[type]]);
    else if (type == PK_RECORD_SAMPLE)
        list_sample(listing, batch, at->rows[type]);
    else if (type == PK_RECORD_LOSS)
        list_loss(listing, &batch->losses[at->rows[type]]);
}

/* Whether a record's lines depend on the records around it, as with text and graphs. */
static bool has_memory(const struct listing *listing, const struct pk_batch *batch)
{
    for (size_t i = 0; i < batch->trace_count; i++)
        if (!(batch->traces[i].flags & PK_TRACE_RAW))
            return true;
    return listing->as_graph || listing->after_text || listing->line_open;
}

static void prepare(struct listing *listing, const struct pk_step *step)
{
    listing->run = step->run;
    listing->wall_clock = (struct pk_wall_clock){.run = step->run};
    pk_trace_decoder_update(listing->decoder, step->dictionary);
}

static void list_batch(struct listings *listings, const struct pk_step *step)
{
    struct listing *first = &listings->first;
    first->as_graph = first->as_graph || has_graph(step->run);
    prepare(first, step);
    bool split = pk_batch_printer_should_split(&listings->batches, step->batch) &&
                 !has_memory(first, step->batch);
    if (split)
        prepare(&listings->second, step);
    pk_batch_printer_print(&listings->batches, step->batch, split);
    pk_graph_lines_write_finished(first->graph);
}

static void list_step(struct listings *listings, const struct pk_step *step)
{
    struct listing *first = &listings->first;
    if (step->kind == PK_STEP_RUN_BEGIN) {
        first->as_graph = first->after_text = false;
    } else if (step->kind == PK_STEP_BATCH) {
        list_batch(listings, step);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        prepare(first, step);
        pk_graph_lines_write_all(first->graph);
        pk_trace_decoder_forget(first->decoder);
        pk_trace_decoder_forget(listings->second.decoder);
    }
}

static struct pk_error *flush(void *context)
{
    return pk_output_flush(context);
}

static struct pk_error *list_steps(struct listings *listings, struct pk_scan *scan)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        if (step.kind == PK_STEP_BATCH && listings->first.options.wall_clock)
            PK_TRY(pk_wall_check(step.run, pk_scan_summary(scan)->name, "--wall"));
        list_step(listings, &step);
    } while (step.kind != PK_STEP_END && !listings->first.out.errnum);
    return NULL;
}

static struct pk_record_printer listing_init(struct listing *listing,
                                             struct pk_listing_options options, int fd)
{
    *listing = (struct listing){.out.fd = fd,
                                .options = options,
                                .decoder = pk_trace_decoder_create(),
                                .on_terminal = isatty(fd)};
    listing->graph = pk_graph_lines_create(listing->decoder, &listing->out);
    pk_trace_decoder_show_times(listing->decoder, options.nanoseconds,
                                options.wall_clock ? &listing->wall_clock : NULL);
    return (struct pk_record_printer){list_record, listing, .out = &listing->out};
}

struct pk_error *pk_trace_list(struct pk_scan *scan, struct pk_listing_options options, int fd)
{
    PK_CLEANUP(listings_deinit) struct listings listings = {0};
    pk_batch_printer_init(&listings.batches, listing_init(&listings.first, options, fd),
                          listing_init(&listings.second, options, -1));
    pk_input_on_idle(pk_scan_input(scan), flush, &listings.first.out);
    struct pk_error *error = list_steps(&listings, scan);
    pk_input_on_idle(pk_scan_input(scan), NULL, NULL);
    PK_TRY(pk_error_worst(error, pk_output_flush(&listings.first.out)));
    const struct pk_summary *summary = pk_scan_summary(scan);
    bool found_any = listings.first.found_any || listings.second.found_any;
    if (!found_any && (summary->samples || !summary->filters.count))
        pk_note("%s has no trace records; pkrec takes them with --ftrace or --ftrace-event",
                summary->name);
    return NULL;
}
