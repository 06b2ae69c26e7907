/* One row a sample, written as it is read. */
#include "format/command/escape.h"
#include "reporters/export/export.h"
#include "reporters/export/folder.h"
#include "reporters/model/timeline/feed.h"

static const char columns[] = "host,run_id,label,unix_ns,time_ns,ordinal,cpu,pid,tid,comm,event,"
                              "period,address,dso,build_id,symbol,file,line,stack\n";

/* The latest sample of a lane. */
struct latest {
    uint64_t time_ns;
    uint64_t count; /* of the lane's samples at that time */
};

struct writer {
    const struct pk_export *job;
    struct pk_output *out;
    struct pk_feed feed;
    struct pk_folder folder;
    struct pk_output stack;
    PK_VEC(struct latest) lanes;
};

static void writer_deinit(struct writer *writer)
{
    pk_feed_deinit(&writer->feed);
    pk_folder_deinit(&writer->folder);
    pk_output_deinit(&writer->stack);
    pk_vec_free(&writer->lanes);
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
                        const struct pk_moment *moment)
{
    pk_vec_extend(&writer->lanes, moment->lane + 1);
    struct latest *latest = &writer->lanes.items[moment->lane];
    if (latest->time_ns != moment->time_ns)
        *latest = (struct latest){.time_ns = moment->time_ns};
    bool timed = moment->time_ns != PK_NO_TIME;
    write_number(writer, run->wall_ns + moment->time_ns - run->start_ns, timed && run->wall_ns);
    write_number(writer, moment->time_ns, timed);
    write_number(writer, latest->count++, true);
}

static void write_lane(struct writer *writer, uint32_t id)
{
    struct pk_lane lane = pk_feed_lane(&writer->feed, id);
    struct pk_timeline_thread task = pk_feed_task(&writer->feed, lane.task);
    write_number(writer, lane.cpu, lane.cpu != PK_NO_CPU);
    write_number(writer, (uint64_t)task.pid, task.pid >= 0);
    write_number(writer, (uint64_t)task.tid, task.tid >= 0);
    write_text(writer, pk_feed_comm(&writer->feed, lane.task));
    write_text(writer, pk_feed_event(pk_scan_summary(writer->job->scan), lane.event)->name);
}

static void write_leaf(struct writer *writer, uint32_t node)
{
    const struct pk_call_tree *tree = &writer->feed.tree;
    struct pk_named_frame named_frame =
        pk_named_frames_get(&tree->named_frames, pk_call_tree_node(tree, node).named_frame);
    const uint32_t texts[] = {named_frame.dso, named_frame.build_id, named_frame.symbol,
                              named_frame.file};
    for (size_t i = 0; i < PK_COUNT(texts); i++)
        write_text(writer, pk_named_frames_text(&tree->named_frames, texts[i]));
    write_number(writer, named_frame.line, named_frame.line);
}

static void write_row(void *context, const struct pk_step *step, const struct pk_moment *moment)
{
    struct writer *writer = context;
    write_run(writer, step->run);
    write_times(writer, step->run, moment);
    write_lane(writer, moment->lane);
    write_number(writer, moment->period, true);
    uint32_t leaf = step->dictionary->stacks[moment->stack].frame;
    pk_output_text(writer->out, "0x");
    pk_output_hex(writer->out, pk_frame_address(step->dictionary, moment->thread, leaf), 0, '0');
    pk_output_char(writer->out, ',');
    write_leaf(writer, moment->node);

    writer->stack.text.count = 0;
    pk_fold_stack(&writer->folder, moment->node, &writer->stack);
    pk_escape_csv(writer->out, writer->stack.text.items, writer->stack.text.count,
                  writer->job->options.raw);
    pk_output_char(writer->out, '\n');
}

struct pk_error *pk_export_csv(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit)
    struct writer writer = {.job = job, .out = &job->out, .stack = PK_OUTPUT_IN_MEMORY};
    struct pk_feed_options options = {.granularity =
                                          pk_export_granularity(job, PK_GRANULARITY_LINES),
                                      .handler = write_row,
                                      .context = &writer};
    pk_feed_init(&writer.feed, &options);
    writer.folder.tree = &writer.feed.tree;
    PK_TRY(pk_export_open(job, pk_feed_wants(options.granularity, false) | PK_WANT_ADDRESSES));
    pk_output_text(&job->out, columns);
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(job->scan, &step));
        pk_feed_step(&writer.feed, &step);
        PK_TRY(pk_output_flush(&job->out));
    } while (step.kind != PK_STEP_END);
    return pk_export_refuse_traces(job);
}
