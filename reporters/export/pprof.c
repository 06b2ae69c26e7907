/* pprof's profile.proto, gzipped: a sample for each stack of each thread and event. */
#include <inttypes.h>
#include <stdio.h>

#include "reporters/export/export.h"
#include "reporters/export/gzip.h"
#include "reporters/export/pprof_tables.h"
#include "reporters/model/profile/code_class.h"
#include "reporters/model/profile/profile.h"
#include "reporters/view/table/header.h"

struct writer {
    const struct pk_export *job;
    const struct pk_summary *summary;
    struct pk_profile profile; /* each node with a cost is what pprof calls a sample */

    struct pk_pprof_tables tables;
    pk_u32_vec column_of_event; /* of its sample count; its period follows */
    PK_VEC(int64_t) values;
    struct pk_output labels; /* encoded, for each context in turn */
    pk_u64_vec labels_start; /* by context, and then their end */
    pk_u64_vec locations;
    struct pk_output sample;
    struct pk_output body; /* not yet compressed */
    struct pk_gzip gzip;
};

static void writer_deinit(struct writer *writer)
{
    pk_profile_deinit(&writer->profile);
    pk_pprof_tables_deinit(&writer->tables);
    pk_vec_free(&writer->column_of_event);
    pk_vec_free(&writer->values);
    pk_output_deinit(&writer->labels);
    pk_vec_free(&writer->labels_start);
    pk_vec_free(&writer->locations);
    pk_output_deinit(&writer->sample);
    pk_output_deinit(&writer->body);
    pk_gzip_deinit(&writer->gzip);
}

static struct pk_context context_of(const struct writer *writer, size_t tag)
{
    return ((const struct pk_context *)writer->profile.contexts.items)[tag];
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

static void encode_labels(struct writer *writer)
{
    pk_vec_extend(&writer->labels_start, 2);
    for (size_t tag = 1; tag < writer->profile.contexts.count; tag++) {
        struct pk_context context = context_of(writer, tag);
        pk_vec_each(key, &writer->profile.grouping.keys) {
            struct pk_key_value value =
                pk_context_value(context, &writer->profile.grouping, key->name);
            /* Ids are text, since pprof would scale a number and drop a 0. */
            char digits[24];
            snprintf(digits, sizeof digits, "%" PRIu64, value.number);
            encode_label(writer, key->name,
                         value.kind == PK_KEY_VALUE_NUMBER ? digits : value.text);
        }
        encode_label(writer, "label", writer->job->options.label);
        pk_vec_push(&writer->labels_start, writer->labels.text.count);
    }
}

static void write_sample(struct writer *writer, uint32_t node, uint32_t tag)
{
    struct pk_output *sample = &writer->sample;
    struct pk_cost cost = writer->profile.self.items[node];
    size_t event = pk_context_event(context_of(writer, tag), writer->summary);
    int64_t *values = writer->values.items + writer->column_of_event.items[event];
    values[0] = (int64_t)cost.samples;
    values[1] = (int64_t)cost.period;
    pk_pprof_stack(&writer->tables, node, &writer->locations);
    sample->text.count = 0;
    WRITE_SAMPLE_PART(sample, .n_location_id = writer->locations.count,
                      .location_id = writer->locations.items, .n_value = writer->values.count,
                      .value = writer->values.items);
    values[0] = values[1] = 0;
    const uint64_t *labels = &writer->labels_start.items[tag];
    pk_output_bytes(sample, pk_output_string(&writer->labels) + labels[0], labels[1] - labels[0]);
    PK_PPROF_WRITE(&writer->body, Pprof__EncodedSample, pprof__encoded_sample__descriptor,
                   .sample = {sample->text.count, (uint8_t *)sample->text.items});
}

static void write_samples(struct writer *writer, struct pk_output *out)
{
    const struct pk_profile *profile = &writer->profile;
    PK_AUTO_FREE uint32_t *tags = pk_alloc(profile->self.count + 1, sizeof *tags);
    for (uint32_t id = 1; id < profile->self.count && !out->errnum; id++) {
        struct pk_node node = pk_call_tree_node(&profile->tree, id);
        tags[id] = node.parent ? tags[node.parent] : node.named_frame;
        if (profile->self.items[id].samples || profile->self.items[id].period)
            write_sample(writer, id, tags[id]);
        pk_gzip_add(&writer->gzip, &writer->body, out);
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
    size_t sampled = writer->summary->events.count, count = sampled + PK_CALL_EVENT_COUNT;
    PK_AUTO_FREE struct pk_cost *costs = pk_alloc(count, sizeof *costs);
    PK_AUTO_FREE bool *met = pk_alloc(count, sizeof *met);
    for (size_t tag = 1; tag < writer->profile.contexts.count; tag++) {
        size_t event = pk_context_event(context_of(writer, tag), writer->summary);
        pk_cost_add(&costs[event], writer->profile.cost_of_context.items[tag]);
        met[event] = true;
    }
    for (size_t event = 0; event < count; event++) {
        pk_vec_push(&writer->column_of_event, (uint32_t)writer->values.count);
        if (met[event])
            write_event(writer,
                        event < sampled ? &writer->summary->events.items[event].event
                                        : &pk_call_events[event - sampled],
                        costs[event]);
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
    const struct pk_profile *profile = &writer->profile;
    const struct pk_named_frames *named_frames = &profile->tree.named_frames;
    struct pk_named_frame hottest = {0};
    uint64_t most = 0;
    for (uint32_t id = 1; id < profile->self.count; id++) {
        uint32_t named_frame = pk_call_tree_node(&profile->tree, id).named_frame;
        if (profile->self.items[id].samples > most &&
            pk_code_class_of(named_frames, named_frame) == PK_CODE_PROGRAM) {
            hottest = pk_named_frames_get(named_frames, named_frame);
            most = profile->self.items[id].samples;
        }
    }
    pk_pprof_mapping(&writer->tables, &hottest);
}

static void write_profile(struct writer *writer, struct pk_output *out)
{
    pk_gzip_init(&writer->gzip);
    pk_pprof_tables_init(&writer->tables, &writer->profile.tree, &writer->body);
    write_events(writer);
    write_origin(writer);
    write_main_mapping(writer);
    encode_labels(writer);
    write_samples(writer, out);
    pk_pprof_write_strings(&writer->tables);
    pk_gzip_finish(&writer->gzip, &writer->body, out);
}

struct pk_error *pk_export_pprof(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit)
    struct writer writer = {.job = job,
                            .labels = PK_OUTPUT_IN_MEMORY,
                            .sample = PK_OUTPUT_IN_MEMORY,
                            .body = PK_OUTPUT_IN_MEMORY};
    struct pk_profile_options options = {
        .granularity = pk_export_granularity(job, PK_GRANULARITY_LINES | PK_GRANULARITY_ADDRESSES),
        .stacks = !job->options.no_stacks,
        .calls = true,
        .hides_keys = true};
    static const char *const labels[] = {"host", "comm", "pid", "tid"};
    for (size_t i = 0; i < PK_COUNT(labels); i++)
        pk_keys_put_last(&options.keys, labels[i]);
    pk_profile_init(&writer.profile, &options);
    PK_TRY(pk_export_open(job, pk_profile_wants(&options)));
    PK_TRY(pk_profile_read(&writer.profile, job->scan));
    if (!writer.profile.contexts.count)
        PK_TRY(pk_export_refuse_traces(job));
    writer.summary = pk_scan_summary(job->scan);
    write_profile(&writer, &job->out);
    return NULL;
}
