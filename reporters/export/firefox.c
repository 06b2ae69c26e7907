/*
 * The Firefox Profiler's processed profile, in version 60: the first whose threads share their
 * stack tables. Times count from the start of each run.
 */
#include <inttypes.h>

#include "reporters/export/export.h"
#include "reporters/export/firefox_markers.h"
#include "reporters/export/firefox_tables.h"
#include "reporters/model/summary/program_name.h"
#include "reporters/view/json/json.h"
#include "reporters/view/table/header.h"

/* Of the thread that has the markers of a task without samples. */
#define NO_EVENT UINT32_MAX

struct sample {
    uint64_t elapsed_ns, period;
    uint32_t node;
};

struct thread_key {
    uint32_t event, run;
    int32_t pid, tid;
};

/* What the profiler shows as a thread: one event of one thread. */
struct thread {
    uint32_t event, task; /* the latest task, for its name */
    bool unordered;
    PK_VEC(struct sample) samples;
    struct pk_firefox_markers markers;
};

struct writer {
    struct pk_output *out;
    const struct pk_summary *summary;
    struct pk_timeline timeline;
    struct pk_timeline_spans spans;
    struct pk_firefox_schema schema;
    uint64_t start_ns; /* of the run */
    struct pk_rows thread_keys;
    PK_VEC(struct thread) threads; /* by key; some have no samples */
    pk_u32_vec thread_of_track;    /* plus 1 */
    uint32_t first_event;
    struct pk_map process_names; /* by run and pid */
};

static void writer_deinit(struct writer *writer)
{
    pk_timeline_deinit(&writer->timeline);
    pk_rows_deinit(&writer->thread_keys);
    pk_vec_each(thread, &writer->threads) {
        pk_vec_free(&thread->samples);
        pk_firefox_markers_deinit(&thread->markers);
    }
    pk_timeline_spans_deinit(&writer->spans);
    pk_strings_deinit(&writer->schema.keys);
    pk_vec_free(&writer->threads);
    pk_vec_free(&writer->thread_of_track);
    pk_map_deinit(&writer->process_names);
}

static uint32_t add_track(struct writer *writer, struct pk_track track)
{
    struct pk_timeline_thread task = pk_timeline_task(&writer->timeline, track.task);
    struct thread_key key = {track.event, task.run, task.pid, task.tid};
    uint32_t id = pk_rows_intern(&writer->thread_keys, &key, sizeof key);
    pk_vec_extend(&writer->threads, id + 1);
    writer->threads.items[id].event = track.event;
    writer->threads.items[id].task = track.task;
    writer->first_event = PK_MIN(writer->first_event, track.event);

    uint64_t process = pk_pair(task.run, (uint32_t)task.pid);
    if (task.comm && (task.pid == task.tid || !pk_map_get(&writer->process_names, process)))
        pk_map_put(&writer->process_names, process, task.comm);
    return id;
}

static void add_sample(void *context, const struct pk_step *step,
                       const struct pk_timeline_sample *sample)
{
    struct writer *writer = context;
    pk_vec_extend(&writer->thread_of_track, sample->track + 1);
    uint32_t *id = &writer->thread_of_track.items[sample->track];
    if (!*id)
        *id = add_track(writer, pk_timeline_track(&writer->timeline, sample->track)) + 1;

    struct thread *thread = &writer->threads.items[*id - 1];
    size_t count = thread->samples.count;
    /* The profiler needs times: samples without any stand a millisecond apart. */
    uint64_t elapsed_ns =
        sample->time_ns == PK_NO_TIME ? count * PK_NS_PER_MS : pk_timeline_elapsed_ns(step, sample);
    thread->unordered |= count && thread->samples.items[count - 1].elapsed_ns > elapsed_ns;
    pk_vec_push(&thread->samples, (struct sample){elapsed_ns, sample->cost.period, sample->node});
}

static void add_span(void *context, const struct pk_span *span, uint32_t task)
{
    struct writer *writer = context;
    if (span->is_partial && !span->duration_ns)
        return;
    uint32_t id = add_track(writer, (struct pk_track){.event = NO_EVENT, .task = task});
    pk_firefox_add_marker(&writer->threads.items[id].markers, &writer->schema, &writer->spans, span,
                          writer->start_ns);
}

/* A task's markers go with its samples of the earliest event, if it has any. */
static void place_markers(struct writer *writer)
{
    const struct thread_key *keys = writer->thread_keys.items;
    PK_AUTO_FREE struct thread **places = pk_alloc(writer->threads.count + 1, sizeof(void *));
    PK_CLEANUP(pk_map_deinit) struct pk_map sources = {0};
    for (uint32_t id = 0; id < writer->threads.count; id++)
        if (writer->threads.items[id].markers.rows.count)
            pk_map_put(&sources, pk_pair(keys[id].run, (uint32_t)keys[id].tid), id);
    for (uint32_t id = 0; id < writer->threads.count; id++) {
        struct thread *thread = &writer->threads.items[id];
        uint64_t source = thread->samples.count
                              ? pk_map_get(&sources, pk_pair(keys[id].run, (uint32_t)keys[id].tid))
                              : 0;
        if (source && (!places[source] || thread->event < places[source]->event))
            places[source] = thread;
    }
    for (uint32_t id = 0; id < writer->threads.count; id++) {
        if (!places[id])
            continue;
        places[id]->markers = writer->threads.items[id].markers;
        writer->threads.items[id].markers = (struct pk_firefox_markers){0};
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->elapsed_ns != b->elapsed_ns ? PK_COMPARE(a->elapsed_ns, b->elapsed_ns)
                                          : PK_COMPARE(a->node, b->node);
}

static void write_samples(struct pk_output *out, struct thread *thread,
                          const struct pk_event *event)
{
    bool period_is_time = strcmp(event->unit, "ns") == 0;
    if (thread->unordered)
        pk_vec_sort(&thread->samples, compare_samples);
    const struct sample *rows = thread->samples.items;
    size_t count = thread->samples.count;
    pk_firefox_begin_table(out, "samples", count);
    pk_json_text_member(out, "weightType", period_is_time ? "tracing-ms" : "samples");
    PK_JSON_COLUMN(out, "stack", count, i, pk_output_u64(out, rows[i].node));
    PK_JSON_COLUMN(out, "time", count, i, pk_firefox_write_ms(out, rows[i].elapsed_ns));
    PK_JSON_COLUMN(out, "weight", count, i,
                   (period_is_time ? pk_firefox_write_ms : pk_output_u64)(out, rows[i].period));
    if (strstr(event->name, "-clock"))
        PK_JSON_COLUMN(out, "threadCPUDelta", count, i, pk_output_u64(out, rows[i].period));
    pk_output_char(out, '}');
}

/* Ids must be unique, so those of later runs and events get a suffix. */
static void write_identity(const struct writer *writer, const struct thread *thread,
                           const char *event)
{
    struct pk_timeline_thread task = pk_timeline_task(&writer->timeline, thread->task);
    const char *comm = pk_timeline_comm(&writer->timeline, thread->task);
    bool first_event = thread->event == writer->first_event || thread->event == NO_EVENT;
    PK_AUTO_FREE char *run = task.run ? pk_format(".%" PRIu32, task.run + 1) : pk_strdup("");
    PK_AUTO_FREE char *suffix = first_event ? pk_strdup("") : pk_format(" (%s)", event);
    PK_AUTO_FREE char *name = pk_format("%s%s", comm ? comm : "thread", suffix);
    PK_AUTO_FREE char *pid = pk_format("%" PRId32 "%s", task.pid, run);
    PK_AUTO_FREE char *tid = pk_format("%" PRId32 "%s%s", task.tid, run, suffix);
    uint64_t process = pk_map_get(&writer->process_names, pk_pair(task.run, (uint32_t)task.pid));

    pk_json_text_member(writer->out, "name", name);
    pk_json_text_member(writer->out, "pid", pid);
    pk_json_text_member(writer->out, "tid", tid);
    pk_json_text_member(
        writer->out, "processName",
        pk_strings_get(&writer->timeline.tree.named_frames.texts, (uint32_t)process).data);
    pk_json_flag_member(writer->out, "isMainThread", first_event && task.pid == task.tid);
}

static void write_thread(const struct writer *writer, struct thread *thread)
{
    static const struct pk_event none = {.name = "", .unit = ""};
    const struct pk_event *event =
        thread->event == NO_EVENT ? &none : pk_timeline_event(writer->summary, thread->event);
    pk_output_text(writer->out,
                   "{\"processType\": \"default\", \"processStartupTime\": 0, "
                   "\"processShutdownTime\": null, \"registerTime\": 0, \"unregisterTime\": null, "
                   "\"pausedRanges\": []");
    write_identity(writer, thread, event->name);
    write_samples(writer->out, thread, event);
    pk_firefox_write_markers(writer->out, &thread->markers);
    pk_output_text(writer->out, "}\n");
}

static uint64_t interval_ns(const struct pk_summary *summary)
{
    pk_vec_each(event, &summary->events)
        if (event->samples && event->period >= event->samples && !strcmp(event->event.unit, "ns"))
            return event->period / event->samples;
    return PK_NS_PER_MS;
}

static void write_note(struct pk_output *out, const char *note)
{
    pk_output_text(out, "{\"label\": \"Note\", \"format\": \"string\"");
    pk_json_text_member(out, "value", note);
    pk_output_char(out, '}');
}

static void write_meta(struct pk_output *out, const struct pk_summary *summary,
                       const struct pk_firefox_schema *schema)
{
    const struct pk_run *run = summary->runs.count ? &summary->runs.items[0].run : NULL;
    PK_AUTO_FREE char *program = run ? pk_program_name(run) : NULL;
    pk_output_text(out, "{\"preprocessedProfileVersion\": 60, \"version\": 32, "
                        "\"importedFrom\": \"pkexport\", \"processType\": 0, \"stackwalk\": 1, "
                        "\"symbolicated\": true, \"symbolicationNotSupported\": true, "
                        "\"usesOnlyOneStackType\": true, \"sourceCodeIsNotOnSearchfox\": true, "
                        "\"sampleUnits\": {\"time\": \"ms\", \"eventDelay\": \"ms\", "
                        "\"threadCPUDelta\": \"ns\"}, "
                        "\"categories\": ");
    pk_output_text(out, pk_firefox_categories);
    pk_firefox_write_schema(out, schema);
    pk_json_text_member(out, "product", program ? program : summary->name);
    pk_json_key(out, "interval");
    pk_firefox_write_ms(out, interval_ns(summary));
    pk_json_key(out, "startTime");
    pk_firefox_write_ms(out, run ? run->wall_ns : 0);

    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_input(&header, NULL, summary);
    pk_output_text(out, ", \"extra\": [{\"label\": \"Recording\"");
    PK_JSON_COLUMN(out, "entries", header.lines.count, i, write_note(out, header.lines.items[i]));
    pk_output_text(out, "}]}");
}

struct pk_error *pk_export_firefox(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit) struct writer writer = {.out = &job->out, .first_event = UINT32_MAX};
    struct pk_timeline_options options = {.granularity =
                                              pk_export_granularity(job, PK_GRANULARITY_LINES),
                                          .calls = true,
                                          .leaves_only = job->options.no_stacks,
                                          .handler = add_sample,
                                          .context = &writer};
    pk_timeline_init(&writer.timeline, &options);
    struct pk_timeline_spans_options spans = {.timeline = &writer.timeline,
                                              .selection = job->scan_options.selection,
                                              .details = PK_DETAIL_FIELDS,
                                              .ended = add_span,
                                              .context = &writer};
    PK_TRY(pk_timeline_spans_init(&writer.spans, &spans));
    job->scan_options.keeps_whole = true;
    PK_TRY(pk_export_open(job, pk_timeline_wants(options.granularity, options.calls) |
                                   pk_timeline_spans_wants(&writer.spans)));
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(job->scan, &step));
        writer.start_ns = step.run->start_ns;
        pk_timeline_step(&writer.timeline, &step);
        pk_timeline_spans_step(&writer.spans, &step);
    }
    place_markers(&writer);
    writer.summary = pk_scan_summary(job->scan);
    if (!writer.threads.count)
        return pk_export_nothing(job, "samples, function calls or spans");

    pk_json_begin_item(&job->out, true, "meta");
    write_meta(&job->out, writer.summary, &writer.schema);
    pk_firefox_write_tables(&job->out, &writer.timeline.tree);
    const char *separator = ", \"threads\": [\n";
    pk_vec_each(thread, &writer.threads) {
        if (thread->samples.count || thread->markers.rows.count) {
            pk_output_text(&job->out, separator);
            write_thread(&writer, thread);
            separator = ",";
        }
    }
    pk_output_text(&job->out, "]}\n");
    return NULL;
}
