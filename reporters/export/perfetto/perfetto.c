/* A Perfetto trace: samples, scheduling, spans as slices, and other events as instants. */
#include "reporters/export/perfetto/perfetto.h"

#include "reporters/export/export.h"

struct writer {
    struct pk_export *job;
    struct pk_timeline timeline;
    struct pk_timeline_spans source;
    struct pk_perfetto_samples *samples;
    struct pk_perfetto_tracks *tracks;
    struct pk_perfetto_spans *spans;
    struct pk_perfetto_states *states;
    struct pk_trace_decoder *decoder;
    struct pk_output message;
    char *host;
    bool met_untimed;
};

static void writer_deinit(struct writer *writer)
{
    pk_perfetto_samples_destroy(writer->samples);
    pk_perfetto_tracks_destroy(writer->tracks);
    pk_trace_decoder_destroy(writer->decoder);
    pk_perfetto_spans_destroy(writer->spans);
    pk_perfetto_states_destroy(writer->states);
    pk_timeline_spans_deinit(&writer->source);
    pk_timeline_deinit(&writer->timeline);
    pk_output_deinit(&writer->message);
    free(writer->host);
}

void pk_perfetto_write_packet(struct pk_output *out, Perfetto__TracePacket *packet,
                              uint32_t sequence, uint64_t time_ns)
{
    PK_SET(packet, trusted_packet_sequence_id, sequence);
    if (time_ns != PK_NO_TIME)
        PK_SET(packet, timestamp, time_ns);
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    PK_SET_ONE(&trace, packet, packet);
    pk_protobuf_write(out, &trace.base);
}

static void add_sample(void *context, const struct pk_step *step,
                       const struct pk_timeline_sample *sample)
{
    (void)step;
    struct writer *writer = context;
    struct pk_track track = pk_timeline_track(&writer->timeline, sample->track);
    if (sample->time_ns == PK_NO_TIME) {
        writer->met_untimed = true;
    } else if (track.event == PK_TIMED_CALLS) {
        pk_perfetto_add_call(writer->tracks, sample);
    } else if (sample->flags & PK_SAMPLE_UNSAMPLED) {
        pk_perfetto_write_unsampled(writer->tracks, sample);
    } else if (!sample->call) {
        pk_perfetto_introduce(writer->tracks, track.task);
        const struct pk_event *event =
            pk_timeline_event(pk_scan_summary(writer->job->scan), track.event);
        pk_perfetto_write_sample(writer->samples, sample, event->name);
    }
}

static void add_span(void *context, const struct pk_span *span, uint32_t task)
{
    struct writer *writer = context;
    if (!span->is_outsider)
        pk_perfetto_introduce(writer->tracks, task);
    if (PK_SPAN_BIT(span->kind) & PK_THREAD_STATE_SPANS)
        pk_perfetto_add_state(writer->states, span, task, true);
    if (span->kind != PK_SPAN_RUNNING && !span->is_outsider &&
        (span->duration_ns || !span->is_partial))
        pk_perfetto_write_span(writer->spans, span, task);
}

static void add_open_state(void *context, const struct pk_span *span, uint32_t task)
{
    struct writer *writer = context;
    pk_perfetto_add_state(writer->states, span, task, false);
}

static void add_trace(struct writer *writer, const struct pk_step *step,
                      const struct pk_trace *trace)
{
    struct pk_trace_event event = pk_event_of_trace(step->run, trace);
    if (event.event == PK_NO_EVENT || event.time_ns == PK_NO_TIME ||
        !strcmp(pk_event_short_name(event.name), "sched_switch") || pk_event_is_graph(event.name))
        return;
    writer->message.text.count = 0;
    pk_trace_print_message(writer->decoder, &event, &writer->message);
    struct pk_track track = {.task =
                                 pk_timeline_task_of_thread(&writer->timeline, step, event.thread),
                             .cpu = event.cpu};
    struct pk_bytes text = {pk_output_string(&writer->message), writer->message.text.count};
    pk_perfetto_write_instant(writer->tracks, track, event.time_ns, event.name, text);
}

static void add_records(struct writer *writer, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    pk_trace_decoder_update(writer->decoder, step->dictionary);
    for (size_t i = 0; i < batch->trace_count; i++)
        add_trace(writer, step, &batch->traces[i]);
    for (size_t i = 0; i < batch->loss_count; i++)
        pk_perfetto_write_loss(&writer->job->out, &batch->losses[i]);
}

static struct pk_error *take_step(struct writer *writer, const struct pk_step *step)
{
    if (step->kind == PK_STEP_RUN_BEGIN)
        PK_TRY(pk_export_check_host(step, &writer->host));
    pk_timeline_step(&writer->timeline, step);
    if (step->kind == PK_STEP_BATCH)
        add_records(writer, step);
    else if (step->kind == PK_STEP_SEGMENT_END)
        pk_trace_decoder_forget(writer->decoder);
    else if (step->kind == PK_STEP_RUN_END)
        pk_perfetto_flush_calls(writer->tracks);
    pk_timeline_spans_step(&writer->source, step);
    pk_perfetto_flush_states(writer->states);
    if (writer->met_untimed)
        return pk_fail("a Perfetto trace needs the field time, which the input lacks; "
                       "--format firefox or pprof does without");
    return pk_output_flush(&writer->job->out);
}

struct pk_error *pk_export_perfetto(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit) struct writer writer = {.job = job, .message = PK_OUTPUT_IN_MEMORY};
    struct pk_timeline_options options = {.granularity = pk_export_granularity(job, 0),
                                          .calls = true,
                                          .leaves_only = job->options.no_stacks,
                                          .handler = add_sample,
                                          .context = &writer};
    pk_timeline_init(&writer.timeline, &options);
    writer.samples = pk_perfetto_samples_create(&job->out, &writer.timeline);
    writer.tracks = pk_perfetto_tracks_create(&job->out, &writer.timeline);
    writer.spans = pk_perfetto_spans_create(writer.tracks, &writer.source);
    writer.states = pk_perfetto_states_create(&job->out, &writer.timeline);
    writer.decoder = pk_trace_decoder_create();
    struct pk_timeline_spans_options spans = {.timeline = &writer.timeline,
                                              .selection = job->scan_options.selection,
                                              .details = PK_DETAIL_FIELDS,
                                              .with_outsiders = true,
                                              .ended = add_span,
                                              .opened = add_open_state,
                                              .context = &writer};
    PK_TRY(pk_timeline_spans_init(&writer.source, &spans));
    job->scan_options.keeps_whole = true;
    PK_TRY(pk_export_open(job, pk_timeline_wants(options.granularity, options.calls) |
                                   pk_timeline_spans_wants(&writer.source)));
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(job->scan, &step));
        PK_TRY(take_step(&writer, &step));
    } while (step.kind != PK_STEP_END);
    return NULL;
}
