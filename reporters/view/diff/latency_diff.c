#include "reporters/view/diff/latency_diff.h"

#include "reporters/model/diff/comparison.h"
#include "reporters/model/latency/span_change.h"
#include "reporters/view/diff/rows.h"
#include "reporters/view/latency/latency_report.h"
#include "reporters/view/table/cell.h"

/* A row with this share of its kind's time is what the recording is about. */
#define MAIN_PERCENT 50.0

/* So few calls or regions were picked one by one, and each matters however brief it is. */
#define FEW_NAMES 16

struct change_row {
    struct pk_row row;
    const char *kind, *input;
    struct pk_span_evidence sides[PK_SIDES];
    double percent[PK_SIDES];
    bool is_chosen; /* see FEW_NAMES */
    struct pk_figure_change figures[PK_SPAN_FIGURES];
    const char *figure_verdicts[PK_SPAN_FIGURES];
    enum pk_verdict verdict;
    const char *verdict_name, *shown_verdict;
};

typedef PK_VEC(struct change_row *) change_row_vec;

static const char *const figure_names[PK_SPAN_FIGURES] = {"mean", "p99"};

#define CELL(member) PK_CELL(struct change_row, member)
#define TIME .style = PK_STYLE_NS
#define PERCENT .style = PK_STYLE_PERCENT
#define SPARE .flags = PK_COLUMN_SPARE
#define SIGNED .flags = PK_COLUMN_SIGNED

static const struct pk_column columns[] = {
    {"kind", NULL, CELL(kind)},
    {"input", NULL, CELL(input)},
    {"base_count", "Base Count", CELL(sides[PK_BASE].count), SPARE},
    {"new_count", "New Count", CELL(sides[PK_NEW].count), SPARE},
    {"base_errors", NULL, CELL(sides[PK_BASE].errors)},
    {"new_errors", NULL, CELL(sides[PK_NEW].errors)},
    {"base_partial", NULL, CELL(sides[PK_BASE].partial)},
    {"new_partial", NULL, CELL(sides[PK_NEW].partial)},
    {"base_mean_ns", "Base Mean", CELL(figures[PK_FIGURE_MEAN].base_ns), TIME, SPARE},
    {"new_mean_ns", "New Mean", CELL(figures[PK_FIGURE_MEAN].new_ns), TIME},
    {"mean_change_percent", "Change%", CELL(figures[PK_FIGURE_MEAN].percent), PERCENT, SIGNED},
    {"mean_margin_percent", "+/-", CELL(figures[PK_FIGURE_MEAN].margin_percent), PERCENT, SPARE},
    {"mean_verdict", NULL, CELL(figure_verdicts[PK_FIGURE_MEAN])},
    {"base_p99_ns", "Base p99", CELL(figures[PK_FIGURE_P99].base_ns), TIME, SPARE},
    {"new_p99_ns", "New p99", CELL(figures[PK_FIGURE_P99].new_ns), TIME},
    {"p99_change_percent", "Change%", CELL(figures[PK_FIGURE_P99].percent), PERCENT, SIGNED},
    {"p99_margin_percent", "+/-", CELL(figures[PK_FIGURE_P99].margin_percent), PERCENT, SPARE},
    {"p99_verdict", NULL, CELL(figure_verdicts[PK_FIGURE_P99])},
    {"verdict", NULL, CELL(verdict_name)},
    {NULL, "Verdict", CELL(shown_verdict)},
};

/* ---- Rows ---- */

static void destroy_latency(void *latency)
{
    pk_latency_destroy(latency);
}

static struct pk_error *read_input(struct pk_diff *diff, size_t input,
                                   const struct pk_latency_options *options,
                                   struct pk_latency **latency)
{
    struct pk_scan_options scan = {.input = diff->inputs->items[input],
                                   .selection = diff->selection,
                                   .input_index = input,
                                   .input_count = diff->inputs->count};
    PK_TRY(pk_latency_create(&scan, options, latency));
    pk_table_keep(diff->table, *latency, destroy_latency);
    pk_vec_push(&diff->scans, (*latency)->scan);
    pk_table_add_input(diff->table, input ? "New" : "Baseline", pk_scan_summary((*latency)->scan));
    PK_TRY(pk_latency_read(*latency, true));
    pk_latency_note_limits(*latency, diff->table);
    PK_AUTO_FREE char *why_empty = pk_latency_explain_empty(*latency);
    return why_empty ? pk_fail("%s", why_empty) : NULL;
}

static bool check_comparable(struct pk_diff *diff, struct pk_latency *const sides[PK_SIDES])
{
    const struct pk_summary *base = pk_scan_summary(sides[PK_BASE]->scan);
    const struct pk_summary *newer = pk_scan_summary(sides[PK_NEW]->scan);
    PK_AUTO_FREE char *reason = pk_unlike_work_because(base, newer);
    bool base_has = pk_latency_has_wakeups(sides[PK_BASE]);
    if (!reason && sides[PK_BASE]->paired[PK_SPAN_WAIT] && sides[PK_NEW]->paired[PK_SPAN_WAIT] &&
        base_has != pk_latency_has_wakeups(sides[PK_NEW]))
        reason = pk_format("only %s has wake-ups", base_has ? base->name : newer->name);
    if (!reason)
        return true;
    diff->incomparable = pk_arena_strdup(&diff->table->arena, reason);
    pk_table_note(diff->table, "The spans are not comparable, so there are no verdicts: %s",
                  reason);
    return false;
}

/* Groups pair by their values. */
static void pair_groups(struct pk_table *table, struct pk_section *section, enum pk_span_kind kind,
                        struct pk_latency *const sides[PK_SIDES])
{
    PK_CLEANUP(pk_strings_deinit) struct pk_strings known = {0};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        for (uint32_t id = 1; id < sides[side]->groups.count; id++) {
            struct pk_span_group *group = &sides[side]->groups.items[id];
            if (group->kind != kind)
                continue;
            struct pk_bytes packed = pk_strings_get(&sides[side]->grouping.values, id);
            size_t index = pk_strings_intern(&known, packed.data, packed.size) - 1;
            if (index == section->rows.count) {
                struct change_row row = {.row.values = pk_key_values_unpack(packed, &table->arena),
                                         .kind = pk_span_kind_names[kind],
                                         .input = pk_scan_summary(sides[PK_NEW]->scan)->name};
                row.row.symbol = row.row.values[PK_NAME_KEY].text;
                pk_section_add(table, section, &row, sizeof row);
            }
            ((struct change_row *)section->rows.items[index])->sides[side] =
                pk_span_evidence_of(group);
        }
    }
}

static void compare_row(struct change_row *row, const double totals_ns[PK_SIDES],
                        bool is_comparable)
{
    const struct pk_span_evidence *base = &row->sides[PK_BASE], *newer = &row->sides[PK_NEW];
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++)
        row->percent[side] = pk_percent(row->sides[side].total_ns, totals_ns[side]);
    row->row.share = fmax(row->percent[PK_BASE], row->percent[PK_NEW]);
    bool may_test = is_comparable &&
                    (pk_is_tested(row->percent[PK_BASE], row->percent[PK_NEW]) || row->is_chosen);
    for (enum pk_span_figure figure = 0; figure < PK_SPAN_FIGURES; figure++)
        row->figures[figure] = pk_figure_compare(base, newer, figure, may_test);
    if (may_test && !base->count && !base->partial)
        row->verdict = PK_VERDICT_NEW;
    else if (may_test && !newer->count && !newer->partial)
        row->verdict = PK_VERDICT_GONE;
}

static void compare_kind(struct pk_table *table, enum pk_span_kind kind,
                         struct pk_latency *const sides[PK_SIDES], bool is_comparable)
{
    const char *name = pk_span_kind_names[kind];
    const char *base = pk_scan_summary(sides[PK_BASE]->scan)->name;
    const char *newer = pk_scan_summary(sides[PK_NEW]->scan)->name;
    if (!sides[PK_BASE]->paired[kind] || !sides[PK_NEW]->paired[kind]) {
        if (sides[PK_BASE]->paired[kind] || sides[PK_NEW]->paired[kind])
            pk_table_note(table, "Not compared: %s spans, which only %s has", name,
                          sides[PK_BASE]->paired[kind] ? base : newer);
        return;
    }
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_section_note(table, section, "%s: %s -> %s", name, base, newer);
    pair_groups(table, section, kind, sides);
    double totals_ns[PK_SIDES] = {0};
    pk_vec_each(row, &section->rows)
        for (enum pk_side side = PK_BASE; side < PK_SIDES; side++)
            totals_ns[side] += ((struct change_row *)*row)->sides[side].total_ns;
    pk_vec_each(row, &section->rows) {
        ((struct change_row *)*row)->is_chosen =
            section->rows.count <= FEW_NAMES && (kind == PK_SPAN_CALL || kind == PK_SPAN_REGION);
        compare_row((struct change_row *)*row, totals_ns, is_comparable);
    }
    if (!section->rows.count) {
        pk_vec_free(&section->notes);
        table->sections.count--;
    }
}

/* ---- Verdicts ---- */

static void list_rows(const struct pk_table *table, change_row_vec *rows)
{
    pk_vec_each(section, &table->sections)
        pk_vec_each(row, &(*section)->rows)
            pk_vec_push(rows, (struct change_row *)*row);
}

/* A row is slower if either figure is. */
static void judge_row(struct pk_table *table, struct pk_judge *judge, struct change_row *row,
                      double fail_above)
{
    for (enum pk_span_figure figure = 0; figure < PK_SPAN_FIGURES; figure++) {
        struct pk_figure_change *change = &row->figures[figure];
        pk_figure_judge(change, judge, row->sides[PK_BASE].figures[figure],
                        row->sides[PK_NEW].figures[figure], fail_above);
        row->figure_verdicts[figure] = pk_verdict_styles[change->verdict].name;
        if (change->verdict && row->verdict != PK_VERDICT_SLOWER)
            row->verdict = change->verdict;
    }
    row->shown_verdict = row->verdict_name = pk_verdict_styles[row->verdict].name;
    row->row.tone = pk_verdict_styles[row->verdict].tone;
    bool by_mean = row->figures[PK_FIGURE_MEAN].verdict == row->verdict;
    if (row->verdict && by_mean != (row->figures[PK_FIGURE_P99].verdict == row->verdict))
        row->shown_verdict = pk_table_text(table, "%s (%s)", row->verdict_name,
                                           figure_names[by_mean ? PK_FIGURE_MEAN : PK_FIGURE_P99]);
}

static void judge_rows(struct pk_diff *diff)
{
    PK_CLEANUP(pk_vec_free) change_row_vec rows = {0};
    list_rows(diff->table, &rows);
    struct pk_judge judge = {0};
    pk_vec_each(row, &rows)
        for (enum pk_span_figure figure = 0; figure < PK_SPAN_FIGURES; figure++)
            judge.test_count += (*row)->figures[figure].is_tested;
    pk_vec_each(row, &rows)
        judge_row(diff->table, &judge, *row, diff->options->fail_above);
    if (judge.test_count)
        pk_diff_note_single_runs(diff->table);
}

static int compare_rows(const void *first, const void *second)
{
    const struct change_row *a = *(void *const *)first, *b = *(void *const *)second;
    int order = PK_COMPARE(b->verdict == PK_VERDICT_SLOWER, a->verdict == PK_VERDICT_SLOWER);
    order = order ? order : PK_COMPARE(b->row.share, a->row.share);
    return order ? order : pk_key_values_compare(a->row.values, b->row.values);
}

struct pk_error *pk_diff_spans(struct pk_diff *diff)
{
    static const char *const orders[] = {"mean_change_percent", "p99_change_percent", "new_mean_ns",
                                         "new_p99_ns",          "new_count",          NULL};
    struct pk_table *table = diff->table;
    struct pk_latency_options options = {.choice = diff->options->spans};
    PK_TRY(pk_span_keys_parse(&options.keys, diff->options->sort, orders));
    if (pk_keys_have(&options.keys, "run"))
        return pk_fail_usage("--sort: a diff takes the mean over runs; pick some with --run");
    struct pk_latency *sides[PK_SIDES];
    PK_TRY(read_input(diff, 0, &options, &sides[PK_BASE]));
    for (size_t input = 1; input < diff->inputs->count; input++) {
        PK_TRY(read_input(diff, input, &options, &sides[PK_NEW]));
        bool is_comparable = check_comparable(diff, sides);
        for (size_t i = 0; i < PK_SPAN_KINDS; i++)
            compare_kind(table, pk_kind_titles[i].kind, sides, is_comparable);
    }
    judge_rows(diff);
    pk_table_add_columns(table, columns, PK_COUNT(columns));
    pk_span_keys_add_columns(&options, PK_NAME_KEY, table);
    table->is_for_spans = true;
    table->percent_limit = diff->options->percent_limit;
    pk_vec_each(section, &table->sections)
        pk_vec_sort(&(*section)->rows, compare_rows);
    return pk_table_sort_by(table, options.keys.order);
}

/* ---- The gate ---- */

static struct pk_error *check_slower(const change_row_vec *rows, double percent)
{
    const struct change_row *worst = NULL;
    enum pk_span_figure worst_figure = 0;
    pk_vec_each(row, rows) {
        for (enum pk_span_figure figure = 0; figure < PK_SPAN_FIGURES; figure++) {
            const struct pk_figure_change *change = &(*row)->figures[figure];
            if (pk_figure_is_above(change, percent) &&
                (!worst || change->percent > worst->figures[worst_figure].percent)) {
                worst = *row;
                worst_figure = figure;
            }
        }
    }
    if (!worst)
        return NULL;
    const struct pk_figure_change *change = &worst->figures[worst_figure];
    return pk_regressed(pk_fail(
        "regression above %g%%: the %s of %s %s is %.1f%% slower in %s (+/- %.1f%%)", percent,
        figure_names[worst_figure], worst->kind, worst->row.symbol ?: PK_UNKNOWN_NAME,
        change->percent, worst->input, change->margin_percent));
}

/* A main row must not pass for want of evidence. */
static struct pk_error *check_evidence(const struct change_row *row, double percent)
{
    const char *name = row->row.symbol ?: PK_UNKNOWN_NAME;
    if (!row->is_chosen && row->row.share < MAIN_PERCENT)
        return NULL;
    if (row->sides[PK_BASE].count && !row->sides[PK_NEW].count && row->sides[PK_NEW].partial)
        return pk_fail("--fail-above cannot judge %s: every span of %s %s is partial", row->input,
                       row->kind, name);
    const struct pk_figure_change *mean = &row->figures[PK_FIGURE_MEAN];
    if (!(mean->percent > percent + PK_SUSPECT_POINTS))
        return NULL;
    return pk_fail(
        "--fail-above cannot judge %s: the mean of %s %s changed by %+.1f%%; record more "
        "runs, or pick other spans with --kind or --where",
        row->input, row->kind, name, mean->percent);
}

struct pk_error *pk_diff_gate_spans(const struct pk_diff *diff)
{
    double percent = diff->options->fail_above;
    if (diff->incomparable)
        return pk_fail("--fail-above needs comparable spans, but %s", diff->incomparable);
    PK_CLEANUP(pk_vec_free) change_row_vec rows = {0};
    list_rows(diff->table, &rows);
    PK_TRY(check_slower(&rows, percent));
    pk_vec_each(row, &rows)
        PK_TRY(check_evidence(*row, percent));
    for (size_t input = 1; input < diff->table->inputs.count; input++) {
        const char *name = diff->table->inputs.items[input].summary->name;
        bool is_tested = false;
        pk_vec_each(row, &rows)
            is_tested |= (*row)->input == name && (*row)->figures[PK_FIGURE_MEAN].is_tested;
        if (!is_tested)
            return pk_fail(
                "--fail-above cannot judge %s: it and the baseline have too few spans of "
                "the same name; record longer or more runs",
                name);
    }
    return NULL;
}
