/* The HTML page: the files of web/, then the sections that web/sections.js describes. */
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

static const unsigned char page_source[] = {
#include "flame_page.inc"
};

/* Numbers the files of the named frames from 1, in order of first use. */
static uint64_t file_number(struct pk_map *files, uint32_t file)
{
    if (file && !pk_map_get(files, file))
        pk_map_put(files, file, files->count + 1);
    return pk_map_get(files, file);
}

static void write_places(struct pk_output *out, const struct pk_flame_side *side, size_t index)
{
    const struct pk_named_frames *frames = &side->timeline.tree.named_frames;
    PK_CLEANUP(pk_map_deinit) struct pk_map files = {0};
    size_t count = pk_named_frames_count(frames);
    pk_section_begin_table(out, "places", index, count);
    PK_SECTION_COLUMN(out, "func", PK_SECTION_PLAIN, count, i,
                      side->function_of_named_frame.items[i]);
    PK_SECTION_COLUMN(out, "file", PK_SECTION_PLAIN, count, i,
                      file_number(&files, pk_named_frames_get(frames, i).file));
    PK_SECTION_COLUMN(out, "line", PK_SECTION_PLAIN, count, i, pk_named_frames_get(frames, i).line);
    PK_SECTION_COLUMN(out, "inlined", PK_SECTION_PLAIN, count, i,
                      !!(pk_named_frames_get(frames, i).flags & PK_NAMED_FRAME_INLINED));
    pk_section_end(out);
}

static void write_nodes(struct pk_output *out, const struct pk_timeline *timeline, size_t index)
{
    const struct pk_call_tree *tree = &timeline->tree;
    uint32_t root = timeline->root;
    size_t count = pk_call_tree_count(tree) - root;
    pk_section_begin_table(out, "nodes", index, count);
    PK_SECTION_COLUMN(out, "up", PK_SECTION_PLAIN, count, i,
                      i ? root + i - pk_call_tree_node(tree, root + i).parent : 0);
    PK_SECTION_COLUMN(out, "place", PK_SECTION_PLAIN, count, i,
                      i ? pk_call_tree_node(tree, root + i).named_frame : 0);
    pk_section_end(out);
}

static void write_tracks(struct pk_output *out, const struct pk_flame_side *side, size_t index)
{
    const struct pk_track *tracks = (const struct pk_track *)side->timeline.tracks.items;
    size_t count = side->timeline.tracks.count;
    pk_section_begin_table(out, "tracks", index, count);
    PK_SECTION_COLUMN(out, "event", PK_SECTION_PLAIN, count, i,
                      side->shown_events.items[tracks[i].event]);
    PK_SECTION_COLUMN(out, "task", PK_SECTION_PLAIN, count, i, tracks[i].task);
    PK_SECTION_COLUMN(out, "cpu", PK_SECTION_PLAIN, count, i,
                      tracks[i].cpu == PK_NO_CPU ? 0 : tracks[i].cpu + 1);
    pk_section_end(out);
}

static void describe_files(struct pk_output *out, const struct pk_named_frames *named_frames)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map files = {0};
    PK_CLEANUP(pk_vec_free) pk_text_vec names = {0};
    pk_vec_push(&names, "");
    for (uint32_t id = 0; id < pk_named_frames_count(named_frames); id++) {
        uint32_t file = pk_named_frames_get(named_frames, id).file;
        if (file_number(&files, file) == names.count)
            pk_vec_push(&names, pk_named_frames_text(named_frames, file));
    }
    pk_section_all_shown(pk_json_key(out, "files"), &names);
}

static void describe_tasks(struct pk_output *out, const struct pk_flame_side *side)
{
    pk_json_key(out, "tasks");
    pk_output_char(out, '[');
    for (uint32_t id = 0; id < side->timeline.tasks.count; id++) {
        struct pk_timeline_thread task = pk_timeline_task(&side->timeline, id);
        const struct pk_run_summary *run = &side->summary->runs.items[task.run];
        pk_json_begin_item(out, id == 0, "tid");
        pk_output_signed(out, task.tid, 0);
        pk_output_signed(pk_json_key(out, "pid"), task.pid, 0);
        pk_section_name(pk_json_key(out, "comm"), pk_timeline_comm(&side->timeline, id));
        pk_json_u64_member(out, "run", run->number);
        pk_section_shown(pk_json_key(out, "host"), run->run.host);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_sides(struct pk_output *out, const struct pk_flame *flame)
{
    pk_output_char(out, '[');
    for (size_t i = 0; i < flame->side_count; i++) {
        const struct pk_flame_side *side = &flame->sides[i];
        pk_json_begin_item(out, i == 0, "runs");
        pk_output_u64(out, side->summary->runs.count);
        describe_files(out, &side->timeline.tree.named_frames);
        describe_tasks(out, side);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_events(struct pk_output *out, const struct pk_flame *flame)
{
    pk_output_char(out, '[');
    pk_vec_each(shown, &flame->events) {
        pk_json_begin_item(out, shown == flame->events.items, "name");
        pk_section_name(out, shown->event->name);
        pk_section_shown(pk_json_key(out, "unit"), shown->event->unit);
        pk_json_flag_member(out, "traced", shown->traced);
        pk_json_flag_member(out, "waits", pk_event_is_wait(shown->event));
        pk_json_flag_member(out, "records", shown->is_counted);
        pk_json_key(out, "runs");
        pk_output_printf(out, "[%zu, %zu]", shown->run_counts[PK_FLAME_NEW],
                         shown->run_counts[PK_FLAME_BASE]);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_legend(struct pk_output *out, const struct pk_flame_functions *functions)
{
    unsigned present = 0;
    pk_vec_each(function, &functions->list)
        present |= 1U << function->style;
    pk_json_key(out, "legend");
    pk_output_char(out, '[');
    for (unsigned i = 0, written = 0; i < PK_COUNT(pk_code_styles); i++) {
        if (!(present >> i & 1) || !pk_code_styles[i].name)
            continue;
        pk_json_begin_item(out, written++ == 0, "name");
        pk_json_text(out, pk_code_styles[i].name);
        pk_json_u64_member(out, "hue", pk_code_styles[i].hue);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe(struct pk_output *out, const struct pk_flame *flame)
{
    pk_json_begin_item(out, true, "title");
    pk_section_shown(out, flame->title);
    pk_section_all_shown(pk_json_key(out, "notes"), &flame->notes.lines);
    pk_json_flag_member(out, "inverted", flame->options.inverted);
    pk_json_flag_member(out, "noInline", flame->options.no_inline);
    pk_json_flag_member(out, "byShare", flame->by_share);
    bool timed = flame->sides[PK_FLAME_NEW].timed && flame->sides[flame->side_count - 1].timed;
    pk_json_u64_member(out, "sliceNs", timed ? flame->sides[PK_FLAME_NEW].cells.slice_ns : 0);
    describe_legend(out, &flame->functions);
    pk_output_char(out, '}');
}

static const struct {
    const char *name;
    void (*write)(struct pk_output *out, const struct pk_flame *flame);
} json_sections[] = {
    {"about", describe},
    {"events", describe_events},
    {"sides", describe_sides},
};

void pk_flame_write_page(const struct pk_flame *flame, struct pk_output *out)
{
    pk_output_bytes(out, page_source, sizeof page_source);
    for (size_t i = 0; i < PK_COUNT(json_sections); i++) {
        pk_section_begin_json(out, json_sections[i].name);
        json_sections[i].write(out, flame);
        pk_section_end(out);
    }
    for (size_t i = 0; i < flame->side_count; i++) {
        write_places(out, &flame->sides[i], i);
        write_nodes(out, &flame->sides[i].timeline, i);
        write_tracks(out, &flame->sides[i], i);
    }
    pk_flame_write_functions(flame, out);
    pk_flame_write_command(flame, out);
    if (!flame->left_out_blocks)
        pk_flame_write_blocks(flame, out);
    if (flame->options.source)
        pk_flame_write_source(flame, out);
    pk_flame_verdicts_write(&flame->verdicts, out);
    pk_flame_write_cells(flame, out);
    pk_flame_write_spans(flame, out);
    pk_output_text(out, "</html>\n");
}
