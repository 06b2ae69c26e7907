/* What lies inside functions: their hot blocks, and the source text around their lines. */
#include <math.h>

#include "reporters/view/annotate/source_files.h"
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"
#include "reporters/view/table/table.h"

enum {
    CONTEXT_LINES = 2
};

static const double least_block_percent = 0.1;

/* As pkblocks ranks it. */
static double block_percent(const struct pk_event_blocks *event, const struct pk_block_cost *block)
{
    return event->is_ranked_by_time ? pk_percent(block->period, (double)event->total_period)
                                    : pk_percent((double)block->cost, (double)event->total_cost);
}

static bool is_hot(const struct pk_event_blocks *event, const struct pk_block_cost *block)
{
    bool is_one_sample = event->basis == PK_BASIS_SAMPLES && block->count == 1;
    return block->end.offset != PK_NO_OFFSET && !is_one_sample &&
           block_percent(event, block) >= least_block_percent;
}

static void write_block(struct pk_output *out, const struct pk_event_blocks *event,
                        const struct pk_block_cost *block)
{
    PK_AUTO_FREE char *range = pk_block_format_range(block);
    pk_section_shown(pk_json_key(out, "range"), range);
    pk_json_u64_member(out, "share", (uint64_t)llround(100 * block_percent(event, block)));
    pk_json_u64_member(out, "count", block->count);
    pk_json_u64_member(out, "cycles",
                       event->basis == PK_BASIS_CYCLES ? pk_block_average(block) : UINT64_MAX);
    pk_output_char(out, '}');
}

static void write_event_blocks(struct pk_output *out, const struct pk_flame *flame,
                               const struct pk_event_blocks *event)
{
    size_t written = 0;
    pk_json_flag_member(out, "sampled", event->basis == PK_BASIS_SAMPLES);
    pk_output_char(pk_json_key(out, "list"), '[');
    pk_vec_each(block, &event->blocks) {
        if (!is_hot(event, block))
            continue;
        uint32_t function =
            pk_flame_functions_find(&flame->functions, block->end.dso, block->end.symbol);
        if (!function)
            continue;
        pk_output_u64(pk_json_begin_item(out, !written++, "func"), function);
        write_block(out, event, block);
    }
    pk_output_text(out, "]}");
}

void pk_flame_write_blocks(const struct pk_flame *flame, struct pk_output *out)
{
    const struct pk_flame_side *side = &flame->sides[PK_FLAME_NEW];
    const struct pk_blocks *blocks = &flame->blocks;
    size_t written = 0;
    pk_section_begin_json(out, "blocks");
    pk_output_char(out, '[');
    for (size_t event = 0; event < blocks->events.count; event++) {
        uint32_t shown = side->shown_events.items[PK_TIMELINE_SAMPLED_EVENTS + event];
        const struct pk_event_blocks *joined =
            &blocks->events.items[pk_blocks_branch_event(blocks, event)];
        if (!shown)
            continue;
        pk_output_u64(pk_json_begin_item(out, !written++, "event"), shown - 1);
        write_event_blocks(out, flame,
                           joined->is_ranked_by_time ? joined : &blocks->events.items[event]);
    }
    pk_output_char(out, ']');
    pk_section_end(out);
}

/* A file that changed after the last run ended is not what ran. */
static uint64_t last_end_ns(const struct pk_summary *summary)
{
    uint64_t end_ns = 0;
    pk_vec_each(run, &summary->runs)
        end_ns = PK_MAX(end_ns, pk_run_wall_end_ns(run));
    return end_ns;
}

static void write_lines_around(struct pk_output *out, struct pk_source_files *files,
                               struct pk_map *written, const char *path, struct pk_named_frame at)
{
    uint32_t first = at.line - PK_MIN(at.line, (uint32_t)CONTEXT_LINES);
    for (uint32_t line = first; line - first <= at.line - first + CONTEXT_LINES; line++) {
        const char *text = pk_source_files_line(files, path, line);
        if (!text || pk_map_get(written, pk_pair(at.file, line)))
            continue;
        pk_section_shown(pk_json_begin_item(out, !written->count, "file"), path);
        pk_json_u64_member(out, "line", line);
        pk_section_shown(pk_json_key(out, "text"), text);
        pk_output_char(out, '}');
        pk_map_put(written, pk_pair(at.file, line), true);
    }
}

static void write_problems(struct pk_output *out, const struct pk_source_files *files)
{
    size_t written = 0;
    pk_output_char(out, '[');
    for (uint32_t id = 0; id < files->files.count; id++) {
        if (!files->files.items[id].problem)
            continue;
        pk_section_shown(pk_json_begin_item(out, !written++, "file"),
                         pk_strings_get(&files->paths, id).data);
        pk_section_shown(pk_json_key(out, "problem"), files->files.items[id].problem);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

void pk_flame_write_source(const struct pk_flame *flame, struct pk_output *out)
{
    const struct pk_flame_side *side = &flame->sides[PK_FLAME_NEW];
    const struct pk_named_frames *frames = &side->timeline.tree.named_frames;
    PK_CLEANUP(pk_source_files_deinit)
    struct pk_source_files files = {
        .folder = flame->options.source_dir,
        .symfs = flame->options.symfs,
        .built_ns = flame->options.newer_source ? UINT64_MAX : last_end_ns(side->summary)};
    PK_CLEANUP(pk_map_deinit) struct pk_map written = {0};
    pk_section_begin_json(out, "source");
    pk_output_char(pk_json_begin_item(out, true, "lines"), '[');
    for (uint32_t id = 0; id < pk_named_frames_count(frames); id++) {
        struct pk_named_frame frame = pk_named_frames_get(frames, id);
        if (frame.line)
            write_lines_around(out, &files, &written, pk_named_frames_text(frames, frame.file),
                               frame);
    }
    pk_output_char(out, ']');
    write_problems(pk_json_key(out, "problems"), &files);
    pk_output_char(out, '}');
    pk_section_end(out);
}
