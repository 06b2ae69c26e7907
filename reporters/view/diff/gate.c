/* --fail-above: fails what is surely slower, and passes only what it can judge. */
#include "reporters/view/diff/latency_diff.h"
#include "reporters/view/diff/rows.h"

/* An interval that reaches this far says next to nothing. */
#define USELESS_PERCENT 100.0

/* Fewer samples on a side may agree with the other's by chance. */
#define FEWEST_SAMPLES 20

static const struct pk_diff_row *total_of(const struct pk_section *section)
{
    return (const struct pk_diff_row *)section->total;
}

static bool is_above(const struct pk_diff_row *row, double change, double percent)
{
    return change > row->cost[PK_BASE].mean * percent / 100;
}

static struct pk_error *check_slower(const struct pk_diff *diff, const pk_diff_row_vec *rows,
                                     double percent)
{
    const struct pk_diff_row *worst = NULL;
    pk_vec_each(row, rows)
        if ((*row)->verdict == PK_VERDICT_SLOWER && is_above(*row, (*row)->low, percent) &&
            (!worst || (*row)->change_percent > worst->change_percent))
            worst = *row;
    if (!worst)
        return NULL;
    const char *event = worst->keyed.row.event;
    return pk_regressed(pk_fail("regression above %g%%: %s is %.1f%% slower in %s (%s%s+/- %.1f%%)",
                                percent, pk_diff_row_name(diff, worst), worst->change_percent,
                                worst->input, event ? event : "", event ? ", " : "",
                                worst->margin_percent));
}

/* An empty recording would pass for a very fast one. */
static struct pk_error *check_measured(const struct pk_diff *diff)
{
    bool is_selected = diff->selection && !pk_selection_is_empty(diff->selection);
    size_t empty_count = 0;
    pk_vec_each(input, &diff->table->inputs) {
        const struct pk_summary *summary = input->summary;
        if (diff->options->calls
                ? summary->trace_records
                : summary->samples || summary->unsampled_ns || summary->counted_traces)
            continue;
        if (!is_selected || ++empty_count == diff->table->inputs.count)
            return pk_fail("--fail-above: %s has nothing to compare", summary->name);
    }
    return NULL;
}

/* New rows have no baseline, so they are held against the rows whose work they may have taken. */
static struct pk_error *check_moved(const struct pk_diff *diff, const struct pk_section *section,
                                    double percent)
{
    const struct pk_diff_row *total = total_of(section), *largest = NULL;
    if (total->verdict == PK_VERDICT_NEW)
        return pk_regressed(pk_fail("regression above %g%%: %s has %s, and the baseline none",
                                    percent, total->input, section->event));
    if (diff->options->children || !(total->low > 0))
        return NULL;
    double base = 0, change = 0, squares = 0;
    pk_vec_each(item, &section->rows) {
        const struct pk_diff_row *row = (const struct pk_diff_row *)*item;
        if (row->verdict == PK_VERDICT_UNCLEAR || row->verdict == PK_VERDICT_SLOWER)
            continue;
        base += row->cost[PK_BASE].mean;
        change += row->change;
        squares += pow(row->change - row->low, 2);
        if (row->verdict == PK_VERDICT_NEW && (!largest || row->change > largest->change))
            largest = row;
    }
    if (!largest || base <= 0 || pk_percent(change - sqrt(squares), base) <= percent)
        return NULL;
    return pk_regressed(pk_fail("regression above %g%%: the new rows of %s, such as %s, make the "
                                "rows that shrank or went %.1f%% slower (%s)",
                                percent, total->input, pk_diff_row_name(diff, largest),
                                pk_percent(change, base), section->event));
}

static bool would_fail(const struct pk_diff_row *row, double added_cost, double percent)
{
    return row->cost[PK_BASE].mean > 0 &&
           is_above(row, row->change + added_cost - row->margin, percent);
}

/* Refuses a row that may have passed only for the cost that a side lacks. */
static struct pk_error *check_gaps(const struct pk_diff *diff, const struct pk_diff_row *row,
                                   double percent)
{
    struct pk_gap gap = row->withheld_by ? row->gaps[PK_NEW] : row->unjudged;
    if (!pk_diff_row_is_tested(row) || !would_fail(row, gap.cost, percent))
        return NULL;
    enum pk_side side = would_fail(row, 0, percent) ? PK_BASE : PK_NEW;
    return pk_fail("--fail-above cannot judge %s: %s may be over %g%% slower, given %s in %s",
                   row->input, pk_diff_row_name(diff, row), percent, row->gaps[side].cause,
                   side == PK_NEW ? "it" : "the baseline");
}

/* For a total or a wall time. */
static struct pk_error *check_evidence(const struct pk_diff *diff, const struct pk_diff_row *row,
                                       double percent)
{
    bool is_vague = is_above(row, row->change + row->margin, fmax(percent, USELESS_PERCENT));
    bool is_sparse = is_vague && row->fewest_samples && row->fewest_samples < FEWEST_SAMPLES;
    bool is_suspect =
        is_above(row, row->change - row->jitter, is_vague ? percent : percent + PK_SUSPECT_POINTS);
    if (row->cost[PK_BASE].mean <= 0 || !(is_sparse || is_suspect))
        return NULL;
    return pk_fail("--fail-above cannot judge %s: %s changed by %+.1f%% +/- %.1f%%; %s", row->input,
                   pk_diff_row_name(diff, row), row->change_percent, row->margin_percent,
                   is_sparse ? "there are too few samples, so record longer runs or raise -F"
                             : "record more runs");
}

struct pk_error *pk_diff_gate(const struct pk_diff *diff)
{
    double percent = diff->options->fail_above;
    if (diff->options->spans)
        return pk_diff_gate_spans(diff);
    if (diff->incomparable)
        return pk_fail("--fail-above needs comparable totals, but %s", diff->incomparable);
    PK_CLEANUP(pk_vec_free) pk_diff_row_vec rows = {0};
    pk_diff_list_rows(diff, &rows);
    PK_TRY(check_slower(diff, &rows, percent));
    PK_TRY(check_measured(diff));
    pk_vec_each(section, &diff->table->sections)
        PK_TRY(check_moved(diff, *section, percent));
    pk_vec_each(row, &rows)
        PK_TRY(check_gaps(diff, *row, percent));
    pk_vec_each(section, &diff->table->sections)
        PK_TRY(check_evidence(diff, total_of(*section), percent));
    pk_vec_each(wall, &diff->walls)
        PK_TRY(check_evidence(diff, *wall, percent));
    return NULL;
}
