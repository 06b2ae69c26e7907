#include "reporters/view/json/summary_json.h"

#include "reporters/model/summary/events.h"
#include "reporters/model/summary/runs.h"
#include "reporters/model/summary/truncation.h"
#include "reporters/view/json/json.h"

static bool knows_event_of_each_trace(const struct pk_summary *summary)
{
    uint64_t count = 0;
    pk_vec_each(event, &summary->events)
        count += event->trace_records;
    return count == summary->trace_records;
}

static void write_events(struct pk_output *out, const struct pk_summary *summary,
                         bool has_trace_counts)
{
    pk_json_key(out, "events");
    pk_output_char(out, '[');
    bool first = true;
    pk_vec_each(event, &summary->events) {
        if (!pk_event_is_listed(event))
            continue;
        pk_json_begin_item(out, first, "name");
        pk_json_text(out, event->event.name);
        pk_json_text_member(out, "unit", event->event.unit);
        pk_json_u64_member(out, "samples", event->samples);
        pk_json_u64_member(out, "period", event->period);
        pk_json_u64_member(out, "trace_records",
                           has_trace_counts ? event->trace_records : PK_UNKNOWN_U64);
        pk_output_char(out, '}');
        first = false;
    }
    pk_output_char(out, ']');
}

static void write_undecoded(struct pk_output *out, const struct pk_summary *summary)
{
    pk_json_key(out, "undecoded");
    pk_output_char(out, '[');
    pk_vec_each(undecoded, &summary->undecoded) {
        pk_json_begin_item(out, undecoded == summary->undecoded.items, "what");
        pk_json_text(out, undecoded->what);
        pk_json_u64_member(out, "count", undecoded->count);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void write_failed_runs(struct pk_output *out, const struct pk_summary *summary)
{
    pk_json_key(out, "failed_runs");
    pk_output_char(out, '[');
    bool first = true;
    pk_vec_each(run, &summary->runs) {
        if (!pk_run_status(&run->run))
            continue;
        pk_json_begin_item(out, first, "run");
        pk_output_u64(out, run->number);
        pk_json_u64_member(out, "exit_status", pk_run_status(&run->run));
        pk_json_u64_member(out, "signal", pk_run_signal(&run->run));
        pk_output_char(out, '}');
        first = false;
    }
    pk_output_char(out, ']');
}

static void write_truncated_reasons(struct pk_output *out, const struct pk_summary *summary)
{
    bool is_first = true;
    pk_output_char(pk_json_key(out, "truncated_reasons"), '{');
    for (uint32_t reason = 0; reason < PK_COUNT(summary->truncated_by); reason++) {
        if (!summary->truncated_by[reason])
            continue;
        pk_output_text(out, is_first ? "" : ", ");
        pk_json_word(out, pk_truncation_words(reason).name);
        pk_output_u64(pk_json_literal(out, ": "), summary->truncated_by[reason]);
        is_first = false;
    }
    pk_output_char(out, '}');
}

void pk_summary_write_json(struct pk_output *out, const struct pk_summary *summary,
                           bool wanted_traces)
{
    pk_json_text(pk_json_begin_item(out, true, "name"), summary->name);
    pk_json_flag_member(out, "complete", summary->complete);
    pk_json_u64_member(out, "samples", summary->samples);
    pk_json_u64_member(out, "branches", summary->branches);
    pk_json_u64_member(out, "trace_records", summary->trace_records);
    pk_json_u64_member(out, "lost", summary->lost);
    pk_json_u64_member(out, "throttles", summary->throttles);
    pk_json_u64_member(out, "late", summary->late);
    pk_json_u64_member(out, "truncated_stacks", summary->truncated_stacks);
    write_truncated_reasons(out, summary);
    pk_json_flag_member(out, "kernel_time_missing", pk_summary_misses_kernel(summary));
    pk_json_u64_member(out, "cpu_ns", pk_summary_cpu_ns(summary));
    pk_json_u64_member(out, "unsampled_ns", summary->unsampled_ns);
    pk_json_u64_member(out, "first_ns", summary->first_ns);
    pk_json_u64_member(out, "last_ns", summary->last_ns);
    struct pk_range wall_span = pk_summary_wall_span(summary);
    pk_json_u64_member(out, "first_unix_ns", wall_span.first);
    pk_json_u64_member(out, "last_unix_ns", wall_span.last);
    pk_json_u64_member(out, "run_count", summary->runs.count);
    pk_json_text_member(out, "tracking_event", summary->tracking_event);
    write_events(out, summary, wanted_traces || knows_event_of_each_trace(summary));
    write_undecoded(out, summary);
    write_failed_runs(out, summary);
    pk_json_texts_member(out, "filters", &summary->filters);
    if (summary->is_of_spans) {
        pk_json_u64_member(out, "spans", summary->spans.count);
        pk_json_u64_member(out, "partial_spans", summary->spans.partial);
    }
    pk_json_texts_member(out, "warnings", &summary->warnings);
}
