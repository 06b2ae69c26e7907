/* Trace records, and the samples of tracepoints, as the kernel's text. */
#include <linux/perf_event.h>

#include "format/command/notes.h"
#include "format/command/wall_clock.h"
#include "readers/ftrace/print/directive.h"
#include "reporters/view/table/batch_printer.h"
#include "reporters/view/trace/graph_lines.h"
#include "reporters/view/trace/views.h"

/* One core's means of printing. */
struct listing {
    struct pk_record_printer records;
    struct pk_output out;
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
    struct listing *of_core; /* all but the first only help with long batches */
    struct pk_batch_printer batches;
};

static void listings_deinit(struct listings *listings)
{
    pk_batch_printer_deinit(&listings->batches);
    for (size_t core = 0; core < pk_cores(); core++)
        listing_deinit(&listings->of_core[core]);
    free(listings->of_core);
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
    struct listing *first = &listings->of_core[0];
    first->as_graph = first->as_graph || has_graph(step->run);
    prepare(first, step);
    bool in_turn = has_memory(first, step->batch);
    size_t cores = in_turn ? 1 : pk_batch_printer_cores(&listings->batches, step->batch);
    for (size_t core = 1; core < cores; core++)
        prepare(&listings->of_core[core], step);
    pk_batch_printer_print(&listings->batches, step->batch, in_turn);
    pk_graph_lines_write_finished(first->graph);
}

static void list_step(struct listings *listings, const struct pk_step *step)
{
    struct listing *first = &listings->of_core[0];
    if (step->kind == PK_STEP_RUN_BEGIN) {
        first->as_graph = first->after_text = false;
    } else if (step->kind == PK_STEP_BATCH) {
        list_batch(listings, step);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        prepare(first, step);
        pk_graph_lines_write_all(first->graph);
        for (size_t core = 0; core < pk_cores(); core++)
            pk_trace_decoder_forget(listings->of_core[core].decoder);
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
        if (step.kind == PK_STEP_BATCH && listings->of_core[0].options.wall_clock)
            PK_TRY(pk_wall_check(step.run, pk_scan_summary(scan)->name, "--wall"));
        list_step(listings, &step);
    } while (step.kind != PK_STEP_END && !listings->of_core[0].out.errnum);
    return NULL;
}

static void listing_init(struct listing *listing, struct pk_listing_options options, int fd)
{
    *listing = (struct listing){.records.out = &listing->out,
                                .out.fd = fd,
                                .options = options,
                                .decoder = pk_trace_decoder_create(),
                                .on_terminal = isatty(fd)};
    listing->graph = pk_graph_lines_create(listing->decoder, &listing->out);
    pk_trace_decoder_show_times(listing->decoder, options.nanoseconds,
                                options.wall_clock ? &listing->wall_clock : NULL);
}

struct pk_error *pk_trace_list(struct pk_scan *scan, struct pk_listing_options options, int fd)
{
    PK_CLEANUP(listings_deinit)
    struct listings listings = {.of_core = pk_alloc_for_cores(sizeof *listings.of_core)};
    for (size_t core = 0; core < pk_cores(); core++)
        listing_init(&listings.of_core[core], options, core ? -1 : fd);
    pk_batch_printer_init(&listings.batches, list_record, listings.of_core,
                          sizeof *listings.of_core);
    struct pk_output *out = &listings.of_core[0].out;
    pk_input_on_idle(pk_scan_input(scan), flush, out);
    struct pk_error *error = list_steps(&listings, scan);
    pk_input_on_idle(pk_scan_input(scan), NULL, NULL);
    PK_TRY(pk_error_worst(error, pk_output_flush(out)));
    const struct pk_summary *summary = pk_scan_summary(scan);
    bool found_any = false;
    for (size_t core = 0; core < pk_cores(); core++)
        found_any |= listings.of_core[core].found_any;
    if (!found_any && (summary->samples || !summary->filters.count))
        pk_note("%s has no trace records; pkrec takes them with --ftrace or --ftrace-event",
                summary->name);
    return NULL;
}
