#include "reporters/view/report/rows.h"

#include <inttypes.h>

#include "reporters/model/summary/bursts.h"
#include "reporters/model/summary/events.h"
#include "reporters/view/table/cell.h"

static const struct pk_context *context_at(const struct pk_report_rows *rows, uint32_t context)
{
    return (const struct pk_context *)rows->contexts.items + context;
}

static void merge_epochs(struct pk_report_rows *rows, const struct pk_profile *profile)
{
    pk_vec_extend(&rows->context_of_tag, profile->contexts.count);
    for (size_t tag = 1; tag < profile->contexts.count; tag++) {
        struct pk_context context = ((const struct pk_context *)profile->contexts.items)[tag];
        context.epoch = 1;
        context.event = (uint32_t)pk_context_event(context, pk_scan_summary(rows->report->scan));
        rows->context_of_tag.items[tag] = pk_rows_intern(&rows->contexts, &context, sizeof context);
        pk_cost_add(&rows->events.items[context.event].cost, profile->cost_of_context.items[tag]);
    }
}

static void add_section(struct pk_report_rows *rows, struct pk_report_event *event,
                        const struct pk_event_summary *summary)
{
    struct pk_table *table = rows->source.table;
    const char *unit = summary->event.unit;
    event->whole_period =
        rows->report->options.absolute ? summary->period_all_names : event->cost.period;
    event->section = pk_table_add_section(table, summary->event.name, unit);
    PK_CLEANUP(pk_output_deinit) struct pk_output cost = PK_OUTPUT_IN_MEMORY;
    if (!summary->counted_traces) {
        pk_show_samples(&cost, event->cost.samples, event->cost.period, unit);
    } else {
        pk_output_u64(&cost, event->cost.samples);
        pk_output_text(&cost, event->cost.samples == 1 ? " record" : " records");
        if (pk_scan_summary(rows->report->scan)->weight.field)
            pk_output_printf(&cost, ", %s",
                             pk_table_period(table, (double)event->cost.period, unit));
    }
    pk_section_note(table, event->section, "%s: %s", summary->event.name, pk_output_string(&cost));
}

/* `events` is indexed by enum pk_call_event. */
static void add_call_sections(struct pk_report_rows *rows, struct pk_report_event *events)
{
    struct pk_table *table = rows->source.table;
    for (size_t i = PK_TIMED_CALLS; i < PK_CALL_EVENT_COUNT; i++) {
        const struct pk_event *about = &pk_call_events[i];
        struct pk_cost cost = events[i].cost;
        if (pk_cost_is_zero(cost))
            continue;
        events[i].whole_period = cost.period;
        bool is_timed = i == PK_TIMED_CALLS;
        events[i].section =
            pk_table_add_section(table, about->name, is_timed ? PK_UNIT_DURATION : about->unit);
        pk_section_note(table, events[i].section, "%s: %" PRIu64 " call%s%s%s", about->name,
                        cost.samples, cost.samples == 1 ? "" : "s", is_timed ? ", " : "",
                        is_timed ? pk_table_number(table, (double)cost.period, PK_STYLE_NS, NULL)
                                 : "");
    }
}

void pk_report_rows_init(struct pk_report_rows *rows, struct pk_report *report,
                         struct pk_table *table)
{
    const struct pk_summary *summary = pk_scan_summary(report->scan);
    *rows = (struct pk_report_rows){
        .report = report,
        .source = pk_row_source_make(table, &report->profile.tree.named_frames, &rows->projection,
                                     &report->profile.grouping.values),
    };
    pk_projection_init(&rows->projection, &report->keys, &report->profile.tree.named_frames);
    pk_vec_extend(&rows->events, summary->events.count + PK_CALL_EVENT_COUNT);
    merge_epochs(rows, &report->profile);
    struct pk_report_event *events = rows->events.items, *calls = events + summary->events.count;
    /* Who traces functions and takes no samples wants the calls before any other event. */
    if (!summary->samples)
        add_call_sections(rows, calls);
    for (size_t i = 0; i < summary->events.count; i++)
        if (!pk_cost_is_zero(events[i].cost) &&
            !pk_event_is_redundant(summary, &summary->events.items[i]) &&
            !(report->keys.is_default &&
              pk_event_is_left_to_spans(summary, &summary->events.items[i])))
            add_section(rows, &events[i], &summary->events.items[i]);
    if (summary->samples)
        add_call_sections(rows, calls);
}

void pk_report_rows_deinit(struct pk_report_rows *rows)
{
    pk_projection_deinit(&rows->projection);
    pk_rows_deinit(&rows->contexts);
    pk_vec_free(&rows->context_of_tag);
    pk_vec_free(&rows->events);
}

double pk_report_share(const struct pk_report_rows *rows, uint32_t context, uint64_t period)
{
    return pk_percent((double)period,
                      (double)rows->events.items[context_at(rows, context)->event].whole_period);
}

struct pk_report_row pk_report_row_make(const struct pk_report_rows *rows, uint32_t context,
                                        uint32_t key)
{
    return (struct pk_report_row){
        .keyed = pk_keyed_row_make(&rows->source, context_at(rows, context), key)};
}

void pk_report_rows_add(const struct pk_report_rows *rows, uint32_t context,
                        struct pk_report_row *row)
{
    struct pk_section *section = rows->events.items[context_at(rows, context)->event].section;
    if (!section)
        return;
    row->samples_taken = pk_samples_taken(section->unit, row->self.samples, row->self.period);
    row->self_percent = pk_report_share(rows, context, row->self.period);
    row->keyed.row.share = row->total_percent = pk_report_share(rows, context, row->total.period);
    row->keyed.row.depth = (uint32_t)row->depth;
    pk_section_add(rows->source.table, section, row, sizeof *row);
}

int pk_report_row_compare(const struct pk_report_row *first, const struct pk_report_row *second)
{
    int order = PK_COMPARE(second->total.period, first->total.period);
    order = order ? order : PK_COMPARE(second->total.samples, first->total.samples);
    order = order ? order : PK_COMPARE(first->self.period, second->self.period);
    return order ? order : pk_keyed_row_compare(&first->keyed, &second->keyed);
}
