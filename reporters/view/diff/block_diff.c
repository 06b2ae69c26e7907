/* pkdiff -c cycles: the change in each block's average cycles. */
#include "reporters/model/diff/block_pairing.h"
#include "reporters/view/blocks/tables.h"
#include "reporters/view/diff/baseline.h"
#include "reporters/view/diff/rows.h"

struct block_row {
    struct pk_diff_row diff;
    const char *start, *end, *range;
    uint64_t start_offset, range_start_offset, end_offset;
    bool is_kernel_time;
};

static void name_row(struct pk_table *table, struct block_row *row,
                     const struct pk_named_frames *functions, const struct pk_block_pair *pair)
{
    const struct pk_block_cost *shown = pair->newer ? pair->newer : pair->base;
    struct pk_named_frame function = pk_named_frames_get(functions, pair->function);
    row->diff.keyed = pk_keyed_row_named(pk_named_frames_text(functions, function.symbol));
    row->diff.keyed.row.symbol = row->diff.keyed.shown_symbol;
    row->diff.keyed.row.dso = pk_named_frames_text(functions, function.dso);
    row->diff.keyed.offset = row->end_offset = shown->end.offset;
    row->start_offset = shown->lowest_start;
    row->range_start_offset = shown->start.offset;
    row->is_kernel_time = shown->is_kernel_time;
    row->start = pk_named_insn_cell(table, &shown->start);
    row->end = pk_named_insn_cell(table, &shown->end);
    row->range = pk_block_range_cell(table, shown);
}

static void add_row(const struct pk_comparison *comparison, const struct pk_named_frames *functions,
                    const struct pk_block_pair *pair)
{
    struct block_row row = {0};
    name_row(comparison->diff->table, &row, functions, pair);
    const struct pk_block_cost *const blocks[] = {pair->base, pair->newer};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        const struct pk_block_cost *block = blocks[side];
        /* A block that one side never ran has no average there, and so no change. */
        row.diff.cost[side].mean = block ? (double)block->cost / (double)block->count : NAN;
        row.diff.percent[side] =
            block ? pk_percent((double)block->cost, comparison->share_basis[side]) : 0;
    }
    pk_comparison_derive(comparison, &row.diff);
    if (!pair->base || !pair->newer || row.is_kernel_time)
        row.diff.rank = -1;
    pk_section_add(comparison->diff->table, comparison->section, &row, sizeof row);
}

/* Of the blocks that both sides have. A return from the kernel is none. */
static void add_total(const struct pk_comparison *comparison)
{
    struct block_row total = {.diff.keyed = pk_keyed_row_named(NULL),
                              .start_offset = PK_UNKNOWN_U64,
                              .range_start_offset = PK_UNKNOWN_U64,
                              .end_offset = PK_UNKNOWN_U64};
    pk_vec_each(item, &comparison->section->rows) {
        const struct pk_diff_row *row = (const struct pk_diff_row *)*item;
        if (isnan(row->change) || ((const struct block_row *)row)->is_kernel_time)
            continue;
        for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
            total.diff.cost[side].mean += row->cost[side].mean;
            total.diff.percent[side] += row->percent[side];
        }
    }
    pk_comparison_derive(comparison, &total.diff);
    pk_section_set_total(comparison->diff->table, comparison->section, &total, sizeof total);
}

static void destroy_pairing(void *pairing)
{
    pk_block_pairing_deinit(pairing);
    free(pairing);
}

static void compare_event(struct pk_diff *diff, size_t input, const char *event,
                          const struct pk_event_blocks *const blocks[PK_SIDES])
{
    struct pk_block_pairing *pairing = PK_NEW(struct pk_block_pairing);
    pk_block_pairing_init(pairing, blocks[PK_BASE], blocks[PK_NEW]);
    pk_table_keep(diff->table, pairing, destroy_pairing);
    struct pk_comparison comparison = pk_comparison_begin(diff, input, event, "cycles");
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++)
        comparison.share_basis[side] = (double)blocks[side]->total_cost;
    pk_vec_each(pair, &pairing->pairs)
        add_row(&comparison, &pairing->functions.named_frames, pair);
    add_total(&comparison);
}

static bool has_cycles(const struct pk_event_blocks *blocks)
{
    return blocks->basis == PK_BASIS_CYCLES;
}

static struct pk_error *read_blocks(void *figures, struct pk_scan *scan)
{
    struct pk_blocks *blocks = figures;
    PK_TRY(pk_blocks_read(scan, blocks));
    for (size_t event = 0; event < blocks->events.count; event++)
        if (has_cycles(&blocks->events.items[event]))
            return NULL;
    return pk_fail("%s has no branch records with cycles, which -c cycles compares; record with "
                   "pkrec -b on a CPU with LBR, or compare lines with --sort srcline",
                   pk_scan_summary(scan)->name);
}

static struct pk_error *compare_input(struct pk_diff *diff, struct pk_baseline *baseline,
                                      size_t input)
{
    const struct pk_blocks *base = baseline->figures;
    PK_CLEANUP(pk_blocks_deinit) struct pk_blocks newer = {0};
    PK_TRY(pk_diff_open_scan(diff, input, PK_BLOCKS_WANT));
    struct pk_error *outcome = read_blocks(&newer, diff->scans.items[input]);
    PK_TRY(pk_error_worst(pk_worker_wait(&baseline->worker), outcome));
    PK_CLEANUP(pk_vec_free) pk_event_pair_vec events = {0};
    PK_TRY(pk_diff_pair_events(diff, input, &events));
    const struct pk_summary *summary = pk_scan_summary(diff->scans.items[0]);
    pk_vec_each(pair, &events) {
        const struct pk_event_blocks *const blocks[] = {&base->events.items[pair->base],
                                                        &newer.events.items[pair->newer]};
        const char *event = summary->events.items[pair->base].event.name;
        if (has_cycles(blocks[PK_BASE]) && has_cycles(blocks[PK_NEW]))
            compare_event(diff, input, event, blocks);
        else
            pk_table_note(diff->table, "Not compared: %s, which lacks branch cycles", event);
    }
    return NULL;
}

#define CELL(member) PK_CELL(struct block_row, member)

static const struct pk_column columns[] = {
    {"event", NULL, CELL(diff.keyed.row.event)},
    {"input", NULL, CELL(diff.input)},
    {"base_percent", "Base%", CELL(diff.percent[PK_BASE]), .style = PK_STYLE_PERCENT,
     .flags = PK_COLUMN_SPARE},
    {"new_percent", "New%", CELL(diff.percent[PK_NEW]), .style = PK_STYLE_PERCENT,
     .flags = PK_COLUMN_SPARE},
    {"delta", NULL, CELL(diff.delta)},
    {"base", "Base Avg", CELL(diff.cost[PK_BASE].mean)},
    {"new", "New Avg", CELL(diff.cost[PK_NEW].mean)},
    {"cycles", "Cycles Diff", CELL(diff.change), .flags = PK_COLUMN_SIGNED},
    {"ratio", NULL, CELL(diff.ratio)},
    {"verdict", NULL, CELL(diff.verdict_name)},
    {"start_offset", NULL, CELL(start_offset)},
    {"end_offset", NULL, CELL(end_offset)},
    {"start", NULL, CELL(start)},
    {"end", NULL, CELL(end)},
    {NULL, "[Program Block Range]", CELL(range)},
    {"dso", "Shared Object", CELL(diff.keyed.row.dso)},
    {"symbol", NULL, CELL(diff.keyed.row.symbol)},
    {NULL, "Symbol", CELL(diff.keyed.shown_symbol), .flags = PK_COLUMN_NAME | PK_COLUMN_LABEL},
    {"range_start_offset", NULL, CELL(range_start_offset)},
};

struct pk_error *pk_diff_blocks(struct pk_diff *diff)
{
    PK_CLEANUP(pk_blocks_deinit) struct pk_blocks base = {0};
    PK_CLEANUP(pk_baseline_deinit)
    struct pk_baseline baseline = {.read = read_blocks, .figures = &base};
    PK_TRY(pk_baseline_start(&baseline, diff, PK_BLOCKS_WANT));
    for (size_t input = 1; input < diff->inputs->count; input++)
        PK_TRY(compare_input(diff, &baseline, input));
    pk_table_add_columns(diff->table, columns, PK_COUNT(columns));
    return NULL;
}
