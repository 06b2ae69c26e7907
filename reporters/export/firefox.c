/*
 * The Firefox Profiler's processed profile, in version 60: the first whose threads share their
 * stack tables. Times count from the start of each run.
 */
#include <inttypes.h>

#include "reporters/export/export.h"
#include "reporters/export/firefox_tables.h"
#include "reporters/model/profile/code_class.h"
#include "reporters/model/summary/program_name.h"
#include "reporters/model/timeline/whole_waits.h"
#include "reporters/view/json/json.h"
#include "reporters/view/table/header.h"

enum {
    NS_PER_MS = 1000000,
    PHASE_INTERVAL = 1, /* of a marker that has a start and an end */
};

struct sample {
    uint64_t elapsed_ns, period;
    uint32_t node;
};

/* A whole wait. */
struct marker {
    uint64_t start_ns, end_ns;
    uint32_t name; /* text */
};

struct track_key {
    uint32_t event, run;
    int32_t pid, tid;
};

/* What the profiler shows as a thread: one event of one thread. */
struct track {
    uint32_t event, task; /* the latest task, for its name */
    bool unordered;
    PK_VEC(struct sample) samples;
    PK_VEC(struct marker) markers;
};

struct writer {
    struct pk_output *out;
    const struct pk_summary *summary;
    struct pk_feed feed;
    struct pk_whole_waits waits;
    struct pk_rows track_keys;
    PK_VEC(struct track) tracks; /* by key; some have no samples */
    pk_u32_vec track_of_lane;    /* plus 1 */
    uint32_t first_event;
    struct pk_map process_names; /* by run and pid */
};

static void writer_deinit(struct writer *writer)
{
    pk_feed_deinit(&writer->feed);
    pk_rows_deinit(&writer->track_keys);
    pk_vec_each(track, &writer->tracks) {
        pk_vec_free(&track->samples);
        pk_vec_free(&track->markers);
    }
    pk_whole_waits_deinit(&writer->waits);
    pk_vec_free(&writer->tracks);
    pk_vec_free(&writer->track_of_lane);
    pk_map_deinit(&writer->process_names);
}

static uint32_t add_lane(struct writer *writer, struct pk_lane lane)
{
    struct pk_timeline_thread task = pk_feed_task(&writer->feed, lane.task);
    struct track_key key = {lane.event, task.run, task.pid, task.tid};
    uint32_t id = pk_rows_intern(&writer->track_keys, &key, sizeof key);
    pk_vec_extend(&writer->tracks, id + 1);
    writer->tracks.items[id].event = lane.event;
    writer->tracks.items[id].task = lane.task;
    writer->first_event = PK_MIN(writer->first_event, lane.event);

    uint64_t process = pk_pair(task.run, (uint32_t)task.pid);
    if (task.comm && (task.pid == task.tid || !pk_map_get(&writer->process_names, process)))
        pk_map_put(&writer->process_names, process, task.comm);
    return id;
}

static void add_moment(void *context, const struct pk_step *step, const struct pk_moment *moment)
{
    struct writer *writer = context;
    pk_vec_extend(&writer->track_of_lane, moment->lane + 1);
    uint32_t *id = &writer->track_of_lane.items[moment->lane];
    if (!*id)
        *id = add_lane(writer, pk_feed_lane(&writer->feed, moment->lane)) + 1;

    struct track *track = &writer->tracks.items[*id - 1];
    size_t count = track->samples.count;
    /* The profiler needs times: samples without any stand a millisecond apart. */
    uint64_t elapsed_ns =
        moment->time_ns == PK_NO_TIME ? count * NS_PER_MS : pk_moment_elapsed_ns(step, moment);
    track->unordered |= count && track->samples.items[count - 1].elapsed_ns > elapsed_ns;
    pk_vec_push(&track->samples, (struct sample){elapsed_ns, moment->period, moment->node});
    if (moment->is_wait)
        pk_whole_waits_add(&writer->waits, &writer->feed, moment, elapsed_ns);
}

static void add_wait(void *context, const struct pk_whole_wait *wait)
{
    struct writer *writer = context;
    struct track *track = &writer->tracks.items[writer->track_of_lane.items[wait->lane] - 1];
    uint32_t name =
        pk_strings_intern_text(&writer->feed.tree.named_frames.texts, pk_whole_wait_name(wait));
    pk_vec_push(&track->markers,
                {pk_wait_start_ns(wait->end_ns, wait->length_ns), wait->end_ns, name});
}

static void write_ms(struct pk_output *out, uint64_t ns)
{
    pk_output_u64(out, ns / NS_PER_MS);
    if (ns % NS_PER_MS) {
        pk_output_char(out, '.');
        pk_output_decimal(out, ns % NS_PER_MS, 6, '0');
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->elapsed_ns != b->elapsed_ns ? PK_COMPARE(a->elapsed_ns, b->elapsed_ns)
                                          : PK_COMPARE(a->node, b->node);
}

static void write_samples(struct pk_output *out, struct track *track, const struct pk_event *event)
{
    bool period_is_time = strcmp(event->unit, "ns") == 0;
    if (track->unordered)
        pk_vec_sort(&track->samples, compare_samples);
    const struct sample *rows = track->samples.items;
    size_t count = track->samples.count;
    pk_firefox_begin_table(out, "samples", count);
    pk_json_text_member(out, "weightType", period_is_time ? "tracing-ms" : "samples");
    PK_JSON_COLUMN(out, "stack", count, i, pk_output_u64(out, rows[i].node));
    PK_JSON_COLUMN(out, "time", count, i, write_ms(out, rows[i].elapsed_ns));
    PK_JSON_COLUMN(out, "weight", count, i,
                   (period_is_time ? write_ms : pk_output_u64)(out, rows[i].period));
    if (strstr(event->name, "-clock"))
        PK_JSON_COLUMN(out, "threadCPUDelta", count, i, pk_output_u64(out, rows[i].period));
    pk_output_char(out, '}');
}

static void write_markers(struct pk_output *out, const struct track *track)
{
    const struct marker *rows = track->markers.items;
    size_t count = track->markers.count;
    pk_firefox_begin_table(out, "markers", count);
    PK_JSON_COLUMN(out, "name", count, i, pk_output_u64(out, rows[i].name));
    PK_JSON_COLUMN(out, "data", count, i, pk_json_null(out));
    PK_JSON_COLUMN(out, "startTime", count, i, write_ms(out, rows[i].start_ns));
    PK_JSON_COLUMN(out, "endTime", count, i, write_ms(out, rows[i].end_ns));
    PK_JSON_COLUMN(out, "phase", count, i, pk_output_u64(out, PHASE_INTERVAL));
    PK_JSON_COLUMN(out, "category", count, i, pk_output_u64(out, PK_CODE_OTHER));
    pk_output_char(out, '}');
}

/* Ids must be unique, so those of later runs and events get a suffix. */
static void write_identity(const struct writer *writer, const struct track *track,
                           const char *event)
{
    struct pk_timeline_thread task = pk_feed_task(&writer->feed, track->task);
    const char *comm = pk_feed_comm(&writer->feed, track->task);
    bool first_event = track->event == writer->first_event;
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
        pk_strings_get(&writer->feed.tree.named_frames.texts, (uint32_t)process).data);
    pk_json_flag_member(writer->out, "isMainThread", first_event && task.pid == task.tid);
}

static void write_track(const struct writer *writer, struct track *track)
{
    const struct pk_event *event = pk_feed_event(writer->summary, track->event);
    pk_output_text(writer->out,
                   "{\"processType\": \"default\", \"processStartupTime\": 0, "
                   "\"processShutdownTime\": null, \"registerTime\": 0, \"unregisterTime\": null, "
                   "\"pausedRanges\": []");
    write_identity(writer, track, event->name);
    write_samples(writer->out, track, event);
    write_markers(writer->out, track);
    pk_output_text(writer->out, "}\n");
}

static uint64_t interval_ns(const struct pk_summary *summary)
{
    pk_vec_each(event, &summary->events)
        if (event->samples && event->period >= event->samples && !strcmp(event->event.unit, "ns"))
            return event->period / event->samples;
    return NS_PER_MS;
}

static void write_note(struct pk_output *out, const char *note)
{
    pk_output_text(out, "{\"label\": \"Note\", \"format\": \"string\"");
    pk_json_text_member(out, "value", note);
    pk_output_char(out, '}');
}

static void write_meta(struct pk_output *out, const struct pk_summary *summary)
{
    const struct pk_run *run = summary->runs.count ? &summary->runs.items[0].run : NULL;
    PK_AUTO_FREE char *program = run ? pk_program_name(run) : NULL;
    pk_output_text(out, "{\"preprocessedProfileVersion\": 60, \"version\": 32, "
                        "\"importedFrom\": \"pkexport\", \"processType\": 0, \"stackwalk\": 1, "
                        "\"symbolicated\": true, \"symbolicationNotSupported\": true, "
                        "\"usesOnlyOneStackType\": true, \"sourceCodeIsNotOnSearchfox\": true, "
                        "\"sampleUnits\": {\"time\": \"ms\", \"eventDelay\": \"ms\", "
                        "\"threadCPUDelta\": \"ns\"}, "
                        "\"markerSchema\": [], \"categories\": ");
    pk_output_text(out, pk_firefox_categories);
    pk_json_text_member(out, "product", program ? program : summary->name);
    pk_json_key(out, "interval");
    write_ms(out, interval_ns(summary));
    pk_json_key(out, "startTime");
    write_ms(out, run ? run->wall_ns : 0);

    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_input(&header, NULL, summary);
    pk_output_text(out, ", \"extra\": [{\"label\": \"Recording\"");
    PK_JSON_COLUMN(out, "entries", header.lines.count, i, write_note(out, header.lines.items[i]));
    pk_output_text(out, "}]}");
}

struct pk_error *pk_export_firefox(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit) struct writer writer = {.out = &job->out, .first_event = UINT32_MAX};
    struct pk_feed_options options = {.granularity =
                                          pk_export_granularity(job, PK_GRANULARITY_LINES),
                                      .calls = true,
                                      .handler = add_moment,
                                      .context = &writer};
    pk_feed_init(&writer.feed, &options);
    writer.waits = (struct pk_whole_waits){.handler = add_wait, .context = &writer};
    PK_TRY(pk_export_open(job, pk_feed_wants(options.granularity, options.calls)));
    PK_TRY(pk_feed_read(&writer.feed, job->scan));
    pk_whole_waits_flush(&writer.waits);
    writer.summary = pk_scan_summary(job->scan);
    if (!writer.tracks.count)
        return pk_export_nothing(job, "samples or function calls");

    pk_json_begin_item(&job->out, true, "meta");
    write_meta(&job->out, writer.summary);
    pk_firefox_write_tables(&job->out, &writer.feed.tree);
    const char *separator = ", \"threads\": [\n";
    pk_vec_each(track, &writer.tracks) {
        if (track->samples.count) {
            pk_output_text(&job->out, separator);
            write_track(&writer, track);
            separator = ",";
        }
    }
    pk_output_text(&job->out, "]}\n");
    return NULL;
}
