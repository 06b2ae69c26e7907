#include "reporters/view/diff/diff.h"

#include "reporters/view/diff/latency_diff.h"
#include "reporters/view/diff/rows.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/row_order.h"

const struct pk_verdict_style pk_verdict_styles[] = {
    [PK_VERDICT_UNCLEAR] = {"unclear", PK_TONE_PLAIN},
    [PK_VERDICT_SLOWER] = {"slower", PK_TONE_BAD},
    [PK_VERDICT_FASTER] = {"faster", PK_TONE_GOOD},
    [PK_VERDICT_NEW] = {"new", PK_TONE_BAD},
    [PK_VERDICT_GONE] = {"gone", PK_TONE_GOOD},
};

void pk_diff_deinit(struct pk_diff *diff)
{
    pk_vec_free(&diff->scans);
    pk_vec_free(&diff->walls);
}

bool pk_diff_row_is_tested(const struct pk_diff_row *row)
{
    return row->has_interval && pk_is_tested(row->percent[PK_BASE], row->percent[PK_NEW]);
}

void pk_diff_list_rows(const struct pk_diff *diff, pk_diff_row_vec *rows)
{
    pk_vec_each(section, &diff->table->sections) {
        pk_vec_push(rows, (struct pk_diff_row *)(*section)->total);
        pk_vec_each(row, &(*section)->rows)
            pk_vec_push(rows, (struct pk_diff_row *)*row);
    }
    pk_vec_each(wall, &diff->walls)
        pk_vec_push(rows, *wall);
}

const char *pk_diff_row_name(const struct pk_diff *diff, const struct pk_diff_row *row)
{
    pk_vec_each(section, &diff->table->sections)
        if ((*section)->total == &row->keyed.row)
            return "the total";
    const char *name = row->keyed.shown_symbol ?: row->keyed.srcline ?: row->keyed.row.dso;
    if (name)
        return name;
    PK_CLEANUP(pk_output_deinit) struct pk_output values = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(column, &diff->table->columns) {
        if (column->type != PK_CELL_KEY || !pk_cell_is_known(column, &row->keyed.row))
            continue;
        pk_output_text(&values, values.text.count ? " " : "");
        if (pk_cell_text(column, &row->keyed.row))
            pk_output_text(&values, pk_cell_text(column, &row->keyed.row));
        else
            pk_cell_write_value(&values, column, &row->keyed.row);
    }
    return values.text.count ? pk_arena_strdup(&diff->table->arena, pk_output_string(&values))
                             : "a row without a name";
}

/* A verdict stands only if it would with all that the cheaper side may lack. */
static void give_verdict(struct pk_diff_row *row, double fail_above)
{
    double base = row->cost[PK_BASE].mean, newer = row->cost[PK_NEW].mean;
    struct pk_gap gap = row->gaps[newer > base ? PK_BASE : PK_NEW];
    row->verdict = pk_verdict_of(base, newer, row->margin + gap.cost);
    /* No change is too small to name once it is surely above the gate's limit. */
    if (base > 0 && row->low > base * fail_above / 100)
        row->verdict = PK_VERDICT_SLOWER;
    else if (row->verdict != pk_verdict_of(base, newer, row->margin))
        row->withheld_by = gap.cause;
}

static void judge_row(struct pk_judge *judge, struct pk_diff_row *row, double fail_above)
{
    if (row->has_interval) {
        double base = row->cost[PK_BASE].mean;
        row->margin = pk_judge_margin(judge, row->cost[PK_BASE], row->cost[PK_NEW]) + row->jitter;
        row->low = row->change - row->margin - row->gaps[PK_BASE].cost;
        row->high = row->change + row->margin + row->gaps[PK_NEW].cost;
        row->margin_percent = base > 0 ? pk_percent(row->margin, base) : NAN;
        if (pk_diff_row_is_tested(row))
            give_verdict(row, fail_above);
    }
    row->verdict_name = pk_verdict_styles[row->verdict].name;
    row->keyed.row.tone = pk_verdict_styles[row->verdict].tone;
}

/* One note for each cause, which names the first row that it took a verdict from. */
static void note_withheld(const struct pk_diff *diff, const pk_diff_row_vec *rows)
{
    PK_CLEANUP(pk_strings_deinit) struct pk_strings causes = {0};
    uint32_t noted = 0;
    pk_vec_each(first, rows) {
        const char *cause = (*first)->withheld_by;
        if (!cause || pk_strings_intern_text(&causes, cause) <= noted)
            continue;
        noted++;
        size_t count = 0;
        pk_vec_each(row, rows)
            count += (*row)->withheld_by && strcmp((*row)->withheld_by, cause) == 0;
        pk_table_note(
            diff->table, "No verdict on %s%s: %s could overturn it", pk_diff_row_name(diff, *first),
            count > 1 ? pk_table_text(diff->table, " and %zu more", count - 1) : "", cause);
    }
}

void pk_diff_note_single_runs(struct pk_table *table)
{
    pk_vec_each(input, &table->inputs)
        if (input->summary->runs.count == 1)
            pk_table_note_once(table,
                               "One run hides the noise, so repeats are needed: pkrec --repeat 5");
}

/* All the sections are one family: any false verdict in them would fail a build. */
static void judge_rows(struct pk_diff *diff)
{
    struct pk_table *table = diff->table;
    PK_CLEANUP(pk_vec_free) pk_diff_row_vec rows = {0};
    pk_diff_list_rows(diff, &rows);
    struct pk_judge judge = {0};
    pk_vec_each(row, &rows)
        judge.test_count += pk_diff_row_is_tested(*row);
    pk_vec_each(row, &rows)
        judge_row(&judge, *row, diff->options->fail_above);
    note_withheld(diff, &rows);
    pk_diff_show_wall_times(diff);
    if (judge.test_count)
        pk_diff_note_single_runs(table);
}

/* The bits of a positive number rise with it. */
static struct pk_row_key key_of_row(const struct pk_row *row, const void *context)
{
    (void)context;
    double rank = ((const struct pk_diff_row *)row)->rank;
    uint64_t bits = 0;
    if (rank > 0)
        memcpy(&bits, &rank, sizeof bits);
    return (struct pk_row_key){.major = ~bits};
}

static int compare_rows(const struct pk_row *first, const struct pk_row *second,
                        const void *context)
{
    (void)context;
    const struct pk_diff_row *a = (const void *)first, *b = (const void *)second;
    int order = PK_COMPARE(b->rank, a->rank);
    order = order ? order : PK_COMPARE(b->keyed.row.share, a->keyed.row.share);
    return order ? order : pk_keyed_row_compare(&a->keyed, &b->keyed);
}

/* Sets `order` to the fields that --sort orders the rows by, if any. */
static struct pk_error *add_rows(struct pk_diff *diff, const char **order)
{
    static const char *const orders[] = {
        "base",  "new",    "base_percent",   "new_percent", "delta",
        "ratio", "change", "change_percent", NULL,
    };
    *order = diff->options->sort;
    if (diff->options->formula.compute == PK_COMPUTE_CYCLES)
        return pk_diff_blocks(diff);
    if (diff->options->calls)
        return pk_diff_calls(diff);
    struct pk_keys keys;
    PK_TRY(pk_keys_parse(&keys, diff->options->sort, PK_USE_COMPARE, orders));
    pk_keys_widen_default(&keys, !diff->options->children);
    diff->traces = pk_keys_trace_counting(&keys, diff->options->weight);
    *order = keys.order;
    return pk_diff_samples(diff, &keys);
}

struct pk_error *pk_diff_make(struct pk_diff *diff)
{
    if (diff->options->spans)
        return pk_diff_spans(diff);
    const char *order;
    PK_TRY(add_rows(diff, &order));
    judge_rows(diff);
    diff->table->percent_limit = diff->options->percent_limit;
    pk_vec_each(section, &diff->table->sections)
        pk_section_sort(*section, &(struct pk_row_order){key_of_row, compare_rows, NULL});
    return pk_table_sort_by(diff->table, order);
}
