/* pprof's profile.proto, gzipped: a sample for each stack of each thread and event. */
#define ZLIB_CONST
#include <stdio.h>
#include <zlib.h>

#include "reporters/export/export.h"
#include "reporters/export/pprof_tables.h"
#include "reporters/model/profile/code_class.h"
#include "reporters/model/timeline/timeline.h"
#include "reporters/view/table/header.h"

enum {
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    GZIP_BLOCK_SIZE = 64 << 10,
};

/* A track without its CPU. Its event is the timeline's, so it is never the row of zeros. */
struct group {
    uint32_t event, task;
};

struct writer {
    const struct pk_export *job;
    const struct pk_summary *summary;
    struct pk_timeline timeline;
    struct pk_rows groups;
    pk_u32_vec group_of_track;
    struct pk_tally tally; /* by group and node: each entry is what pprof calls a sample */

    struct pk_pprof_tables tables;
    pk_u32_vec column_of_event; /* of its sample count; its period follows */
    PK_VEC(int64_t) values;
    struct pk_output labels; /* encoded, for each task in turn */
    pk_u64_vec labels_start; /* by task, and then their end */
    pk_u64_vec locations;
    struct pk_output sample;
    struct pk_output body; /* not yet compressed */
    z_stream gzip;
};

static void writer_deinit(struct writer *writer)
{
    pk_timeline_deinit(&writer->timeline);
    pk_rows_deinit(&writer->groups);
    pk_vec_free(&writer->group_of_track);
    pk_tally_deinit(&writer->tally);
    pk_pprof_tables_deinit(&writer->tables);
    pk_vec_free(&writer->column_of_event);
    pk_vec_free(&writer->values);
    pk_output_deinit(&writer->labels);
    pk_vec_free(&writer->labels_start);
    pk_vec_free(&writer->locations);
    pk_output_deinit(&writer->sample);
    pk_output_deinit(&writer->body);
    deflateEnd(&writer->gzip);
}

static struct group group_of(const struct writer *writer, const struct pk_tally_entry *entry)
{
    return ((const struct group *)writer->groups.items)[entry->group];
}

static void add_sample(void *context, const struct pk_step *step,
                       const struct pk_timeline_sample *sample)
{
    (void)step;
    struct writer *writer = context;
    pk_vec_extend(&writer->group_of_track, sample->track + 1);
    uint32_t *group = &writer->group_of_track.items[sample->track];
    if (!*group) {
        struct pk_track track = pk_timeline_track(&writer->timeline, sample->track);
        *group = pk_rows_intern(&writer->groups, &(struct group){track.event, track.task},
                                sizeof(struct group));
    }
    pk_tally_add_one(&writer->tally, *group, sample->node, sample->cost);
}

static void compress_body(struct writer *writer, struct pk_output *out, int flush)
{
    z_stream *gzip = &writer->gzip;
    gzip->next_in = (const Bytef *)writer->body.text.items;
    gzip->avail_in = (uInt)writer->body.text.count;
    do {
        gzip->next_out = (Bytef *)pk_output_claim(out, GZIP_BLOCK_SIZE);
        gzip->avail_out = GZIP_BLOCK_SIZE;
        deflate(gzip, flush);
        out->text.count -= gzip->avail_out;
    } while (!gzip->avail_out);
    writer->body.text.count = 0;
}

/* ---- Samples. Each is joined from parts that are encoded once. ---- */

#define WRITE_SAMPLE_PART(out, ...) \
    PK_PPROF_WRITE(out, Pprof__Sample, pprof__sample__descriptor, __VA_ARGS__)

static void encode_label(struct writer *writer, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = pk_pprof_string(&writer->tables, key);
    label.str = pk_pprof_string(&writer->tables, value);
    WRITE_SAMPLE_PART(&writer->labels, .n_label = 1, .label = (Pprof__Label *[]){&label});
}

/* Ids are text, since pprof would scale a number and drop a 0. */
static void encode_id(struct writer *writer, const char *key, int32_t id, bool lacked)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", id);
    encode_label(writer, key, lacked || id == PK_NO_PID ? NULL : digits);
}

static void encode_labels(struct writer *writer)
{
    pk_vec_push(&writer->labels_start, 0);
    for (uint32_t id = 0; id < writer->timeline.tasks.count; id++) {
        struct pk_timeline_thread task = pk_timeline_task(&writer->timeline, id);
        const struct pk_run *run = &writer->summary->runs.items[task.run].run;
        encode_label(writer, "comm", pk_timeline_comm(&writer->timeline, id));
        encode_id(writer, "pid", task.pid, run->lacks & PK_FIELD_PID);
        encode_id(writer, "tid", task.tid, run->lacks & PK_FIELD_TID);
        encode_label(writer, "host", run->host);
        encode_label(writer, "label", writer->job->options.label);
        pk_vec_push(&writer->labels_start, writer->labels.text.count);
    }
}

/* writer->sample holds the locations. */
static void write_sample(struct writer *writer, struct group group, struct pk_cost cost)
{
    struct pk_output *sample = &writer->sample;
    size_t locations_size = sample->text.count;
    const uint64_t *labels = &writer->labels_start.items[group.task];
    pk_output_bytes(sample, pk_output_string(&writer->labels) + labels[0], labels[1] - labels[0]);
    int64_t *values = writer->values.items + writer->column_of_event.items[group.event];
    values[0] = (int64_t)cost.samples;
    values[1] = (int64_t)cost.period;
    WRITE_SAMPLE_PART(sample, .n_value = writer->values.count, .value = writer->values.items);
    values[0] = values[1] = 0;
    PK_PPROF_WRITE(&writer->body, Pprof__EncodedSample, pprof__encoded_sample__descriptor,
                   .sample = {sample->text.count, (uint8_t *)sample->text.items});
    sample->text.count = locations_size;
}

/* Node by node, so that a stack is encoded once. */
static void write_samples(struct writer *writer, struct pk_output *out)
{
    const struct pk_tally_entry *entries = writer->tally.entries.items;
    size_t count = writer->tally.entries.count;
    size_t node_count = pk_call_tree_count(&writer->timeline.tree);
    /* Entries count from 1 in these lists. */
    PK_AUTO_FREE uint32_t *last_of_node = pk_alloc(node_count, sizeof *last_of_node);
    PK_AUTO_FREE uint32_t *earlier = pk_alloc(count + 1, sizeof *earlier);
    for (uint32_t id = 1; id <= count; id++) {
        earlier[id] = last_of_node[entries[id - 1].stack];
        last_of_node[entries[id - 1].stack] = id;
    }
    for (uint32_t node = 1; node < node_count && !out->errnum; node++) {
        if (!last_of_node[node])
            continue;
        pk_pprof_stack(&writer->tables, node, &writer->locations);
        writer->sample.text.count = 0;
        WRITE_SAMPLE_PART(&writer->sample, .n_location_id = writer->locations.count,
                          .location_id = writer->locations.items);
        for (uint32_t id = last_of_node[node]; id; id = earlier[id]) {
            write_sample(writer, group_of(writer, &entries[id - 1]), entries[id - 1].cost);
            if (writer->body.text.count >= GZIP_BLOCK_SIZE)
                compress_body(writer, out, Z_NO_FLUSH);
        }
    }
}

/* ---- The profile ---- */

static void write_event(struct writer *writer, const struct pk_event *about, struct pk_cost cost)
{
    bool first = !writer->values.count;
    PK_AUTO_FREE char *count_name = pk_format("%s-samples", about->name);
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, period = PPROF__VALUE_TYPE__INIT;
    /* Each name must be its own, and the one event of folded stacks is called "samples". */
    count.type = pk_pprof_string(
        &writer->tables, first && strcmp(about->name, "samples") != 0 ? "samples" : count_name);
    count.unit = pk_pprof_string(&writer->tables, "count");
    period.type = pk_pprof_string(&writer->tables, about->name);
    period.unit =
        pk_pprof_string(&writer->tables, strcmp(about->unit, "ns") == 0 ? "nanoseconds" : "count");
    PK_PPROF_WRITE_PROFILE(&writer->body, .n_sample_type = 2,
                           .sample_type = (Pprof__ValueType *[]){&count, &period});
    if (first)
        PK_PPROF_WRITE_PROFILE(&writer->body, .default_sample_type = period.type,
                               .period_type = &period,
                               .period = (int64_t)(cost.period / PK_MAX(cost.samples, 1U)));
    pk_vec_extend(&writer->values, writer->values.count + 2);
}

/* The sampled events, then the calls. */
static void write_events(struct writer *writer)
{
    size_t count = PK_TIMELINE_SAMPLED_EVENTS + writer->summary->events.count;
    PK_AUTO_FREE struct pk_cost *costs = pk_alloc(count, sizeof *costs);
    PK_AUTO_FREE bool *met = pk_alloc(count, sizeof *met);
    pk_vec_each(entry, &writer->tally.entries) {
        pk_cost_add(&costs[group_of(writer, entry).event], entry->cost);
        met[group_of(writer, entry).event] = true;
    }
    pk_vec_extend(&writer->column_of_event, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t event = (uint32_t)((PK_TIMELINE_SAMPLED_EVENTS + i) % count);
        writer->column_of_event.items[event] = (uint32_t)writer->values.count;
        if (met[event])
            write_event(writer, pk_timeline_event(writer->summary, event), costs[event]);
    }
    if (!writer->values.count)
        write_event(writer, &(struct pk_event){.name = "none", .unit = ""}, (struct pk_cost){0});
}

static void write_origin(struct writer *writer)
{
    uint64_t duration_ns = 0;
    pk_vec_each(run, &writer->summary->runs)
        duration_ns += run->first_ns == PK_NO_TIME ? 0 : run->last_ns - run->first_ns;
    uint64_t wall_ns = writer->summary->runs.count ? writer->summary->runs.items[0].run.wall_ns : 0;
    PK_PPROF_WRITE_PROFILE(&writer->body, .time_nanos = (int64_t)wall_ns,
                           .duration_nanos = (int64_t)duration_ns);

    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_caveats(&header, writer->summary);
    pk_vec_each(line, &header.lines)
        PK_PPROF_WRITE_PROFILE(&writer->body, .n_comment = 1,
                               .comment = (int64_t[]){pk_pprof_string(&writer->tables, *line)});
}

/* pprof calls a profile after its first mapping. */
static void write_main_mapping(struct writer *writer)
{
    const struct pk_call_tree *tree = &writer->timeline.tree;
    struct pk_named_frame hottest = {0};
    uint64_t most = 0;
    pk_vec_each(entry, &writer->tally.entries) {
        if (entry->cost.samples <= most)
            continue;
        uint32_t named_frame = pk_call_tree_node(tree, entry->stack).named_frame;
        if (pk_code_class_of(&tree->named_frames, named_frame) == PK_CODE_PROGRAM) {
            hottest = pk_named_frames_get(&tree->named_frames, named_frame);
            most = entry->cost.samples;
        }
    }
    pk_pprof_mapping(&writer->tables, &hottest);
}

static void write_profile(struct writer *writer, struct pk_output *out)
{
    pk_must(deflateInit2(&writer->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                         GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
    pk_pprof_tables_init(&writer->tables, &writer->timeline.tree, &writer->body);
    write_events(writer);
    write_origin(writer);
    write_main_mapping(writer);
    encode_labels(writer);
    write_samples(writer, out);
    pk_pprof_write_strings(&writer->tables);
    compress_body(writer, out, Z_FINISH);
}

struct pk_error *pk_export_pprof(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit)
    struct writer writer = {.job = job,
                            .labels = PK_OUTPUT_IN_MEMORY,
                            .sample = PK_OUTPUT_IN_MEMORY,
                            .body = PK_OUTPUT_IN_MEMORY};
    struct pk_timeline_options options = {
        .granularity = pk_export_granularity(job, PK_GRANULARITY_LINES | PK_GRANULARITY_ADDRESSES),
        .calls = true,
        .handler = add_sample,
        .context = &writer};
    pk_timeline_init(&writer.timeline, &options);
    PK_TRY(pk_export_open(job, pk_timeline_wants(options.granularity, options.calls)));
    PK_TRY(pk_timeline_read(&writer.timeline, job->scan));
    if (!writer.tally.entries.count)
        PK_TRY(pk_export_refuse_traces(job));
    writer.summary = pk_scan_summary(job->scan);
    write_profile(&writer, &job->out);
    return NULL;
}
