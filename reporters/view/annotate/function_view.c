#include "reporters/view/annotate/function_view.h"

#include "readers/elf/short_name.h"
#include "reporters/view/blocks/shares.h"

/* `views` has one for each function of the annotation. */
static void add_cost(struct pk_function_view *views, const struct pk_named_insn *insn,
                     struct pk_code_cost cost)
{
    uint64_t number = pk_map_get(&views->annotation->function_numbers, insn->function);
    if (!number)
        return;
    struct pk_function_view *view = &views[number - 1];
    const struct pk_annotated_function *function = view->function;
    size_t index = pk_listing_find(&function->listing, insn->offset);
    pk_code_cost_add(&view->costs[index], cost);
    pk_code_cost_add(&view->total, cost);
    if (!function->is_host ||
        pk_annotation_is_inlined_at(view->annotation, function->listing.items[index].location))
        pk_code_cost_add(&view->wanted, cost);
}

static void add_flow(struct pk_function_view *views, const struct pk_function_view *view,
                     const struct pk_flow *flow)
{
    struct pk_named_insn insn = view->function->entry;
    pk_vec_each(listed, &view->function->listing) {
        insn.offset = listed->offset;
        struct pk_insn_flow found =
            pk_flow_at(flow, &view->annotation->blocks.sites, insn.function, insn.offset);
        struct pk_code_cost cost = {.runs = found.executions, .loop = found.loop};
        if (found.is_conditional)
            cost.branch = found;
        if (cost.runs)
            add_cost(views, &insn, cost);
    }
}

static void add_costs(struct pk_function_view *views)
{
    const struct pk_annotation *annotation = views->annotation;
    const pk_sample_costs *samples = &annotation->events.items[views->event];
    for (size_t insn = 1; insn < samples->count; insn++)
        add_cost(views, &annotation->blocks.insns.insns.items[insn],
                 (struct pk_code_cost){.samples = samples->items[insn].samples,
                                       .period = samples->items[insn].period});
    const struct pk_event_blocks *event =
        &annotation->blocks.events.items[pk_blocks_branch_event(&annotation->blocks, views->event)];
    if (event->basis == PK_BASIS_SAMPLES)
        return;
    for (size_t i = 0; i < annotation->functions.count; i++)
        add_flow(views, &views[i], &event->flow);
    pk_vec_each(block, &event->blocks)
        add_cost(views, &block->end,
                 (struct pk_code_cost){.cycles = event->basis == PK_BASIS_CYCLES ? block->cost : 0,
                                       .executions = block->count});
}

void pk_function_views_add(pk_function_view_vec *views, const struct pk_annotation *annotation,
                           const struct pk_annotation_options *options, size_t event)
{
    size_t first = views->count;
    pk_vec_each(function, &annotation->functions)
        pk_vec_push(views,
                    {annotation, options, function, event,
                     .costs = pk_alloc(function->listing.count, sizeof(struct pk_code_cost))});
    if (views->count > first)
        add_costs(views->items + first);
}

void pk_function_views_deinit(pk_function_view_vec *views)
{
    pk_vec_each(view, views)
        free(view->costs);
    pk_vec_free(views);
}

static void fill_costs(const struct pk_function_view *view, struct pk_annotation_row *row,
                       struct pk_code_cost cost)
{
    bool sampled = cost.samples || view->options->as_data;
    row->samples = sampled ? cost.samples : PK_UNKNOWN_U64;
    row->period = sampled ? cost.period : PK_UNKNOWN_U64;
    row->percent = sampled ? pk_share_of(cost.period, view->total.period) : NAN;
    row->executions = cost.executions ? cost.executions : PK_UNKNOWN_U64;
    row->cycles = cost.cycles ? cost.cycles : PK_UNKNOWN_U64;
    row->cycles_percent = cost.cycles ? pk_share_of(cost.cycles, view->total.cycles) : NAN;
    row->average_cycles =
        cost.executions && cost.cycles ? cost.cycles / cost.executions : PK_UNKNOWN_U64;
    row->runs = cost.runs ?: PK_UNKNOWN_U64;
    row->taken_rate = pk_taken_rate(cost.branch);
    row->trips = pk_loop_trips(cost.loop);
    row->row.share = pk_share_as_shown(fmax(row->percent, row->cycles_percent));
    row->row.tone = row->row.share >= PK_HOT_PERCENT ? PK_TONE_BAD : PK_TONE_PLAIN;
}

struct pk_annotation_row pk_function_view_row(const struct pk_function_view *view, const char *kind,
                                              struct pk_location location, struct pk_code_cost cost)
{
    struct pk_annotation_row row = {
        .row = {.dso = view->function->entry.dso, .symbol = view->function->entry.symbol},
        .kind = kind,
        .file = pk_annotation_text(view->annotation, location.file),
        .inlined = pk_annotation_text(view->annotation, location.function),
        .line = location.line ? location.line : PK_UNKNOWN_U64,
        .offset = PK_UNKNOWN_U64,
        .address = PK_UNKNOWN_U64,
        .target_offset = PK_UNKNOWN_U64,
    };
    const char *source = pk_source_files_line(view->sources, row.file, location.line);
    row.source = source ? pk_arena_strdup(&view->table->arena, source) : NULL;
    fill_costs(view, &row, cost);
    return row;
}

const char *pk_function_view_short_name(const struct pk_function_view *view, uint32_t text)
{
    const char *whole = pk_annotation_text(view->annotation, text);
    if (view->options->full_names)
        return whole;
    PK_AUTO_FREE char *name = pk_name_without_lists(whole);
    return pk_arena_strdup(&view->table->arena, name);
}

struct pk_row *pk_function_view_add_caption(const struct pk_function_view *view, const char *text)
{
    if (view->options->as_data)
        return NULL;
    struct pk_annotation_row row =
        pk_function_view_row(view, NULL, (struct pk_location){0}, (struct pk_code_cost){0});
    row.code = text;
    return pk_section_add(view->table, view->section, &row, sizeof row);
}

void pk_function_view_add_row(const struct pk_function_view *view,
                              const struct pk_annotation_row *row, struct pk_row *caption)
{
    if (caption)
        caption->share = fmax(caption->share, row->row.share);
    pk_section_add(view->table, view->section, row, sizeof *row);
}
