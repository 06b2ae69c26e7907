#include "reporters/view/diff/rows.h"

#include "reporters/model/summary/bursts.h"
#include "reporters/model/summary/events.h"
#include "reporters/view/table/cell.h"

static void close_scan(void *scan)
{
    pk_scan_close(scan);
}

struct pk_error *pk_diff_open_scan(struct pk_diff *diff, size_t input, uint32_t want)
{
    struct pk_scan_options options = {.input = diff->inputs->items[input],
                                      .selection = diff->selection,
                                      .want = want,
                                      .input_index = input,
                                      .input_count = diff->inputs->count,
                                      .weight = diff->options->weight,
                                      .traces = diff->traces};
    struct pk_scan *scan;
    PK_TRY(pk_scan_open(&options, &scan));
    pk_table_keep(diff->table, scan, close_scan);
    pk_vec_push(&diff->scans, scan);
    pk_table_add_input(diff->table, input ? "New" : "Baseline", pk_scan_summary(scan));
    return NULL;
}

static void note_unpaired(struct pk_diff *diff, size_t input, const pk_event_pair_vec *pairs)
{
    const struct pk_summary *summary = pk_scan_summary(diff->scans.items[input]);
    for (uint32_t event = 0; event < summary->events.count; event++) {
        bool is_paired = pk_event_is_redundant(summary, &summary->events.items[event]);
        pk_vec_each(pair, pairs)
            is_paired = is_paired || (input ? pair->newer : pair->base) == event;
        if (!is_paired && pk_event_records(&summary->events.items[event]))
            pk_table_note(diff->table, "Not compared: %s, which only %s has",
                          summary->events.items[event].event.name, summary->name);
    }
}

/* Counts of a function tracer's records would pass for a comparison of its calls. */
static struct pk_error *refuse_calls(const struct pk_diff *diff, const struct pk_summary *summary)
{
    bool is_refused = diff->traces == PK_TRACES_IF_ALONE ? pk_summary_has_calls(summary)
                                                         : !diff->traces && summary->trace_records;
    if (summary->samples || !is_refused)
        return NULL;
    return pk_fail("%s has trace records but no samples; --profile compares the function calls of "
                   "two traces, and --sort comm their numbers of records",
                   summary->name);
}

struct pk_error *pk_diff_check_spans(struct pk_diff *diff, size_t input)
{
    struct pk_scan *scans[] = {diff->scans.items[0], diff->scans.items[input]};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        const struct pk_summary *summary = pk_scan_summary(scans[side]);
        if (summary->is_of_spans && !summary->spans.count)
            return pk_error_worst(pk_scan_finish(scans[side]),
                                  pk_fail("%s has no selected span, so there is no cost of a span "
                                          "to compare",
                                          summary->name));
    }
    return NULL;
}

struct pk_error *pk_diff_pair_events(struct pk_diff *diff, size_t input, pk_event_pair_vec *pairs)
{
    const struct pk_summary *base = pk_scan_summary(diff->scans.items[0]);
    const struct pk_summary *newer = pk_scan_summary(diff->scans.items[input]);
    PK_TRY(pk_diff_check_spans(diff, input));
    PK_TRY(refuse_calls(diff, base));
    PK_TRY(refuse_calls(diff, newer));
    PK_TRY(pk_pair_events(base, newer, pairs));
    note_unpaired(diff, 0, pairs);
    note_unpaired(diff, input, pairs);
    return NULL;
}

struct pk_comparison pk_comparison_begin(struct pk_diff *diff, size_t input, const char *event,
                                         const char *unit)
{
    const struct pk_summary *base = pk_scan_summary(diff->scans.items[0]);
    const struct pk_summary *newer = pk_scan_summary(diff->scans.items[input]);
    struct pk_section *section = pk_table_add_section(diff->table, event, unit);
    bool is_per_span = base->spans.count && newer->spans.count;
    pk_section_note(diff->table, section, "%s%s: %s -> %s", event, is_per_span ? " per span" : "",
                    base->name, newer->name);
    return (struct pk_comparison){.diff = diff,
                                  .section = section,
                                  .summaries = {base, newer},
                                  .run_counts = {base->runs.count, newer->runs.count},
                                  .is_per_span = is_per_span};
}

bool pk_diff_check_totals(struct pk_diff *diff, size_t input)
{
    PK_AUTO_FREE char *reason = pk_incomparable_because(
        pk_scan_summary(diff->scans.items[0]), pk_scan_summary(diff->scans.items[input]),
        diff->options->children && !diff->options->calls);
    if (!reason)
        return true;
    diff->incomparable = pk_arena_strdup(&diff->table->arena, reason);
    pk_table_note_once(diff->table,
                       pk_table_text(diff->table,
                                     "Totals are not comparable, so rows are ranked by share: %s",
                                     reason));
    return false;
}

static double rank_of(const struct pk_comparison *comparison, const struct pk_diff_row *row)
{
    switch (comparison->diff->options->formula.compute) {
    case PK_COMPUTE_DELTA:
        return row->delta;
    case PK_COMPUTE_DELTA_ABS:
        return fabs(row->delta);
    case PK_COMPUTE_RATIO:
        return isfinite(row->ratio) ? row->ratio : -1;
    case PK_COMPUTE_WDIFF:
        return row->wdiff;
    case PK_COMPUTE_CYCLES:
        return fabs(row->change);
    default:
        return fabs(comparison->is_comparable ? row->change : row->delta);
    }
}

void pk_comparison_derive(const struct pk_comparison *comparison, struct pk_diff_row *row)
{
    const struct pk_diff_formula *formula = &comparison->diff->options->formula;
    double base = row->cost[PK_BASE].mean, newer = row->cost[PK_NEW].mean;
    row->input = comparison->summaries[PK_NEW]->name;
    row->keyed.row.share = fmax(row->percent[PK_BASE], row->percent[PK_NEW]);
    row->delta = row->percent[PK_NEW] - row->percent[PK_BASE];
    row->ratio = base > 0 ? newer / base : NAN;
    row->wdiff = newer * (double)formula->new_weight - base * (double)formula->base_weight;
    row->change = newer - base;
    row->change_percent = base > 0 ? pk_percent(row->change, base) : NAN;
    row->margin_percent = row->low = row->high = NAN;
    row->rank = rank_of(comparison, row);
}

void pk_comparison_add_gap(const struct pk_comparison *comparison, struct pk_diff_row *row,
                           enum pk_side side, struct pk_gap gap)
{
    double sum = gap.cost * (double)comparison->run_counts[side];
    if (comparison->is_per_span)
        gap.cost = sum / (double)comparison->summaries[side]->spans.count;
    row->gaps[side] = pk_gap_add(row->gaps[side], gap);
    if (side == PK_NEW && pk_is_tested(pk_percent(sum, comparison->whole[PK_BASE].sum),
                                       pk_percent(sum, comparison->whole[PK_NEW].sum)))
        row->unjudged = pk_gap_add(row->unjudged, gap);
}

static struct pk_estimate estimate(const struct pk_comparison *comparison, enum pk_side side,
                                   const struct pk_series *row)
{
    if (!comparison->is_per_span)
        return pk_estimate_mean(row, &comparison->whole[side], comparison->run_counts[side]);
    struct pk_span_total totals[PK_SIDES];
    for (enum pk_side each = PK_BASE; each < PK_SIDES; each++)
        totals[each] =
            (struct pk_span_total){comparison->summaries[each], &comparison->whole[each],
                                   comparison->periods[each], comparison->span_squares[each]};
    return pk_estimate_per_span(row, totals[side], totals[!side]);
}

void pk_comparison_fill(const struct pk_comparison *comparison, struct pk_diff_row *row,
                        const struct pk_series series[PK_SIDES])
{
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        row->cost[side] = estimate(comparison, side, &series[side]);
        row->percent[side] = pk_percent(series[side].sum, comparison->share_basis[side]);
        pk_comparison_add_gap(comparison, row, side, comparison->gaps[side]);
    }
    row->has_interval = comparison->is_comparable;
    pk_comparison_derive(comparison, row);
}

/* The sections of one input share its wall time. */
static const struct pk_diff_row *judged_wall_time(const struct pk_comparison *comparison,
                                                  const struct pk_series series[PK_SIDES])
{
    struct pk_diff *diff = comparison->diff;
    pk_vec_each(wall, &diff->walls)
        if ((*wall)->input == comparison->summaries[PK_NEW]->name)
            return *wall;
    struct pk_diff_row *wall = pk_arena_alloc(&diff->table->arena, sizeof *wall);
    *wall = (struct pk_diff_row){.keyed = pk_keyed_row_named("wall time"),
                                 .percent = {100, 100},
                                 .jitter = comparison->is_per_span ? 0 : PK_START_JITTER_NS,
                                 .has_interval = comparison->is_comparable};
    struct pk_comparison of_walls = {.is_per_span = comparison->is_per_span};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        of_walls.summaries[side] = comparison->summaries[side];
        of_walls.run_counts[side] = comparison->summaries[side]->runs.count;
        of_walls.whole[side] = series[side];
    }
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++)
        wall->cost[side] = estimate(&of_walls, side, &series[side]);
    pk_comparison_derive(comparison, wall);
    pk_vec_push(&diff->walls, wall);
    return wall;
}

struct pk_diff_row pk_comparison_total(const struct pk_comparison *comparison)
{
    struct pk_diff_row row = {.keyed = pk_keyed_row_named(NULL)};
    pk_comparison_fill(comparison, &row, comparison->whole);
    struct pk_series walls[PK_SIDES] = {0};
    bool is_judged = true;
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        const struct pk_summary *summary = comparison->summaries[side];
        row.span_counts[side] = comparison->is_per_span ? (double)summary->spans.count : NAN;
        if (comparison->is_per_span) {
            row.wall_ns[side] = summary->spans.ns / row.span_counts[side];
            walls[side] = pk_span_durations(summary);
        } else {
            row.wall_ns[side] = pk_mean_wall_ns(summary);
            is_judged &= pk_command_wall_times(summary, &walls[side]);
        }
    }
    row.wall = is_judged ? judged_wall_time(comparison, walls) : NULL;
    return row;
}

static void show_wall_time(struct pk_table *table, struct pk_section *section)
{
    struct pk_diff_row *total = (struct pk_diff_row *)section->total;
    double base_ns = total->wall_ns[PK_BASE], new_ns = total->wall_ns[PK_NEW];
    if (!(base_ns > 0 && new_ns > 0))
        return;
    const struct pk_diff_row *wall = total->wall;
    bool has_margin = wall && wall->has_interval;
    pk_section_note(table, section, "Wall time of a %s: %s -> %s (%+.1f%%%s)%s%s",
                    isnan(total->span_counts[PK_BASE]) ? "run" : "span",
                    pk_table_number(table, base_ns, PK_STYLE_NS, NULL),
                    pk_table_number(table, new_ns, PK_STYLE_NS, NULL),
                    pk_percent(new_ns - base_ns, base_ns),
                    has_margin ? pk_table_text(table, " +/- %.1f%%", wall->margin_percent) : "",
                    wall ? ", " : "", wall ? wall->verdict_name : "");
    if (!wall)
        return;
    total->wall_verdict = wall->verdict_name;
    pk_vec_each(row, &section->rows)
        ((struct pk_diff_row *)*row)->wall_verdict = wall->verdict_name;
}

#define CELL(member) PK_CELL(struct pk_diff_row, member)
#define PERCENT .style = PK_STYLE_PERCENT
#define PERIOD .style = PK_STYLE_PERIOD
#define SPARE .flags = PK_COLUMN_SPARE
#define SIGNED .flags = PK_COLUMN_SIGNED

void pk_diff_add_columns(struct pk_diff *diff)
{
    enum pk_diff_compute compute = diff->options->formula.compute;
    bool by_change = compute == PK_COMPUTE_CHANGE && !diff->incomparable;
    bool by_delta = compute == PK_COMPUTE_DELTA || compute == PK_COMPUTE_DELTA_ABS ||
                    (compute == PK_COMPUTE_CHANGE && diff->incomparable);
    const struct pk_column wdiff = {"wdiff", "Weighted Diff", CELL(wdiff), PERIOD, SIGNED};
    const struct pk_column columns[] = {
        {"event", NULL, CELL(keyed.row.event)},
        {"input", NULL, CELL(input)},
        {"base_percent", "Base%", CELL(percent[PK_BASE]), PERCENT, SPARE},
        {"new_percent", "New%", CELL(percent[PK_NEW]), PERCENT, SPARE},
        {"delta", by_delta ? "Delta" : NULL, CELL(delta), PERCENT, SIGNED},
        {"base", "Base", CELL(cost[PK_BASE].mean), PERIOD, SPARE},
        {"new", "New", CELL(cost[PK_NEW].mean), PERIOD, SPARE},
        {"ratio", compute == PK_COMPUTE_RATIO ? "Ratio" : NULL, CELL(ratio)},
        {"change", by_change ? "Change" : NULL, CELL(change), PERIOD, SIGNED},
        {"change_low", NULL, CELL(low)},
        {"change_high", NULL, CELL(high)},
        {"change_percent", by_change ? "Change%" : NULL, CELL(change_percent), PERCENT, SIGNED},
        {"margin_percent", by_change ? "+/-" : NULL, CELL(margin_percent), PERCENT, SPARE},
        {"base_wall_ns", NULL, CELL(wall_ns[PK_BASE]), .flags = PK_COLUMN_OF_TOTAL},
        {"new_wall_ns", NULL, CELL(wall_ns[PK_NEW]), .flags = PK_COLUMN_OF_TOTAL},
    };
    pk_table_add_columns(diff->table, columns, PK_COUNT(columns));
    const struct pk_column spans[] = {
        {"base_spans", NULL, CELL(span_counts[PK_BASE]), .flags = PK_COLUMN_OF_TOTAL},
        {"new_spans", NULL, CELL(span_counts[PK_NEW]), .flags = PK_COLUMN_OF_TOTAL},
    };
    bool is_per_span = pk_scan_summary(diff->scans.items[0])->is_of_spans;
    pk_table_add_columns(diff->table, spans, is_per_span ? PK_COUNT(spans) : 0);
    pk_table_add_columns(diff->table, &wdiff, compute == PK_COMPUTE_WDIFF);
    pk_vec_push(&diff->table->columns,
                (struct pk_column){"verdict", "Verdict", CELL(verdict_name)});
}

void pk_diff_show_wall_times(struct pk_diff *diff)
{
    pk_vec_each(section, &diff->table->sections)
        show_wall_time(diff->table, *section);
    /* CSV has no totals, so there each row carries the verdict. */
    struct pk_column verdict = {"wall_verdict", NULL, CELL(wall_verdict),
                                .flags = diff->walls.count ? 0 : PK_COLUMN_OF_TOTAL};
    pk_table_add_columns(diff->table, &verdict,
                         pk_table_column(diff->table, "base_wall_ns") != NULL);
}
