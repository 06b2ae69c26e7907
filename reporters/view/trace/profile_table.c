/* pktrace --profile. */
#include <inttypes.h>

#include "reporters/model/calls/function_profile.h"
#include "reporters/view/trace/views.h"

struct row {
    struct pk_row row;
    const char *function;
    uint64_t calls, partial_calls;
    uint64_t total_ns, self_ns, avg_ns, max_ns;
};

static const struct pk_column COLUMNS[] = {
    {"total_ns", "Total", PK_CELL(struct row, total_ns), .style = PK_STYLE_NS},
    {"self_ns", "Self", PK_CELL(struct row, self_ns), .style = PK_STYLE_NS},
    {"avg_ns", "Mean", PK_CELL(struct row, avg_ns), .style = PK_STYLE_NS},
    {"max_ns", "Max", PK_CELL(struct row, max_ns), .style = PK_STYLE_NS},
    {"calls", "Calls", PK_CELL(struct row, calls)},
    {"partial_calls", "Partial", PK_CELL(struct row, partial_calls)},
    {"function", "Function", PK_CELL(struct row, function)},
};

static struct pk_function_cost sum_of(const struct pk_function_profile *profile)
{
    struct pk_function_cost sum = {0};
    pk_vec_each(cost, &profile->functions) {
        sum.calls += cost->calls;
        sum.timed_calls += cost->timed_calls;
        sum.partial_calls += cost->partial_calls;
        sum.self_ns += cost->self_ns;
    }
    return sum;
}

static void add_row(struct pk_table *table, struct pk_section *section,
                    const struct pk_function_cost *cost, const struct pk_function_cost *sum)
{
    bool timed = cost->timed_calls;
    struct row row = {
        .function = pk_table_text(table, "%s", cost->name),
        .calls = cost->calls,
        .partial_calls = cost->partial_calls,
        .total_ns = timed ? cost->total_ns : PK_UNKNOWN_U64,
        .self_ns = timed ? cost->self_ns : PK_UNKNOWN_U64,
        .avg_ns = timed ? cost->summed_ns / cost->timed_calls : PK_UNKNOWN_U64,
        .max_ns = timed ? cost->max_ns : PK_UNKNOWN_U64,
    };
    row.row.symbol = row.function;
    row.row.share = sum->self_ns ? 100.0 * (double)cost->total_ns / (double)sum->self_ns
                                 : 100.0 * (double)cost->calls / (double)PK_MAX(sum->calls, 1U);
    pk_section_add(table, section, &row, sizeof row);
}

static void add_notes(struct pk_table *table, const struct pk_function_cost *sum)
{
    if (!sum->calls && !sum->partial_calls)
        pk_table_note(table, "No function calls: pkrec records them with --ftrace function_graph");
    else if (sum->calls && !sum->timed_calls)
        pk_table_note(table, "These calls have no durations, which --ftrace function_graph gives");
    if (sum->partial_calls)
        pk_table_note(table,
                      "Partial calls, cut by an end of the trace, a selection or a loss, are left "
                      "out of the other columns: %" PRIu64,
                      sum->partial_calls);
}

/* People are spared the columns that would be empty. */
static void add_columns(struct pk_table *table, const struct pk_function_cost *sum)
{
    pk_table_add_columns(table, COLUMNS, PK_COUNT(COLUMNS));
    pk_vec_each(column, &table->columns)
        if ((column->style == PK_STYLE_NS && !sum->timed_calls) ||
            (column->offset == offsetof(struct row, partial_calls) && !sum->partial_calls))
            column->title = NULL;
}

struct pk_error *pk_trace_profile_table(struct pk_scan *scan, struct pk_table *table)
{
    PK_CLEANUP(pk_function_profile_deinit) struct pk_function_profile profile = {0};
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        pk_function_profile_step(&profile, &step);
    } while (step.kind != PK_STEP_END);
    struct pk_function_cost sum = sum_of(&profile);
    add_columns(table, &sum);
    add_notes(table, &sum);
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_vec_each(cost, &profile.functions)
        if (cost->name)
            add_row(table, section, cost, &sum);
    return pk_table_sort_by(table, "total_ns,calls,function");
}
