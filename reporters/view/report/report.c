#include "reporters/view/report/report.h"

#include <inttypes.h>

#include "filters/spans/runtime_code.h"
#include "reporters/model/summary/events.h"
#include "reporters/view/report/perf_spellings.h"
#include "reporters/view/report/rows.h"
#include "reporters/view/table/header.h"
#include "reporters/view/table/unnamed.h"

#define CELL(member) PK_CELL(struct pk_report_row, member)

static bool is_tree(const struct pk_report_options *options)
{
    return options->view != PK_VIEW_FLAT && options->view != PK_VIEW_CHILDREN;
}

static struct pk_error *parse_keys(struct pk_keys *keys, const struct pk_report_options *options)
{
    static const char *const orders[][4] = {
        [PK_VIEW_FLAT] = {"self", "samples"},
        [PK_VIEW_CHILDREN] = {"self", "samples", "total"},
        [PK_VIEW_CALLEES] = {NULL},
    };
    const char *figure = NULL;
    PK_AUTO_FREE char *sort = pk_sort_without_perf_figures(options->sort, &figure);
    PK_TRY(pk_keys_parse(keys, sort, PK_USE_GROUP, orders[options->view]));
    if (!is_tree(options))
        pk_keys_widen_default(keys, options->view == PK_VIEW_FLAT);
    if (is_tree(options))
        pk_keys_put_last(keys, "symbol");
    else if (!keys->order)
        keys->order = figure;
    return NULL;
}

static bool selects_by_callers(const struct pk_selection *selection)
{
    return selection && (pk_selection_has_patterns(selection) || selection->span_rules.count);
}

struct pk_error *pk_report_create(const struct pk_scan_options *scan_options,
                                  const struct pk_report_options *options,
                                  struct pk_report **report)
{
    PK_CLEANUP(pk_report_destroy_at) struct pk_report *made = PK_NEW(struct pk_report);
    made->options = *options;
    PK_TRY(parse_keys(&made->keys, options));
    struct pk_profile_options profile_options = {
        .keys = made->keys,
        .granularity = pk_keys_granularity(&made->keys, !options->no_inline),
        .stacks = options->view != PK_VIEW_FLAT,
        /* A call has no fields, so who asks for them means its records. */
        .calls = !scan_options->weight && !(pk_keys_parts(&made->keys) & PK_PART_PAYLOAD)};
    pk_profile_init(&made->profile, &profile_options);
    struct pk_scan_options wanting = *scan_options;
    wanting.want |= pk_profile_wants(&profile_options);
    wanting.input.naming.only_leaves =
        !profile_options.stacks && !selects_by_callers(wanting.selection);
    if (!is_tree(options))
        wanting.traces = pk_keys_trace_counting(&made->keys, wanting.weight);
    PK_TRY(pk_scan_open(&wanting, &made->scan));
    *report = PK_TAKE(made);
    return NULL;
}

void pk_report_destroy(struct pk_report *report)
{
    if (!report)
        return;
    pk_profile_deinit(&report->profile);
    pk_scan_close(report->scan);
    free(report);
}

static const struct pk_column samples_taken = {NULL, "Samples", CELL(samples_taken)};

static void add_columns(const struct pk_report *report, struct pk_table *table)
{
    static const struct pk_column event = {"event", NULL, CELL(keyed.row.event)};
    static const struct pk_column depth = {"depth", NULL, CELL(depth)};
    static const struct pk_column marks[] = {{"inlined", NULL, CELL(keyed.inlined)},
                                             {"shared", NULL, CELL(keyed.shared)}};
    static const struct pk_column totals[] = {
        {"total_percent", "Total%", CELL(total_percent), .style = PK_STYLE_PERCENT},
        {"total", "Total", CELL(total.period), .style = PK_STYLE_PERIOD},
        {"total_samples", NULL, CELL(total.samples)},
    };
    static const struct pk_column selves[] = {
        {"self_percent", "Self%", CELL(self_percent), .style = PK_STYLE_PERCENT},
        {"self", "Self", CELL(self.period), .style = PK_STYLE_PERIOD},
        {"samples", NULL, CELL(self.samples)},
    };
    bool is_flat = report->options.view == PK_VIEW_FLAT;
    pk_table_add_columns(table, &event, 1);
    pk_table_add_columns(table, &depth, is_tree(&report->options));
    pk_table_add_columns(table, totals, is_flat ? 0 : PK_COUNT(totals));
    pk_table_add_columns(table, selves, PK_COUNT(selves));
    pk_table_add_columns(table, &samples_taken, is_flat || report->options.show_samples);
    pk_keys_add_columns(&report->keys, table);
    pk_table_add_columns(table, marks, pk_table_column(table, "symbol") ? PK_COUNT(marks) : 0);
}

/* The first shared function that has a percent of the cost or more, with its mark; or NULL. */
static const char *notable_shared_function(const struct pk_table *table)
{
    pk_vec_each(section, &table->sections)
        pk_vec_each(item, &(*section)->rows) {
            const struct pk_report_row *row = (const struct pk_report_row *)*item;
            if (row->keyed.shared && (row->self_percent >= 1 || row->total_percent >= 1))
                return row->keyed.shown_symbol;
        }
    return NULL;
}

static void note_folded_functions(const struct pk_named_frames *named_frames,
                                  struct pk_table *table)
{
    const char *function = notable_shared_function(table);
    for (size_t id = 1; function && id < named_frames->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(named_frames, id);
        const char *symbol = pk_named_frames_text(named_frames, alias.symbol);
        if (alias.folded && symbol && alias.name &&
            strncmp(function, symbol, strlen(symbol)) == 0 && function[strlen(symbol)] == ' ') {
            pk_table_note(table,
                          "A (shared) function has the samples of others with the same code: %s "
                          "has those of %s",
                          symbol, pk_named_frames_text(named_frames, alias.name));
            return;
        }
    }
}

static void note_trace_records(const struct pk_report *report, struct pk_table *table)
{
    const struct pk_summary *summary = pk_scan_summary(report->scan);
    uint64_t unnamed = summary->trace_records, others = summary->trace_records;
    pk_vec_each(event, &summary->events) {
        unnamed -= event->trace_records;
        if (report->profile.options.calls && pk_event_is_call(&event->event))
            others -= event->trace_records;
    }
    bool counts_traces =
        summary->counted_traces || summary->weight.field || !summary->samples || others == unnamed;
    if (others > unnamed && is_tree(&report->options))
        pk_table_note(table, "Trace records have no stacks, so only a flat table counts them");
    else if (!counts_traces)
        pk_table_note(table, "Trace records are left out; --sort comm counts them too");
    else if (unnamed)
        pk_table_note(table, "Trace records that name no event are left out: %" PRIu64, unnamed);
}

/* How often such events came says little. */
static void note_spans(const struct pk_report *report, struct pk_table *table)
{
    static const char *const starts[] = {"*sched_switch", "*sys_enter*", "*block_rq_issue",
                                         "probe*:*__return", NULL};
    const struct pk_summary *summary = pk_scan_summary(report->scan);
    bool has_wakeups = false;
    pk_vec_each(event, &summary->events) {
        has_wakeups |= strstr(event->event.name, "sched_wak") != NULL;
        if (report->keys.is_default && (event->samples || event->trace_records) &&
            pk_matches_any(event->event.name, starts))
            pk_table_note_once(
                table, pk_event_is_left_to_spans(summary, event)
                           ? "Tracepoints are left out: pklatency shows how long things took, and "
                             "--event counts them"
                           : "pklatency pairs these events, and shows how long things took");
    }
    if (pk_keys_have(&report->keys, "waker") && !has_wakeups)
        pk_table_note(table, "Wakers are missing: pkrec --sched records them, as root");
}

static void add_notes(const struct pk_report *report, struct pk_table *table)
{
    const struct pk_summary *summary = pk_scan_summary(report->scan);
    const struct pk_report_options *options = &report->options;
    uint32_t flags = 0;
    pk_vec_each(event, &summary->events)
        flags |= event->samples ? event->event.flags : 0;
    note_trace_records(report, table);
    note_spans(report, table);
    if (summary->samples && options->view != PK_VIEW_FLAT && !(flags & PK_EVENT_STACKS))
        pk_table_note(table, "Callers are missing: the samples were recorded without stacks");
    pk_table_note_lacking_fields(table);
    pk_note_unnamed_objects(table, &report->profile);
    if (pk_keys_have(&report->keys, "symbol"))
        note_folded_functions(&report->profile.tree.named_frames, table);
    if (options->symbol)
        pk_table_note(table, "%s of %s", options->view == PK_VIEW_CALLERS ? "Callers" : "Callees",
                      options->symbol);
    if (is_tree(options) && options->percent_limit > 0)
        pk_table_note(table, "Branches below %g%% are left out", options->percent_limit);
}

/* The order is that of the figures which people see. */
static void order_rows(struct pk_table *table, const char *field)
{
    bool by_samples = strcmp(field, "samples") == 0;
    pk_table_sort(table, by_samples ? &samples_taken : pk_table_column(table, field), false);
}

bool pk_report_tabulate(struct pk_report *report, struct pk_table *table)
{
    pk_table_add_input(table, NULL, pk_scan_summary(report->scan));
    table->percent_limit = report->options.percent_limit;
    table->is_tree = is_tree(&report->options);

    PK_CLEANUP(pk_report_rows_deinit) struct pk_report_rows rows;
    pk_report_rows_init(&rows, report, table);
    bool found = true;
    if (table->is_tree)
        found = pk_report_add_tree_rows(&rows);
    else
        pk_report_add_flat_rows(&rows);
    add_columns(report, table);
    add_notes(report, table);
    if (report->keys.order)
        order_rows(table, report->keys.order);
    pk_vec_each(section, &table->sections)
        if (report->options.max_rows)
            (*section)->rows.count = PK_MIN((*section)->rows.count, report->options.max_rows);
    return found;
}

static void destroy_report(void *report)
{
    pk_report_destroy(report);
}

struct pk_error *pk_report_make(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *options, struct pk_table *table,
                                struct pk_scan **scan)
{
    struct pk_report *report;
    PK_TRY(pk_report_create(scan_options, options, &report));
    pk_table_keep(table, report, destroy_report);
    PK_TRY(pk_profile_read(&report->profile, report->scan));
    if (!pk_report_tabulate(report, table))
        return pk_fail("no selected sample has '%s' in its stack; pkreport --children lists the "
                       "functions",
                       options->symbol);
    if (scan)
        *scan = report->scan;
    return NULL;
}
