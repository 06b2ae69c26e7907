/* The diff of traced calls: how often each function ran, and for how long. */
#include <assert.h>

#include "format/support/intern.h"
#include "reporters/model/calls/function_profile.h"
#include "reporters/model/profile/stable_names.h"
#include "reporters/view/diff/rows.h"

enum measure {
    CALLS,
    SELF_NS,
    TOTAL_NS,
    MEASURES,
};

struct function {
    struct pk_series series[MEASURES];
    uint64_t in_run[MEASURES];
};

/* One input's functions, by the id of their name. Function 0 is the whole. */
typedef PK_VEC(struct function) function_vec;

struct call_row {
    struct pk_diff_row diff;
    double calls[PK_SIDES], self_ns[PK_SIDES], total_ns[PK_SIDES];
};

static void add_cost(function_vec *functions, uint32_t name, const struct pk_function_cost *cost)
{
    pk_vec_extend(functions, name + 1);
    functions->items[name].in_run[CALLS] += cost->calls;
    functions->items[name].in_run[SELF_NS] += cost->self_ns;
    functions->items[name].in_run[TOTAL_NS] += name ? cost->total_ns : cost->self_ns;
}

static void end_run(function_vec *functions, struct pk_strings *names,
                    struct pk_function_profile *profile, const struct pk_run_summary *run)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output name = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(cost, &profile->functions) {
        if (!cost->calls || !*cost->name)
            continue;
        name.text.count = 0;
        pk_stable_function_name(&name, cost->name);
        add_cost(functions, pk_strings_intern_text(names, pk_output_string(&name)), cost);
        add_cost(functions, 0, cost);
    }
    pk_function_profile_reset(profile);
    pk_vec_each(function, functions) {
        for (enum measure measure = CALLS; measure < MEASURES; measure++) {
            pk_series_add_spans(&function->series[measure], (double)function->in_run[measure], 0,
                                run);
            function->in_run[measure] = 0;
        }
    }
}

static struct pk_error *read_calls(struct pk_diff *diff, size_t input, struct pk_strings *names,
                                   function_vec *functions)
{
    PK_TRY(pk_diff_open_scan(diff, input, PK_CALL_SPAN_WANTS));
    struct pk_scan *scan = diff->scans.items[input];
    PK_CLEANUP(pk_function_profile_deinit) struct pk_function_profile profile = {0};
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(scan, &step));
        pk_function_profile_step(&profile, &step);
        if (step.kind == PK_STEP_RUN_END)
            end_run(functions, names, &profile, &pk_scan_summary(scan)->runs.items[step.run_index]);
    }
    PK_TRY(pk_diff_check_spans(diff, input));
    if (!functions->count)
        return pk_fail("%s has no function calls; record them with pkrec --ftrace function_graph",
                       pk_scan_summary(scan)->name);
    return NULL;
}

static void fill_means(const struct pk_comparison *comparison, struct call_row *row,
                       const struct function *const functions[PK_SIDES])
{
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        const struct pk_series *series = functions[side]->series;
        double count = (double)(comparison->is_per_span ? comparison->summaries[side]->spans.count
                                                        : comparison->run_counts[side]);
        bool is_timed = strcmp(comparison->section->unit, "ns") == 0;
        row->calls[side] = series[CALLS].sum / count;
        row->self_ns[side] = is_timed ? series[SELF_NS].sum / count : NAN;
        row->total_ns[side] = is_timed ? series[TOTAL_NS].sum / count : NAN;
    }
}

static void add_row(const struct pk_comparison *comparison, const char *name, enum measure measure,
                    const struct function *const functions[PK_SIDES])
{
    if (functions[PK_BASE]->series[CALLS].sum + functions[PK_NEW]->series[CALLS].sum == 0)
        return;
    struct call_row row = {.diff.keyed = pk_keyed_row_named(name)};
    row.diff.keyed.row.symbol = name;
    struct pk_series series[] = {functions[PK_BASE]->series[measure],
                                 functions[PK_NEW]->series[measure]};
    pk_comparison_fill(comparison, &row.diff, series);
    fill_means(comparison, &row, functions);
    pk_section_add(comparison->diff->table, comparison->section, &row, sizeof row);
}

static void compare(struct pk_diff *diff, size_t input, const struct pk_strings *names,
                    const struct function *base, const struct function *newer)
{
    /* The function tracer sees no returns, so it gives only calls to compare. */
    bool is_timed = base->series[SELF_NS].sum > 0 && newer->series[SELF_NS].sum > 0;
    enum measure measure = !is_timed ? CALLS : diff->options->children ? TOTAL_NS : SELF_NS;
    struct pk_comparison comparison = pk_comparison_begin(
        diff, input, is_timed ? "function_graph" : "function", is_timed ? "ns" : "calls");
    comparison.is_comparable = pk_diff_check_totals(diff, input);
    const struct function *const wholes[] = {base, newer};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        comparison.whole[side] = wholes[side]->series[measure];
        comparison.share_basis[side] = comparison.whole[side].sum;
        comparison.gaps[side] =
            pk_gap_of_losses(comparison.summaries[side],
                             comparison.whole[side].sum / (double)comparison.run_counts[side]);
    }
    for (uint32_t name = 1; name < names->rows.count; name++)
        add_row(&comparison, pk_strings_get(names, name).data, measure,
                (const struct function *[]){base + name, newer + name});
    struct call_row total = {.diff = pk_comparison_total(&comparison)};
    fill_means(&comparison, &total, wholes);
    pk_section_set_total(diff->table, comparison.section, &total, sizeof total);
}

static void destroy_names(void *names)
{
    pk_strings_deinit(names);
    free(names);
}

#define CELL(member) PK_CELL(struct call_row, member)

static const struct pk_column columns[] = {
    {"base_calls", "Base Calls", CELL(calls[PK_BASE]), .style = PK_STYLE_SCALED},
    {"new_calls", "New Calls", CELL(calls[PK_NEW]), .style = PK_STYLE_SCALED},
    {"base_self_ns", NULL, CELL(self_ns[PK_BASE])},
    {"new_self_ns", NULL, CELL(self_ns[PK_NEW])},
    {"base_total_ns", NULL, CELL(total_ns[PK_BASE])},
    {"new_total_ns", NULL, CELL(total_ns[PK_NEW])},
    {"dso", NULL, CELL(diff.keyed.row.dso)},
    {"symbol", NULL, CELL(diff.keyed.row.symbol)},
    {"function", NULL, CELL(diff.keyed.row.symbol)},
    {NULL, "Function", CELL(diff.keyed.shown_symbol), .flags = PK_COLUMN_LABEL},
};

struct pk_error *pk_diff_calls(struct pk_diff *diff)
{
    struct pk_strings *names = PK_NEW(struct pk_strings);
    pk_table_keep(diff->table, names, destroy_names);
    PK_CLEANUP(pk_vec_free) function_vec base = {0};
    PK_TRY(read_calls(diff, 0, names, &base));
    for (size_t input = 1; input < diff->inputs->count; input++) {
        PK_CLEANUP(pk_vec_free) function_vec newer = {0};
        PK_TRY(read_calls(diff, input, names, &newer));
        pk_vec_extend(&base, names->rows.count);
        pk_vec_extend(&newer, names->rows.count);
        assert(base.items && newer.items);
        compare(diff, input, names, base.items, newer.items);
    }
    pk_diff_add_columns(diff);
    /* Calls last microseconds, which would all show as 0.00 ms. */
    pk_vec_each(column, &diff->table->columns)
        if (column->style == PK_STYLE_PERIOD &&
            strcmp(diff->table->sections.items[0]->unit, "ns") == 0)
            column->style = PK_STYLE_NS;
    pk_table_add_columns(diff->table, columns, PK_COUNT(columns));
    return NULL;
}
