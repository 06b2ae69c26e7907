/*
 * The HTML page: the files of page/, then a JSON description, then the bulk as a stream of
 * numbers. page/recording.js reads the last two.
 */
#include "format/command/escape.h"
#include "reporters/view/page/flame.h"

#include "reporters/view/json/json.h"

static const unsigned char page_source[] = {
#include "flame_page.inc"
};

/* Five bits a character, lowest first, from '?' on, where nothing has a meaning in HTML. */
static inline void write_number(struct pk_output *out, uint64_t value)
{
    for (; value >= 32; value >>= 5)
        pk_output_char(out, (char)('?' + 32 + (value & 31)));
    pk_output_char(out, (char)('?' + value));
}

/* Numbers the files of the named frames from 1, in order of first use. */
static uint64_t file_number(struct pk_map *files, uint32_t file)
{
    if (file && !pk_map_get(files, file))
        pk_map_put(files, file, files->count + 1);
    return pk_map_get(files, file);
}

static void write_named_frames(struct pk_output *out, const struct pk_flame_side *side)
{
    const struct pk_named_frames *named_frames = &side->timeline.tree.named_frames;
    PK_CLEANUP(pk_map_deinit) struct pk_map files = {0};
    write_number(out, pk_named_frames_count(named_frames));
    for (uint32_t id = 0; id < pk_named_frames_count(named_frames); id++) {
        struct pk_named_frame named_frame = pk_named_frames_get(named_frames, id);
        write_number(out, side->function_of_named_frame.items[id]);
        write_number(out, file_number(&files, named_frame.file));
        write_number(out, named_frame.line);
        write_number(out, named_frame.flags & PK_NAMED_FRAME_INLINED);
    }
}

static size_t node_count(const struct pk_timeline *timeline)
{
    return pk_call_tree_count(&timeline->tree) - timeline->root;
}

static void write_nodes(struct pk_output *out, const struct pk_timeline *timeline)
{
    write_number(out, node_count(timeline));
    for (uint32_t id = timeline->root + 1; id < pk_call_tree_count(&timeline->tree); id++) {
        struct pk_node node = pk_call_tree_node(&timeline->tree, id);
        write_number(out, id - node.parent);
        write_number(out, node.named_frame);
    }
}

static void write_tracks(struct pk_output *out, const struct pk_flame_side *side)
{
    write_number(out, side->timeline.tracks.count);
    for (uint32_t id = 0; id < side->timeline.tracks.count; id++) {
        struct pk_track track = pk_timeline_track(&side->timeline, id);
        write_number(out, side->shown_events.items[track.event]);
        write_number(out, track.task);
        write_number(out, track.cpu == PK_NO_CPU ? 0 : track.cpu + 1);
    }
}

/* A cell's period is left out when its samples have the period that its track last had. */
static void write_cells(struct pk_output *out, const struct pk_flame_side *side)
{
    PK_AUTO_FREE uint64_t *last_periods =
        pk_alloc(side->timeline.tracks.count + 1, sizeof(uint64_t));
    uint64_t slice = 0;
    write_number(out, side->cells.list.count);
    pk_vec_each(cell, &side->cells.list) {
        write_number(out, cell->slice >= slice ? 2 * (cell->slice - slice)
                                               : 2 * (slice - cell->slice) - 1);
        slice = cell->slice;
        write_number(out, cell->track);
        write_number(out, cell->node - side->timeline.root);
        bool own_period = cell->period != cell->samples * last_periods[cell->track];
        write_number(out, (uint64_t)cell->samples * 2 + own_period);
        if (own_period)
            write_number(out, cell->period);
        if (own_period && cell->samples)
            last_periods[cell->track] = cell->period / cell->samples;
    }
}

static void write_wait_cells(struct pk_output *out, const struct pk_flame_side *side)
{
    write_number(out, side->cells.waits.list.count);
    pk_vec_each(cell, &side->cells.waits.list) {
        write_number(out, cell->slice + cell->span - 1);
        write_number(out, cell->span - 1);
        write_number(out, cell->track);
        write_number(out, cell->node - side->timeline.root);
        /* A call is counted once, where it returns, and not for each stretch of its self time. */
        bool is_call = pk_timeline_track(&side->timeline, cell->track).event == PK_TIMED_CALLS;
        write_number(out, is_call ? 0 : cell->begun);
        write_number(out, is_call ? 0 : cell->entering);
        write_number(out, cell->period);
    }
}

/* A name as the terminal and the SVG show it, so that it cannot reorder the text around it. */
static void write_shown(struct pk_output *out, const char *text)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output shown = PK_OUTPUT_IN_MEMORY;
    if (text)
        pk_escape_plain(&shown, text, strlen(text));
    pk_json_text(out, text ? pk_output_string(&shown) : NULL);
}

static void write_all_shown(struct pk_output *out, const pk_text_vec *texts)
{
    PK_JSON_ARRAY(out, ", ", texts->count, i, write_shown(out, texts->items[i]));
}

/*
 * A name that the page also puts in options. Where it is not shown as it is, the member "word" has
 * it as a shell takes it.
 */
static void write_selectable(struct pk_output *out, const char *text)
{
    write_shown(out, text);
    if (!text)
        return;
    PK_CLEANUP(pk_output_deinit) struct pk_output word = PK_OUTPUT_IN_MEMORY;
    pk_escape_plain(&word, text, strlen(text));
    if (strcmp(pk_output_string(&word), text) == 0)
        return;
    word.text.count = 0;
    pk_output_text(&word, "$'");
    for (; *text; text++) {
        if (*text == '\\' || *text == '\'')
            pk_output_char(&word, '\\');
        pk_escape_plain(&word, text, 1);
    }
    pk_output_char(&word, '\'');
    pk_json_text_member(out, "word", pk_output_string(&word));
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
    write_all_shown(pk_json_key(out, "files"), &names);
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
        write_selectable(pk_json_key(out, "comm"), pk_timeline_comm(&side->timeline, id));
        pk_json_u64_member(out, "run", run->number);
        write_shown(pk_json_key(out, "host"), run->run.host);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_sides(struct pk_output *out, const struct pk_flame *flame)
{
    uint64_t nodes = 0, cells = 0;
    bool timed = true;
    pk_json_key(out, "sides");
    pk_output_char(out, '[');
    for (size_t i = 0; i < flame->side_count; i++) {
        const struct pk_flame_side *side = &flame->sides[i];
        pk_json_begin_item(out, i == 0, "runs");
        pk_output_u64(out, side->summary->runs.count);
        describe_files(out, &side->timeline.tree.named_frames);
        describe_tasks(out, side);
        pk_output_char(out, '}');
        nodes += node_count(&side->timeline);
        cells += side->cells.list.count + side->cells.waits.list.count;
        timed &= side->timed;
    }
    pk_output_char(out, ']');
    pk_json_u64_member(out, "nodeCount", nodes);
    pk_json_u64_member(out, "cellCount", cells);
    pk_json_u64_member(out, "sliceNs", timed ? flame->sides[PK_FLAME_NEW].cells.slice_ns : 0);
}

static void describe_events(struct pk_output *out, const struct pk_flame *flame)
{
    pk_json_key(out, "events");
    pk_output_char(out, '[');
    pk_vec_each(shown, &flame->events) {
        pk_json_begin_item(out, shown == flame->events.items, "name");
        write_selectable(out, shown->event->name);
        write_shown(pk_json_key(out, "unit"), shown->event->unit);
        pk_json_flag_member(out, "traced", shown->traced);
        pk_json_flag_member(out, "waits", pk_event_is_wait(shown->event));
        pk_json_key(out, "runs");
        pk_output_printf(out, "[%zu, %zu]", shown->run_counts[PK_FLAME_NEW],
                         shown->run_counts[PK_FLAME_BASE]);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_functions(struct pk_output *out, const struct pk_flame_functions *functions)
{
    pk_json_key(out, "functions");
    pk_output_char(out, '[');
    pk_vec_each(function, &functions->list) {
        pk_json_begin_item(out, function == functions->list.items, "name");
        write_shown(out, function->name);
        pk_json_key(out, "dso");
        write_shown(out, function->dso);
        pk_json_u64_member(out, "hue",
                           function->code_class == PK_CODE_OTHER ? UINT64_MAX : function->hue);
        pk_json_u64_member(out, "shade", function->shade);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void describe_legend(struct pk_output *out, const struct pk_flame_functions *functions)
{
    unsigned present = 0;
    pk_vec_each(function, &functions->list)
        present |= 1U << function->code_class;
    pk_json_key(out, "legend");
    pk_output_char(out, '[');
    for (unsigned i = 0, written = 0; i < PK_COUNT(pk_code_styles); i++) {
        if (!(present >> i & 1))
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
    write_shown(out, flame->title);
    write_all_shown(pk_json_key(out, "notes"), &flame->notes.lines);
    pk_json_flag_member(out, "inverted", flame->options.inverted);
    pk_json_flag_member(out, "byShare", flame->by_share);
    describe_events(out, flame);
    describe_legend(out, &flame->functions);
    describe_functions(out, &flame->functions);
    describe_sides(out, flame);
    pk_output_char(out, '}');
}

void pk_flame_write_page(const struct pk_flame *flame, struct pk_output *out)
{
    pk_output_bytes(out, page_source, sizeof page_source);
    pk_output_text(out, "<script id=\"description\" type=\"application/json\">");
    describe(out, flame);
    pk_output_text(out, "</script>\n<script id=\"numbers\" type=\"text/plain\">");
    for (size_t i = 0; i < flame->side_count; i++) {
        const struct pk_flame_side *side = &flame->sides[i];
        write_named_frames(out, side);
        write_nodes(out, &side->timeline);
        write_tracks(out, side);
        write_cells(out, side);
        write_wait_cells(out, side);
    }
    pk_output_text(out, "</script>\n</html>\n");
}
