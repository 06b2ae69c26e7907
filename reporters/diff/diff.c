#include "reporters/diff/diff.h"

#include "reporters/diff/rows.h"

void pk_diff_deinit(struct pk_diff *diff)
{
    pk_vec_free(&diff->scans);
}

static bool is_tested(const struct pk_diff_row *row)
{
    return row->has_interval && pk_is_tested(row->percent[PK_BASE], row->percent[PK_NEW]);
}

typedef PK_VEC(struct pk_diff_row *) row_vec;

/* Each section's total, then its rows. */
static void list_rows(const struct pk_table *table, row_vec *rows)
{
    pk_vec_each(section, &table->sections) {
        pk_vec_push(rows, (struct pk_diff_row *)(*section)->total);
        pk_vec_each(row, &(*section)->rows)
            pk_vec_push(rows, (struct pk_diff_row *)*row);
    }
}

static void judge_row(struct pk_judge *judge, struct pk_diff_row *row)
{
    static const struct {
        const char *name;
        enum pk_tone tone;
    } verdicts[] = {
        [PK_VERDICT_UNCLEAR] = {"unclear", PK_TONE_PLAIN},
        [PK_VERDICT_SLOWER] = {"slower", PK_TONE_BAD},
        [PK_VERDICT_FASTER] = {"faster", PK_TONE_GOOD},
        [PK_VERDICT_NEW] = {"new", PK_TONE_BAD},
        [PK_VERDICT_GONE] = {"gone", PK_TONE_GOOD},
    };
    if (row->has_interval) {
        double base = row->cost[PK_BASE].mean;
        double margin = pk_judge_margin(judge, row->cost[PK_BASE], row->cost[PK_NEW]);
        row->low = row->change - margin;
        row->high = row->change + margin;
        row->margin_percent = base > 0 ? pk_percent(margin, base) : NAN;
        if (is_tested(row))
            row->verdict = pk_verdict_of(base, row->cost[PK_NEW].mean, margin);
    }
    row->verdict_name = verdicts[row->verdict].name;
    row->keyed.row.tone = verdicts[row->verdict].tone;
}

/* All the sections are one family: any false verdict in them would fail a build. */
static void judge_rows(struct pk_table *table)
{
    PK_CLEANUP(pk_vec_free) row_vec rows = {0};
    list_rows(table, &rows);
    struct pk_judge judge = {0};
    pk_vec_each(row, &rows)
        judge.test_count += is_tested(*row);
    pk_vec_each(row, &rows)
        judge_row(&judge, *row);

    bool has_single_run = false;
    pk_vec_each(input, &table->inputs)
        has_single_run = has_single_run || input->summary->runs.count == 1;
    if (has_single_run && judge.test_count)
        pk_table_note(table, "One run hides the noise, so repeats are needed: pkrec --repeat 5");
}

static int compare_rows(const void *first, const void *second)
{
    const struct pk_diff_row *a = *(void *const *)first, *b = *(void *const *)second;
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
    PK_TRY(pk_keys_parse(&keys, diff->options->sort, orders));
    if (pk_keys_have(&keys, PK_KEY_RUN))
        return pk_fail_usage("--sort: a diff takes the mean over runs; pick some with --run");
    *order = keys.order;
    return pk_diff_samples(diff, &keys);
}

struct pk_error *pk_diff_make(struct pk_diff *diff)
{
    const char *order;
    PK_TRY(add_rows(diff, &order));
    judge_rows(diff->table);
    diff->table->percent_limit = diff->options->percent_limit;
    pk_vec_each(section, &diff->table->sections)
        pk_vec_sort(&(*section)->rows, compare_rows);
    return pk_table_sort_by(diff->table, order);
}

static const char *name_of(const struct pk_table *table, const struct pk_diff_row *row)
{
    pk_vec_each(section, &table->sections)
        if ((*section)->total == &row->keyed.row)
            return "the total";
    const char *const names[] = {row->keyed.shown_symbol, row->keyed.srcline, row->keyed.row.dso,
                                 row->keyed.comm, row->keyed.host};
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (names[i])
            return names[i];
    return "a row without a name";
}

/* An empty recording would pass for a very fast one. */
static struct pk_error *check_measured(const struct pk_diff *diff)
{
    bool is_selected = diff->selection && !pk_selection_is_empty(diff->selection);
    size_t empty_count = 0;
    pk_vec_each(input, &diff->table->inputs) {
        const struct pk_summary *summary = input->summary;
        if (diff->options->calls ? summary->trace_records : summary->samples)
            continue;
        if (!is_selected || ++empty_count == diff->table->inputs.count)
            return pk_fail("--fail-above: %s has nothing to compare", summary->name);
    }
    return NULL;
}

struct pk_error *pk_diff_gate(const struct pk_diff *diff, double percent)
{
    if (diff->incomparable)
        return pk_fail("--fail-above needs comparable totals, but %s", diff->incomparable);
    PK_TRY(check_measured(diff));
    PK_CLEANUP(pk_vec_free) row_vec rows = {0};
    list_rows(diff->table, &rows);
    const struct pk_diff_row *worst = NULL;
    pk_vec_each(row, &rows)
        if ((*row)->verdict == PK_VERDICT_SLOWER &&
            (*row)->change_percent - (*row)->margin_percent > percent &&
            (!worst || (*row)->change_percent > worst->change_percent))
            worst = *row;
    if (!worst)
        return NULL;
    struct pk_error *error =
        pk_fail("regression above %g%%: %s is %.1f%% slower in %s (%s, +/- %.1f%%)", percent,
                name_of(diff->table, worst), worst->change_percent, worst->input,
                worst->keyed.row.event, worst->margin_percent);
    error->status = (enum pk_status)PK_REGRESSED;
    return error;
}
