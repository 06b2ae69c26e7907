#include "reporters/view/page/flame.h"

#include "reporters/model/diff/comparison.h"
#include "reporters/model/profile/pairing.h"
#include "reporters/model/summary/program_name.h"

enum {
    MOST_SAMPLES_FOR_BLOCKS = 100000
};

void pk_flame_deinit(struct pk_flame *flame)
{
    for (struct pk_flame_side *side = flame->sides; side < flame->sides + flame->side_count;
         side++) {
        pk_scan_close(side->scan);
        pk_timeline_deinit(&side->timeline);
        pk_self_times_deinit(&side->self_times);
        pk_flame_cells_deinit(&side->cells);
        pk_vec_free(&side->function_of_named_frame);
        pk_vec_free(&side->languages);
        pk_vec_free(&side->met_events);
        pk_vec_free(&side->shown_events);
    }
    if (flame->spans.source.spans)
        pk_span_lanes_deinit(&flame->spans);
    pk_blocks_deinit(&flame->blocks);
    pk_flame_verdicts_deinit(&flame->verdicts);
    pk_header_deinit(&flame->notes);
    pk_vec_free(&flame->events);
    pk_flame_functions_deinit(&flame->functions);
}

static void add_sample(void *context, const struct pk_step *step,
                       const struct pk_timeline_sample *sample)
{
    struct pk_flame_side *side = context;
    side->timed |= sample->time_ns != PK_NO_TIME;
    uint64_t elapsed_ns = pk_timeline_elapsed_ns(step, sample);
    if (sample->is_wait)
        pk_flame_cells_add_stretch(&side->cells, sample->track,
                                   (struct pk_flame_stretch){elapsed_ns, sample->cost.period,
                                                             sample->node, sample->cost.samples});
    else if (sample->call && sample->call->kind != PK_CALL_UNTIMED && elapsed_ns &&
             side->has_ranges)
        pk_self_times_add(&side->self_times, &side->cells, &side->timeline, sample, elapsed_ns);
    else
        pk_flame_cells_add(&side->cells, elapsed_ns, sample->track, sample->node, sample->cost);
}

/* Blocks take about as long as all the rest, so a large recording has them only when asked. */
static void add_blocks(struct pk_flame *flame, struct pk_scan *scan, const struct pk_step *step)
{
    if (flame->left_out_blocks)
        return;
    flame->left_out_blocks =
        !flame->options.blocks && pk_scan_summary(scan)->samples > MOST_SAMPLES_FOR_BLOCKS;
    if (flame->left_out_blocks) {
        pk_blocks_deinit(&flame->blocks);
        flame->blocks = (struct pk_blocks){0};
    } else {
        pk_blocks_add(&flame->blocks, scan, step);
    }
}

static struct pk_error *read_steps(struct pk_flame *flame, struct pk_flame_side *side,
                                   bool is_lone_page)
{
    struct pk_span_lanes *spans = is_lone_page ? &flame->spans : NULL;
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(side->scan, &step));
        if (spans && step.whole)
            pk_flame_cells_refine(&side->cells);
        if (step.kind == PK_STEP_SEGMENT_END)
            pk_find_languages(&side->timeline.tree.named_frames, step.dictionary, &side->languages);
        pk_timeline_step(&side->timeline, &step);
        if (is_lone_page)
            add_blocks(flame, side->scan, &step);
        if (spans)
            pk_span_lanes_step(spans, &step);
    }
    bool has_spans = spans && spans->spans.count;
    side->timed |= has_spans;
    pk_flame_cells_finish(&side->cells, has_spans);
    return NULL;
}

/* The page folds inlined functions itself, as its focus and hide must see them first. */
static uint32_t granularity(const struct pk_flame_options *options)
{
    if (options->is_page)
        return PK_GRANULARITY_INLINES | PK_GRANULARITY_LINES;
    return options->no_inline ? 0U : PK_GRANULARITY_INLINES;
}

struct pk_error *pk_flame_read(struct pk_flame *flame, struct pk_scan_options *options)
{
    struct pk_flame_side *side = &flame->sides[flame->side_count++];
    bool is_lone_page = flame->options.is_page && options->input_count < 2;
    struct pk_timeline_options timeline = {.granularity = granularity(&flame->options),
                                           .calls = true,
                                           .by_process = is_lone_page,
                                           .handler = add_sample,
                                           .context = side};
    pk_timeline_init(&side->timeline, &timeline);
    /* As in pkdiff, whose verdicts are of the same figures. */
    side->timeline.tree.named_frames.exact_only = options->input_count > 1;
    bool is_piped = !options->input.path || strcmp(options->input.path, "-") == 0;
    side->path = is_piped ? NULL : options->input.path;
    pk_flame_cells_init(&side->cells);
    side->has_ranges = flame->options.is_page;
    options->want = pk_timeline_wants(timeline.granularity, timeline.calls);
    if (is_lone_page) {
        PK_TRY(pk_span_lanes_init(&flame->spans, &side->timeline, options->selection));
        pk_span_lanes_ask(&flame->spans, options);
        options->traces = PK_TRACES_COUNTED;
        options->want |= PK_BLOCKS_WANT | PK_BLOCKS_WANT_SAMPLES;
        flame->blocks.with_time = true;
    }
    PK_TRY(pk_scan_open(options, &side->scan));
    PK_TRY(read_steps(flame, side, is_lone_page));
    side->summary = pk_scan_summary(side->scan);
    pk_vec_extend(&side->shown_events, PK_TIMELINE_SAMPLED_EVENTS + side->summary->events.count);
    pk_vec_extend(&side->met_events, side->shown_events.count);
    for (uint32_t track = 1; track < side->timeline.tracks.count; track++)
        side->met_events.items[pk_timeline_track(&side->timeline, track).event] = true;
    return NULL;
}

static bool has_event(const struct pk_flame_side *side, uint32_t event)
{
    return event < side->met_events.count && side->met_events.items[event];
}

static size_t count_runs(const struct pk_flame_side *side, uint32_t event)
{
    return event < PK_TIMELINE_SAMPLED_EVENTS
               ? side->summary->runs.count
               : side->summary->events.items[event - PK_TIMELINE_SAMPLED_EVENTS].run_count;
}

/* Adds an event, given as the timelines of the two sides number it, if either side has any. */
static void show_event(struct pk_flame *flame, uint32_t base_event, uint32_t new_event)
{
    struct pk_flame_side *base = &flame->sides[PK_FLAME_BASE], *newer = &flame->sides[PK_FLAME_NEW];
    if (!has_event(base, base_event) && !has_event(newer, new_event))
        return;
    struct pk_flame_event shown = {.event = pk_timeline_event(newer->summary, new_event),
                                   .traced = new_event < PK_TIMELINE_SAMPLED_EVENTS,
                                   .is_on_both_sides =
                                       has_event(base, base_event) && has_event(newer, new_event)};
    shown.is_counted =
        !shown.traced &&
        newer->summary->events.items[new_event - PK_TIMELINE_SAMPLED_EVENTS].counted_traces;
    if (flame->side_count > 1)
        shown.base_name = pk_timeline_event(base->summary, base_event)->name;
    const uint32_t events[] = {[PK_FLAME_NEW] = new_event, [PK_FLAME_BASE] = base_event};
    for (size_t side = 0; side < PK_MIN(flame->side_count, PK_COUNT(events)); side++) {
        shown.run_counts[side] = count_runs(&flame->sides[side], events[side]);
        flame->sides[side].shown_events.items[events[side]] = (uint32_t)flame->events.count + 1;
    }
    pk_vec_push(&flame->events, shown);
}

/* Shows each event below `end` that has the same number on every side. */
static void show_events(struct pk_flame *flame, size_t end)
{
    for (uint32_t event = 0; event < end; event++)
        show_event(flame, event, event);
}

static struct pk_error *show_paired_events(struct pk_flame *flame)
{
    PK_CLEANUP(pk_vec_free) pk_event_pair_vec pairs = {0};
    PK_TRY(pk_pair_events(flame->sides[PK_FLAME_BASE].summary, flame->sides[PK_FLAME_NEW].summary,
                          &pairs));
    show_events(flame, PK_TIMELINE_SAMPLED_EVENTS);
    pk_vec_each(pair, &pairs)
        show_event(flame, PK_TIMELINE_SAMPLED_EVENTS + pair->base,
                   PK_TIMELINE_SAMPLED_EVENTS + pair->newer);
    return NULL;
}

static void list_own_functions(struct pk_flame *flame)
{
    struct pk_flame_side *side = &flame->sides[PK_FLAME_NEW];
    pk_flame_functions_init(&flame->functions, &side->timeline.tree.named_frames);
    pk_vec_each(function, &flame->functions.of_named_frame)
        pk_vec_push(&side->function_of_named_frame, *function);
}

static void list_paired_functions(struct pk_flame *flame)
{
    struct pk_flame_side *base = &flame->sides[PK_FLAME_BASE], *newer = &flame->sides[PK_FLAME_NEW];
    PK_CLEANUP(pk_pairing_deinit) struct pk_pairing pairing;
    pk_pairing_init(&pairing, &base->timeline.tree.named_frames,
                    &newer->timeline.tree.named_frames);
    pk_flame_functions_init(&flame->functions, &pairing.named_frames);
    pk_vec_each(named_frame, &pairing.of_base)
        pk_vec_push(&base->function_of_named_frame,
                    flame->functions.of_named_frame.items[*named_frame]);
    pk_vec_each(named_frame, &pairing.of_new)
        pk_vec_push(&newer->function_of_named_frame,
                    flame->functions.of_named_frame.items[*named_frame]);
}

static void style_by_language(struct pk_flame *flame, const struct pk_flame_side *side)
{
    for (size_t id = 0; id < side->languages.count; id++)
        if (side->languages.items[id])
            flame->functions.list.items[side->function_of_named_frame.items[id]].style =
                PK_CODE_OTHER + side->languages.items[id];
}

static const char *default_title(struct pk_arena *arena, const struct pk_summary *summary)
{
    PK_AUTO_FREE char *program =
        summary->runs.count ? pk_program_name(&summary->runs.items[0].run) : NULL;
    return program ? pk_arena_strdup(arena, program) : summary->name;
}

static void note_input(struct pk_flame *flame, const char *role, const struct pk_summary *summary)
{
    pk_header_add_input(&flame->notes, role, summary);
    pk_vec_append(&flame->notes.lines, summary->warnings.items, summary->warnings.count);
}

static struct pk_error *prepare_comparison(struct pk_flame *flame)
{
    struct pk_flame_side *base = &flame->sides[PK_FLAME_BASE], *newer = &flame->sides[PK_FLAME_NEW];
    PK_TRY(show_paired_events(flame));
    list_paired_functions(flame);
    pk_flame_cells_align(&base->cells, &newer->cells);
    note_input(flame, "Base", base->summary);
    note_input(flame, "New", newer->summary);
    PK_AUTO_FREE char *reason = pk_incomparable_because(base->summary, newer->summary, true);
    flame->by_share = reason;
    PK_AUTO_FREE char *note = reason ? pk_format("Colours are the change in share, as %s", reason)
                                     : pk_strdup("Colours are the change in the cost of a run");
    pk_vec_push(&flame->notes.lines, pk_arena_strdup(&flame->notes.arena, note));
    pk_vec_push(&flame->notes.lines, "Widths are the mean of both sides");
    return NULL;
}

struct pk_error *pk_flame_prepare(struct pk_flame *flame)
{
    struct pk_flame_side *side = &flame->sides[PK_FLAME_NEW];
    flame->title = flame->options.title ?: default_title(&flame->notes.arena, side->summary);
    if (flame->side_count > 1) {
        PK_TRY(prepare_comparison(flame));
    } else {
        /* Calls come first: who traces functions wants them, and samples are taken unasked. */
        show_events(flame, side->shown_events.count);
        list_own_functions(flame);
        note_input(flame, NULL, side->summary);
    }
    for (size_t i = 0; i < flame->side_count; i++)
        style_by_language(flame, &flame->sides[i]);
    if (!flame->events.count)
        pk_vec_push(&flame->notes.lines, "There are no samples or function calls to draw");
    return NULL;
}
