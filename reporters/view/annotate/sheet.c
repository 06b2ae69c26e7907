#include "reporters/view/annotate/sheet.h"

#include "reporters/view/blocks/shares.h"
#include "reporters/view/table/short_name.h"

/* `sheets` has one for each function of the annotation. */
static void add_cost(struct pk_sheet *sheets, const struct pk_spot *spot, struct pk_code_cost cost)
{
    uint64_t number = pk_map_get(&sheets->annotation->function_numbers, spot->function);
    if (!number)
        return;
    struct pk_sheet *sheet = &sheets[number - 1];
    const struct pk_annotated_function *function = sheet->function;
    size_t index = pk_listing_find(&function->listing, spot->offset);
    pk_code_cost_add(&sheet->costs[index], cost);
    pk_code_cost_add(&sheet->total, cost);
    if (!function->is_host ||
        pk_annotation_is_inlined_at(sheet->annotation, function->listing.items[index].location))
        pk_code_cost_add(&sheet->wanted, cost);
}

static void add_costs(struct pk_sheet *sheets)
{
    const struct pk_annotation *annotation = sheets->annotation;
    const pk_sample_costs *samples = &annotation->events.items[sheets->event];
    for (size_t spot = 1; spot < samples->count; spot++)
        add_cost(sheets, &annotation->blocks.spots.spots.items[spot],
                 (struct pk_code_cost){.samples = samples->items[spot].samples,
                                       .period = samples->items[spot].period});
    const struct pk_event_blocks *event = &annotation->blocks.events.items[sheets->event];
    if (event->basis == PK_BASIS_SAMPLES)
        return;
    pk_vec_each(block, &event->blocks)
        add_cost(sheets, &block->end,
                 (struct pk_code_cost){.cycles = event->basis == PK_BASIS_CYCLES ? block->cost : 0,
                                       .executions = block->count});
}

void pk_sheets_add(pk_sheet_vec *sheets, const struct pk_annotation *annotation,
                   const struct pk_annotation_options *options, size_t event)
{
    size_t first = sheets->count;
    pk_vec_each(function, &annotation->functions)
        pk_vec_push(sheets,
                    {annotation, options, function, event,
                     .costs = pk_alloc(function->listing.count, sizeof(struct pk_code_cost))});
    if (sheets->count > first)
        add_costs(sheets->items + first);
}

void pk_sheets_deinit(pk_sheet_vec *sheets)
{
    pk_vec_each(sheet, sheets)
        free(sheet->costs);
    pk_vec_free(sheets);
}

static void fill_costs(const struct pk_sheet *sheet, struct pk_annotation_row *row,
                       struct pk_code_cost cost)
{
    bool sampled = cost.samples || sheet->options->as_data;
    row->samples = sampled ? cost.samples : PK_UNKNOWN_U64;
    row->period = sampled ? cost.period : PK_UNKNOWN_U64;
    row->percent = sampled ? pk_share_of(cost.period, sheet->total.period) : NAN;
    row->executions = cost.executions ? cost.executions : PK_UNKNOWN_U64;
    row->cycles = cost.cycles ? cost.cycles : PK_UNKNOWN_U64;
    row->cycles_percent = cost.cycles ? pk_share_of(cost.cycles, sheet->total.cycles) : NAN;
    row->average_cycles =
        cost.executions && cost.cycles ? cost.cycles / cost.executions : PK_UNKNOWN_U64;
    row->row.share = pk_share_as_shown(fmax(row->percent, row->cycles_percent));
    row->row.tone = row->row.share >= PK_HOT_PERCENT ? PK_TONE_BAD : PK_TONE_PLAIN;
}

struct pk_annotation_row pk_sheet_row(const struct pk_sheet *sheet, const char *kind,
                                      struct pk_location location, struct pk_code_cost cost)
{
    struct pk_annotation_row row = {
        .row = {.dso = sheet->function->entry.dso, .symbol = sheet->function->entry.symbol},
        .kind = kind,
        .file = pk_annotation_text(sheet->annotation, location.file),
        .inlined = pk_annotation_text(sheet->annotation, location.function),
        .line = location.line ? location.line : PK_UNKNOWN_U64,
        .offset = PK_UNKNOWN_U64,
        .address = PK_UNKNOWN_U64,
        .target_offset = PK_UNKNOWN_U64,
    };
    const char *source = pk_source_files_line(sheet->sources, row.file, location.line);
    row.source = source ? pk_arena_strdup(&sheet->table->arena, source) : NULL;
    fill_costs(sheet, &row, cost);
    return row;
}

const char *pk_sheet_short_name(const struct pk_sheet *sheet, uint32_t text)
{
    PK_AUTO_FREE char *name = pk_name_shorten(pk_annotation_text(sheet->annotation, text));
    return pk_arena_strdup(&sheet->table->arena, name);
}

struct pk_row *pk_sheet_add_caption(const struct pk_sheet *sheet, const char *text)
{
    if (sheet->options->as_data)
        return NULL;
    struct pk_annotation_row row =
        pk_sheet_row(sheet, NULL, (struct pk_location){0}, (struct pk_code_cost){0});
    row.code = text;
    return pk_section_add(sheet->table, sheet->section, &row, sizeof row);
}

void pk_sheet_add_row(const struct pk_sheet *sheet, const struct pk_annotation_row *row,
                      struct pk_row *caption)
{
    if (caption)
        caption->share = fmax(caption->share, row->row.share);
    pk_section_add(sheet->table, sheet->section, row, sizeof *row);
}
