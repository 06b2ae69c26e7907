/* One row a sample, written as it is read. */
#include "format/command/escape.h"
#include "format/command/wall_clock.h"
#include "reporters/export/export.h"
#include "reporters/export/folder.h"
#include "reporters/model/timeline/timeline.h"

static const char columns[] = "host,run_id,label,unix_ns,time_ns,ordinal,cpu,pid,tid,comm,event,"
                              "period,address,dso,build_id,symbol,file,line,stack\n";

/* The latest sample of a track. */
struct latest {
    uint64_t time_ns;
    uint64_t count; /* of the track's samples at that time */
};

struct writer {
    const struct pk_export *job;
    struct pk_output *out;
    struct pk_timeline timeline;
    struct pk_folder folder;
    struct pk_output stack;
    PK_VEC(struct latest) tracks;
};

static void writer_deinit(struct writer *writer)
{
    pk_timeline_deinit(&writer->timeline);
    pk_folder_deinit(&writer->folder);
    pk_output_deinit(&writer->stack);
    pk_vec_free(&writer->tracks);
}

/* Each writes a field and the comma after it. What is unknown is empty. */

static void write_text(struct writer *writer, const char *text)
{
    if (text)
        pk_escape_csv(writer->out, text, strlen(text), writer->job->options.raw);
    pk_output_char(writer->out, ',');
}

static void write_number(struct writer *writer, uint64_t value, bool known)
{
    if (known)
        pk_output_u64(writer->out, value);
    pk_output_char(writer->out, ',');
}

static void write_run(struct writer *writer, const struct pk_run *run)
{
    write_text(writer, run->host);
    pk_output_hex(writer->out, run->id[0], 16, '0');
    pk_output_hex(writer->out, run->id[1], 16, '0');
    pk_output_char(writer->out, ',');
    write_text(writer, writer->job->options.label);
}

/* The ordinal tells apart samples that agree in all else, so that a database can drop copies. */
static void write_times(struct writer *writer, const struct pk_run *run,
                        const struct pk_timeline_sample *sample)
{
    pk_vec_extend(&writer->tracks, sample->track + 1);
    struct latest *latest = &writer->tracks.items[sample->track];
    if (latest->time_ns != sample->time_ns)
        *latest = (struct latest){.time_ns = sample->time_ns};
    bool timed = sample->time_ns != PK_NO_TIME;
    bool has_wall = timed && run->wall_ns;
    write_number(writer, has_wall ? pk_run_unix_ns(run, sample->time_ns) : 0, has_wall);
    write_number(writer, sample->time_ns, timed);
    write_number(writer, latest->count++, true);
}

static void write_track(struct writer *writer, uint32_t id)
{
    struct pk_track track = pk_timeline_track(&writer->timeline, id);
    struct pk_timeline_thread task = pk_timeline_task(&writer->timeline, track.task);
    write_number(writer, track.cpu, track.cpu != PK_NO_CPU);
    write_number(writer, (uint64_t)task.pid, task.pid >= 0);
    write_number(writer, (uint64_t)task.tid, task.tid >= 0);
    write_text(writer, pk_timeline_comm(&writer->timeline, track.task));
    write_text(writer, pk_timeline_event(pk_scan_summary(writer->job->scan), track.event)->name);
}

static void write_leaf(struct writer *writer, uint32_t node)
{
    const struct pk_call_tree *tree = &writer->timeline.tree;
    struct pk_named_frame named_frame =
        pk_named_frames_get(&tree->named_frames, pk_call_tree_node(tree, node).named_frame);
    const uint32_t texts[] = {named_frame.dso, named_frame.build_id, named_frame.symbol,
                              named_frame.file};
    for (size_t i = 0; i < PK_COUNT(texts); i++)
        write_text(writer, pk_named_frames_text(&tree->named_frames, texts[i]));
    write_number(writer, named_frame.line, named_frame.line);
}

static void write_row(void *context, const struct pk_step *step,
                      const struct pk_timeline_sample *sample)
{
    struct writer *writer = context;
    write_run(writer, step->run);
    write_times(writer, step->run, sample);
    write_track(writer, sample->track);
    write_number(writer, sample->cost.period, true);
    uint32_t leaf = step->dictionary->stacks[sample->stack].frame;
    pk_output_text(writer->out, "0x");
    pk_output_hex(writer->out, pk_frame_address(step->dictionary, sample->thread, leaf), 0, '0');
    pk_output_char(writer->out, ',');
    write_leaf(writer, sample->node);

    writer->stack.text.count = 0;
    pk_fold_stack(&writer->folder, sample->node, &writer->stack);
    pk_escape_csv(writer->out, writer->stack.text.items, writer->stack.text.count,
                  writer->job->options.raw);
    pk_output_char(writer->out, '\n');
}

struct pk_error *pk_export_csv(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit)
    struct writer writer = {.job = job, .out = &job->out, .stack = PK_OUTPUT_IN_MEMORY};
    struct pk_timeline_options options = {.granularity =
                                              pk_export_granularity(job, PK_GRANULARITY_LINES),
                                          .leaves_only = job->options.no_stacks,
                                          .handler = write_row,
                                          .context = &writer};
    pk_timeline_init(&writer.timeline, &options);
    writer.folder.tree = &writer.timeline.tree;
    PK_TRY(pk_export_open(job, pk_timeline_wants(options.granularity, false) | PK_WANT_ADDRESSES));
    pk_output_text(&job->out, columns);
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(job->scan, &step));
        pk_timeline_step(&writer.timeline, &step);
        PK_TRY(pk_output_flush(&job->out));
    } while (step.kind != PK_STEP_END);
    return pk_export_refuse_traces(job);
}
