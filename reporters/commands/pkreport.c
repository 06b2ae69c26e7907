/* pkreport: where the time goes. */
#include "reporters/commands/live_report.h"
#include "reporters/view/report/perf_spellings.h"

#define TREE_PERCENT_LIMIT 0.5
enum {
    LIVE_TEXT_ROWS = 20
};

struct settings {
    struct pk_scan_options scan;
    struct pk_selection selection;
    struct pk_report_options report;
    struct pk_table_options table;
    struct pk_live_options live;
    struct pk_destination destination;
    struct pk_call_graph call_graph;
    const char *callers, *callees;
    bool children, tree;
    bool force; /* for perf's sake: we never refuse a file for its owner */
};

#define FIELD(member) offsetof(struct settings, member)

static const struct pk_option report_options[] = {
    {"sort", 's', "KEYS",
     "a row for each: dso symbol srcline offset comm pid tid cpu field:NAME ...", pk_parse_text,
     FIELD(report.sort)},
    {"children", 0, NULL, "add each row's total, with what it calls", pk_parse_flag,
     FIELD(children)},
    {"no-children", 0, NULL, NULL, pk_parse_unflag, FIELD(children)},
    {"tree", 0, NULL, "show the call tree, from the top down", pk_parse_flag, FIELD(tree)},
    {"callers", 0, "SYMBOL", "show who calls a function", pk_parse_text, FIELD(callers)},
    {"callees", 0, "SYMBOL", "show what a function calls", pk_parse_text, FIELD(callees)},
    {"max-depth", 0, "N", "unfold a tree by at most N levels", pk_parse_u64,
     FIELD(report.max_depth)},
    {"no-inline", 0, NULL, "count inlined code as the function that holds it", pk_parse_flag,
     FIELD(report.no_inline)},
    {"inline", 0, NULL, NULL, pk_parse_unflag, FIELD(report.no_inline)},
    {"percentage", 0, "BASIS", "relative to the selection (default), or absolute",
     pk_parse_percentage, FIELD(report.absolute)},
    {"entries", 'E', "N", "show at most N rows for each event", pk_parse_u64,
     FIELD(report.max_rows)},
    {"call-graph", 'g', "[HOW]", NULL, pk_parse_call_graph, FIELD(call_graph)},
    {"show-nr-samples", 'n', NULL, NULL, pk_parse_flag, FIELD(report.show_samples)},
    {"force", 'f', NULL, NULL, pk_parse_flag, FIELD(force)},
    {0},
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Show where the time goes: by function, line, thread or call path.",
    .examples = "  pkrec -- ./cmd | pkreport\n"
                "  pkreport --children --percent-limit 1 run.pkd\n"
                "  pkreport --callers malloc perf.data\n"
                "  pkreport --sort srcline --format csv run.pkd\n"
                "  pkrec -a | pkreport --live\n",
};

static struct pk_error *choose_view(struct settings *settings)
{
    struct pk_report_options *report = &settings->report;
    settings->tree |= settings->call_graph.wants_tree && !settings->callers && !settings->callees;
    int tree_count = settings->tree + !!settings->callers + !!settings->callees;
    if (tree_count > 1)
        return pk_fail_usage("give only one of --tree, --callers and --callees");
    report->symbol = settings->callers ? settings->callers : settings->callees;
    report->view = settings->tree       ? PK_VIEW_TREE
                   : settings->callers  ? PK_VIEW_CALLERS
                   : settings->callees  ? PK_VIEW_CALLEES
                   : settings->children ? PK_VIEW_CHILDREN
                                        : PK_VIEW_FLAT;
    report->percent_limit = settings->table.percent_limit;
    if (isnan(report->percent_limit) && settings->call_graph.wants_tree)
        report->percent_limit = settings->call_graph.percent_limit;
    if (isnan(report->percent_limit))
        report->percent_limit = tree_count ? TREE_PERCENT_LIMIT : 0;
    return NULL;
}

static struct pk_error *run_live(struct settings *settings)
{
    if (settings->report.absolute)
        return pk_fail_usage("--live gives shares of the selection; leave out --percentage");
    bool is_text = settings->table.format == PK_FORMAT_TEXT &&
                   !pk_table_wants_browser(&settings->table, &settings->destination);
    if (is_text && !settings->report.max_rows)
        settings->report.max_rows = LIVE_TEXT_ROWS;
    settings->scan.input.is_watched = true;
    return pk_report_live(&settings->scan, &settings->report, &settings->live, &settings->table,
                          &settings->destination);
}

static struct pk_error *rebuild(void *context, const struct pk_selection *selection,
                                struct pk_table *table)
{
    const struct settings *settings = context;
    struct pk_scan_options narrower = settings->scan;
    narrower.selection = selection;
    return pk_report_make(&narrower, &settings->report, table, NULL);
}

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    PK_TRY(pk_call_graph_take_operand(&settings->call_graph, &operands));
    PK_TRY(pk_input_take_operand(&settings->scan.input, operands));
    PK_TRY(pk_table_check_options(&settings->table, &settings->destination));
    PK_TRY(choose_view(settings));
    if (settings->live.is_on)
        return run_live(settings);
    bool browse = pk_table_wants_browser(&settings->table, &settings->destination);
    if (browse)
        PK_TRY(pk_input_pin(&settings->scan.input));

    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    struct pk_scan *scan;
    PK_TRY(pk_report_make(&settings->scan, &settings->report, &table, &scan));
    struct pk_browser_options browser = {.scan = &settings->scan,
                                         .percent_limit = table.percent_limit,
                                         .rebuild = rebuild,
                                         .context = settings};
    PK_TRY(browse ? pk_browse(&browser, &table)
                  : pk_table_print(&table, &settings->table, &settings->destination));
    return pk_scan_finish(scan);
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .scan.selection = &settings.selection,
        .table.percent_limit = NAN,
        .live = PK_LIVE_DEFAULTS,
    };
    const struct pk_option_group groups[] = {
        {"Report", report_options, &settings},
        {NULL, pk_live_option_table, &settings.live},
        {NULL, pk_weight_option_table, &settings.scan.weight},
        {"Output", pk_table_option_table, &settings.table},
        {"Output", pk_browser_option_table, &settings.table},
        {"Output", pk_destination_options, &settings.destination},
        {"Selection", pk_selection_option_table, &settings.selection},
        {"Input", pk_input_option_table, &settings.scan.input},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_input_unpin(&settings.scan.input);
    pk_selection_deinit(&settings.selection);
    return pk_command_status(error);
}
