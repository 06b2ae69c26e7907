/* A Perfetto trace: samples, scheduling, function_graph slices, and other events as instants. */
#include "reporters/export/perfetto.h"

#include "format/writer/copier.h"
#include "reporters/export/export.h"
#include "reporters/model/calls/switches.h"

typedef Perfetto__GenericKernelTaskStateEvent__TaskState task_state;
#define STATE(name) PERFETTO__GENERIC_KERNEL_TASK_STATE_EVENT__TASK_STATE__TASK_STATE_##name

struct writer {
    struct pk_export *job;
    struct pk_timeline timeline;
    struct pk_whole_waits waits;
    struct pk_perfetto_samples *samples;
    struct pk_perfetto_tracks *tracks;
    struct pk_trace_decoder *decoder;
    struct pk_switch_fields switch_fields;
    struct pk_map running; /* by tid: its CPU plus 2, or 1 when it is on none */
    struct pk_output message;
    struct pk_arena arena;
    char *host;
    bool met_untimed;
};

/* A thread's move onto or off a CPU. */
struct change {
    uint64_t time_ns;
    uint32_t cpu;
    int32_t tid;
    struct pk_bytes comm;
    task_state state;
};

static void writer_deinit(struct writer *writer)
{
    pk_perfetto_samples_destroy(writer->samples);
    pk_perfetto_tracks_destroy(writer->tracks);
    pk_trace_decoder_destroy(writer->decoder);
    pk_whole_waits_deinit(&writer->waits);
    pk_timeline_deinit(&writer->timeline);
    pk_map_deinit(&writer->running);
    pk_output_deinit(&writer->message);
    pk_arena_deinit(&writer->arena);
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
        if (sample->is_wait)
            pk_whole_waits_add(&writer->waits, &writer->timeline, sample, sample->time_ns);
    }
}

/* A recording may tell of one switch twice, by a tracepoint and by a switch record. */
static bool is_news(struct writer *writer, const struct change *change)
{
    uint64_t now = change->state == STATE(RUNNING) ? (uint64_t)change->cpu + 2 : 1;
    bool news = pk_map_get(&writer->running, (uint32_t)change->tid) != now;
    pk_map_put(&writer->running, (uint32_t)change->tid, now);
    return news;
}

static void write_change(struct writer *writer, struct change change)
{
    if (change.tid <= 0 || change.cpu == PK_NO_CPU || change.time_ns == PK_NO_TIME ||
        !is_news(writer, &change))
        return;
    Perfetto__GenericKernelTaskStateEvent event = PERFETTO__GENERIC_KERNEL_TASK_STATE_EVENT__INIT;
    PK_SET(&event, cpu, (int32_t)change.cpu);
    PK_SET(&event, tid, change.tid);
    PK_SET(&event, state, change.state);
    event.comm = pk_protobuf_text(&writer->arena, change.comm.data, change.comm.size);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.generic_kernel_task_state_event = &event;
    pk_perfetto_write_packet(&writer->job->out, &packet, PK_PERFETTO_PLAIN_SEQUENCE,
                             change.time_ns);
    pk_arena_clear(&writer->arena);
}

static task_state state_off_cpu(bool still_runnable)
{
    return still_runnable ? STATE(RUNNABLE) : STATE(INTERRUPTIBLE_SLEEP);
}

static bool write_switch(struct writer *writer, const struct pk_trace_event *event)
{
    struct pk_switch found;
    if (!pk_trace_switch(writer->decoder, &writer->switch_fields, event, &found))
        return false;
    write_change(writer, (struct change){event->time_ns, event->cpu, found.previous_tid,
                                         found.previous_comm, state_off_cpu(found.still_runnable)});
    write_change(writer, (struct change){event->time_ns, event->cpu, found.next_tid,
                                         found.next_comm, STATE(RUNNING)});
    return true;
}

static void add_sideband(struct writer *writer, const struct pk_step *step,
                         const struct pk_sideband *record)
{
    if (record->type != PK_SIDEBAND_SWITCH)
        return;
    const struct pk_thread *thread = &step->dictionary->threads[record->thread];
    pk_perfetto_introduce(writer->tracks,
                          pk_timeline_task_of_thread(&writer->timeline, step, record->thread));
    task_state state = record->flags & PK_SIDEBAND_OUT
                           ? state_off_cpu(record->flags & PK_SIDEBAND_PREEMPT)
                           : STATE(RUNNING);
    write_change(writer, (struct change){record->time_ns, record->cpu, thread->tid,
                                         step->dictionary->strings[thread->comm], state});
}

static void add_trace(struct writer *writer, const struct pk_step *step,
                      const struct pk_trace *trace)
{
    struct pk_trace_event event = pk_event_of_trace(step->run, trace);
    if (event.event == PK_NO_EVENT || event.time_ns == PK_NO_TIME || write_switch(writer, &event) ||
        pk_event_is_graph(event.name))
        return;
    writer->message.text.count = 0;
    pk_trace_print_message(writer->decoder, &event, &writer->message);
    struct pk_track track = {.task =
                                 pk_timeline_task_of_thread(&writer->timeline, step, event.thread),
                             .cpu = event.cpu};
    struct pk_bytes text = {pk_output_string(&writer->message), writer->message.text.count};
    pk_perfetto_write_instant(writer->tracks, track, event.time_ns, event.name, text);
}

/* A sampled sched_switch tracepoint tells as much as a traced one. */
static void add_tracepoint_sample(struct writer *writer, const struct pk_step *step, size_t row)
{
    struct pk_sample sample = pk_batch_sample(step->batch, row);
    struct pk_trace_event event = pk_event_of_sample(step->run, &sample);
    write_switch(writer, &event);
}

static void add_records(struct writer *writer, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    pk_trace_decoder_update(writer->decoder, step->dictionary);
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch)) {
        enum pk_record_type type = pk_batch_iter_type(&at, batch);
        if (type == PK_RECORD_SAMPLE)
            add_tracepoint_sample(writer, step, at.rows[type]);
        else if (type == PK_RECORD_SIDEBAND)
            add_sideband(writer, step, &batch->sideband[at.rows[type]]);
        else if (type == PK_RECORD_TRACE)
            add_trace(writer, step, &batch->traces[at.rows[type]]);
        else
            pk_perfetto_write_loss(&writer->job->out, &batch->losses[at.rows[type]]);
    }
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
    else if (step->kind == PK_STEP_END)
        pk_whole_waits_flush(&writer->waits);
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
                                          .handler = add_sample,
                                          .context = &writer};
    pk_timeline_init(&writer.timeline, &options);
    writer.samples = pk_perfetto_samples_create(&job->out, &writer.timeline);
    writer.tracks = pk_perfetto_tracks_create(&job->out, &writer.timeline);
    writer.waits =
        (struct pk_whole_waits){.handler = pk_perfetto_write_wait, .context = writer.tracks};
    writer.decoder = pk_trace_decoder_create();
    writer.switch_fields = pk_switch_fields_of(writer.decoder);
    PK_TRY(pk_export_open(job, pk_timeline_wants(options.granularity, options.calls) |
                                   PK_WANT_ORDER | PK_WANT_SIDEBAND | PK_WANT_EXTRAS));
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(job->scan, &step));
        PK_TRY(take_step(&writer, &step));
    } while (step.kind != PK_STEP_END);
    return NULL;
}
