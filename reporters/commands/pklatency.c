/* pklatency: why it was slow. */
#include "reporters/commands/live.h"
#include "reporters/view/latency/latency_report.h"

enum {
    LIVE_TEXT_ROWS = 10
};

struct settings {
    struct pk_scan_options scan;
    struct pk_selection selection;
    struct pk_latency_view view;
    struct pk_table_options table;
    struct pk_live_options live;
    struct pk_destination destination;
    struct pk_latency *latency;
};

static struct pk_error *parse_count(const char *text, void *field)
{
    PK_TRY(pk_parse_u64(text, field));
    return *(uint64_t *)field ? NULL : pk_fail_usage("give at least 1");
}

#define FIELD(member) offsetof(struct pk_latency_view, member)

static const struct pk_option view_options[] = {
    {"sort", 's', "KEYS",
     "a row for each: comm pid tid cpu state waker error symbol field:NAME ...", pk_parse_text,
     FIELD(sort)},
    {"worst", 'w', "N", "list the N longest spans, with their fields, stacks and causes",
     parse_count, FIELD(worst_count)},
    {"partial", 0, NULL, "with --worst, list the spans that lack a start or an end", pk_parse_flag,
     FIELD(lists_partial)},
    {"wall", 0, NULL, "show when the worst spans began by the wall clock", pk_parse_flag,
     FIELD(wall_clock)},
    {"histogram", 0, "NAME", "show how long the spans of this name or kind took", pk_parse_text,
     FIELD(histogram)},
    {"entries", 'E', "N", "show at most N rows for each kind", pk_parse_u64, FIELD(max_rows)},
    {0},
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Show how long delays, waits, system calls, requests and calls took, and why.",
    .examples = "  pkrec --sched -- ./cmd | pklatency\n"
                "  pklatency --kind runqueue --worst 5 run.pkd\n"
                "  pkrec --syscalls --io -g -p 4242 --duration 10000 | pklatency --sort error\n"
                "  pkrec --probe handle -- ./server | pklatency --histogram handle\n"
                "  pkrec --sched -a | pklatency --live\n",
};

static struct pk_error *check_options(const struct settings *settings)
{
    const struct pk_latency_view *view = &settings->view;
    if (view->worst_count && view->histogram)
        return pk_fail_usage("give --worst or --histogram, not both");
    if (view->lists_partial && !view->worst_count)
        return pk_fail_usage("--partial needs --worst N; the table of sums always counts them");
    if (view->histogram && view->sort)
        return pk_fail_usage("a histogram takes no --sort; narrow it with --where or --comm");
    if (view->histogram && settings->table.tui)
        return pk_fail_usage("a histogram is printed; leave out --tui");
    return pk_table_check_options(&settings->table, &settings->destination);
}

static struct pk_browser_options browser_options(const struct settings *settings)
{
    return (struct pk_browser_options){
        .scan = settings->live.is_on ? NULL : &settings->scan,
        .percent_limit = settings->view.percent_limit,
        .list_spans = settings->view.worst_count ? NULL : pk_latency_list_spans,
    };
}

static struct pk_error *add(void *context, const struct pk_step *step, uint32_t epoch)
{
    struct pk_latency *latency = ((struct settings *)context)->latency;
    latency->epoch = epoch;
    return pk_latency_add(latency, step);
}

static bool forget(void *context, uint32_t epoch)
{
    return pk_latency_forget(((struct settings *)context)->latency, epoch);
}

static void tabulate(void *context, struct pk_table *table)
{
    const struct settings *settings = context;
    pk_latency_tabulate(settings->latency, &settings->view, table);
}

static struct pk_error *show_live(struct settings *settings, bool in_browser)
{
    if (!in_browser && settings->table.format == PK_FORMAT_TEXT && !settings->view.max_rows)
        settings->view.max_rows = LIVE_TEXT_ROWS;
    struct pk_live_source source = {.scan = settings->latency->scan,
                                    .noun = "spans",
                                    .browser = browser_options(settings),
                                    .context = settings,
                                    .add = add,
                                    .forget = forget,
                                    .tabulate = tabulate};
    PK_TRY(pk_live_show(&source, &settings->live, &settings->table, &settings->destination));
    /* A table may also be empty because its spans have grown too old. */
    PK_AUTO_FREE char *why_empty = pk_latency_explain_empty(settings->latency);
    if (!settings->latency->groups.count)
        pk_note("%s", why_empty);
    return NULL;
}

static struct pk_error *show(struct settings *settings, bool in_browser)
{
    struct pk_latency *latency = settings->latency;
    PK_TRY(pk_latency_read(latency, false));
    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    tabulate(settings, &table);
    PK_AUTO_FREE char *why_empty = pk_latency_explain_empty(latency);
    if (settings->view.histogram && !table.sections.count)
        return why_empty ? pk_fail("%s", why_empty)
                         : pk_fail("%s has no whole span of the name or kind '%s'; pklatency "
                                   "without --histogram lists them",
                                   pk_scan_summary(latency->scan)->name, settings->view.histogram);
    struct pk_browser_options browser = browser_options(settings);
    PK_TRY(in_browser && !why_empty
               ? pk_browse(&browser, &table)
               : pk_table_print(&table, &settings->table, &settings->destination));
    if (why_empty)
        pk_note("%s", why_empty);
    return pk_scan_finish(latency->scan);
}

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    struct pk_latency_view *view = &settings->view;
    PK_TRY(check_options(settings));
    PK_TRY(pk_input_take_operand(&settings->scan.input, operands));
    settings->scan.input.is_watched = settings->live.is_on;
    /* These two are read from top to bottom. */
    settings->table.stdio |= view->histogram || (view->worst_count && !settings->live.is_on);
    view->is_browsed = pk_table_wants_browser(&settings->table, &settings->destination);
    /* Stacks and fields may hold kernel addresses. */
    settings->table.content = view->worst_count ? PK_CONTENT_PRIVATE_TEXT : PK_CONTENT_TEXT;
    view->percent_limit = settings->table.percent_limit;
    struct pk_latency_options options;
    PK_TRY(pk_latency_view_options(view, &options));
    settings->scan.want = settings->live.is_on ? PK_WANT_SETTLED : 0;
    PK_TRY(pk_latency_create(&settings->scan, &options, &settings->latency));
    return settings->live.is_on ? show_live(settings, view->is_browsed)
                                : show(settings, view->is_browsed);
}

int main(int argc, char **argv)
{
    struct settings settings = {.scan.selection = &settings.selection, .live = PK_LIVE_DEFAULTS};
    const struct pk_option_group groups[] = {
        {"Spans", pk_span_choice_option_table, &settings.view.choice},
        {"Report", view_options, &settings.view},
        {NULL, pk_live_option_table, &settings.live},
        {"Output", pk_table_option_table, &settings.table},
        {"Output", pk_browser_option_table, &settings.table},
        {"Output", pk_destination_options, &settings.destination},
        {"Selection", pk_selection_option_table, &settings.selection},
        {"Input", pk_input_option_table, &settings.scan.input},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_latency_destroy(settings.latency);
    pk_vec_free(&settings.view.choice.between);
    pk_selection_deinit(&settings.selection);
    return pk_command_status(error);
}
