/* Trace records, and the samples of tracepoints, as the kernel's text. */
#include <linux/perf_event.h>

#include "format/support/command.h"
#include "readers/ftrace/directive.h"
#include "reporters/trace/graph_lines.h"
#include "reporters/trace/views.h"

struct listing {
    struct pk_output out;
    struct pk_trace_decoder *decoder;
    struct pk_graph_lines *graph;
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

static void list_stripped(struct listing *listing, const struct pk_run *run,
                          const struct pk_trace *trace)
{
    pk_graph_lines_write_all(listing->graph);
    pk_trace_print_stripped_columns(listing->decoder, trace, &listing->out);
    pk_trace_print_stripped_message(run, trace, &listing->out);
    pk_output_char(&listing->out, '\n');
}

static void list_trace(struct listing *listing, const struct pk_run *run,
                       const struct pk_trace *trace)
{
    close_line(listing);
    listing->found_any = true;
    listing->after_text = !(trace->flags & PK_TRACE_RAW) && !pk_trace_is_stripped(trace);
    if (pk_trace_is_stripped(trace)) {
        list_stripped(listing, run, trace);
    } else if (listing->after_text) {
        pk_graph_lines_write_all(listing->graph);
        list_text(listing, trace->payload);
    } else if (listing->as_graph) {
        pk_graph_lines_add(listing->graph, trace);
    } else {
        pk_trace_print_record(listing->decoder, trace, &listing->out);
        pk_output_char(&listing->out, '\n');
    }
}

static bool is_stripped_tracepoint(const struct pk_run *run, const struct pk_sample *sample)
{
    if (sample->payload.size || sample->event == PK_NO_EVENT || sample->flags & PK_SAMPLE_COMPANION)
        return false;
    const struct pk_event *event = &run->events[sample->event];
    return event->type == PERF_TYPE_TRACEPOINT && event->sample_type & PERF_SAMPLE_RAW;
}

static void list_sample(struct listing *listing, const struct pk_step *step, size_t index)
{
    struct pk_sample sample = pk_batch_sample(step->batch, index);
    if (!pk_trace_has_format(listing->decoder, sample.payload) &&
        !is_stripped_tracepoint(step->run, &sample))
        return;
    list_trace(listing, step->run,
               &(struct pk_trace){.time_ns = sample.time_ns,
                                  .cpu = sample.cpu,
                                  .thread = sample.thread,
                                  .event = sample.event,
                                  .flags = PK_TRACE_RAW,
                                  .payload = sample.payload});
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
        if (!strcmp(run->events[i].name, "ftrace:funcgraph_entry"))
            return true;
    return false;
}

static void list_batch(struct listing *listing, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    size_t rows[PK_RECORD_TYPES] = {0};
    listing->as_graph = listing->as_graph || has_graph(step->run);
    pk_trace_decoder_update(listing->decoder, step->dictionary);
    for (size_t i = 0; i < batch->order_count; i++) {
        size_t row = rows[batch->order[i]]++;
        if (batch->order[i] == PK_RECORD_TRACE)
            list_trace(listing, step->run, &batch->traces[row]);
        else if (batch->order[i] == PK_RECORD_SAMPLE)
            list_sample(listing, step, row);
        else if (batch->order[i] == PK_RECORD_LOSS)
            list_loss(listing, &batch->losses[row]);
    }
    pk_graph_lines_write_settled(listing->graph);
}

static void list_step(struct listing *listing, const struct pk_step *step)
{
    if (step->kind == PK_STEP_RUN_BEGIN) {
        listing->as_graph = listing->after_text = false;
    } else if (step->kind == PK_STEP_BATCH) {
        list_batch(listing, step);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        pk_trace_decoder_update(listing->decoder, step->dictionary);
        pk_graph_lines_write_all(listing->graph);
        pk_trace_decoder_forget(listing->decoder);
    }
}

static struct pk_error *flush(void *context)
{
    return pk_output_flush(context);
}

static struct pk_error *list_steps(struct listing *listing, struct pk_scan *scan)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        list_step(listing, &step);
    } while (step.kind != PK_STEP_END && !listing->out.errnum);
    return NULL;
}

struct pk_error *pk_trace_list(struct pk_scan *scan, bool nanoseconds, int fd)
{
    PK_CLEANUP(listing_deinit)
    struct listing listing = {
        .out.fd = fd, .decoder = pk_trace_decoder_create(), .on_terminal = isatty(fd)};
    listing.graph = pk_graph_lines_create(listing.decoder, &listing.out);
    if (nanoseconds)
        pk_trace_decoder_show_nanoseconds(listing.decoder);
    pk_input_on_idle(pk_scan_input(scan), flush, &listing.out);
    struct pk_error *error = list_steps(&listing, scan);
    pk_input_on_idle(pk_scan_input(scan), NULL, NULL);
    PK_TRY(pk_error_worst(error, pk_output_flush(&listing.out)));
    const struct pk_summary *summary = pk_scan_summary(scan);
    if (!listing.found_any && (summary->samples || !summary->filters.count))
        pk_command_say("%s has no trace records; pkrec takes them with --ftrace or --ftrace-event",
                       summary->name);
    return NULL;
}
