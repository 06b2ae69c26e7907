/* What a table of spans says about those that it lacks. */
#include <inttypes.h>

#include "reporters/view/latency/latency_report.h"

const struct pk_kind_title pk_kind_titles[PK_SPAN_KINDS] = {
    {PK_SPAN_CALL, "in a function", "call", "pkrec --probe FUNCTION, or --ftrace function_graph"},
    {PK_SPAN_REGION, "between two marks", "region", "systrace's marks, or --between BEGIN,END"},
    {PK_SPAN_RUNQUEUE, "ready to run, but waiting for a CPU", "delay", "pkrec --sched"},
    {PK_SPAN_WAIT, "blocked, until something woke the thread", "wait", "pkrec --sched"},
    {PK_SPAN_SYSCALL, "in a system call", "call", "pkrec --syscalls"},
    {PK_SPAN_IO, "from a block request's issue to its completion", "request", "pkrec --io"},
    {PK_SPAN_RUNNING, "on a CPU", "turn", "pkrec --sched"},
};

static bool has_event(const struct pk_summary *summary, const char *name)
{
    pk_vec_each(event, &summary->events)
        if (strcmp(pk_event_short_name(event->event.name), name) == 0)
            return true;
    return false;
}

static void write_remedy(struct pk_output *out, const struct pk_latency *latency)
{
    const struct pk_summary *summary = pk_scan_summary(latency->scan);
    uint32_t kinds = latency->options.choice->kinds;
    if (pk_spans_shortfalls(latency->spans) & PK_LACKS_FIELDS) {
        pk_output_text(out, PK_STRIPPED_REMEDY);
        return;
    }
    if (!kinds) {
        pk_output_text(out, "record with pkrec --sched, --syscalls, --io or --probe FUNCTION");
        if (summary->trace_records)
            pk_output_text(out, ", or pair two of its events with --between BEGIN,END");
        return;
    }
    const char *separator = "";
    for (const struct pk_kind_title *of = pk_kind_titles; of < pk_kind_titles + PK_SPAN_KINDS;
         of++) {
        if (!(kinds & PK_SPAN_BIT(of->kind)))
            continue;
        pk_output_printf(out, "%s%s spans come from %s", separator, pk_span_kind_names[of->kind],
                         of->remedy);
        separator = "; ";
    }
}

char *pk_latency_explain_empty(const struct pk_latency *latency)
{
    pk_vec_each(group, &latency->groups)
        if (group->epochs.count)
            return NULL;
    const struct pk_summary *summary = pk_scan_summary(latency->scan);
    uint64_t count = 0;
    for (size_t kind = 0; kind < PK_SPAN_KINDS; kind++)
        count += latency->paired[kind];
    if (count)
        return pk_format("the selection matches nothing: %s has %" PRIu64 " span%s", summary->name,
                         count, count == 1 ? "" : "s");
    PK_CLEANUP(pk_output_deinit) struct pk_output remedy = PK_OUTPUT_IN_MEMORY;
    write_remedy(&remedy, latency);
    return pk_format("%s%s has no %sspans; %s", summary->removed ? "the selected part of " : "",
                     summary->name, latency->options.choice->kinds ? "such " : "",
                     pk_output_string(&remedy));
}

bool pk_latency_has_wakeups(const struct pk_latency *latency)
{
    const struct pk_summary *summary = pk_scan_summary(latency->scan);
    uint32_t lacks = PK_LACKS_FIELDS | PK_LACKS_OTHER_THREADS | PK_LACKS_WAKEUPS;
    return !(pk_spans_shortfalls(latency->spans) & lacks) &&
           (has_event(summary, "sched_waking") || has_event(summary, "sched_wakeup"));
}

static const char *wakeup_remedy(const struct pk_summary *summary, uint32_t shortfalls)
{
    if (shortfalls & PK_LACKS_OTHER_THREADS)
        return "For all wakers and delays, record with pkrec --sched or on all CPUs, and select "
               "threads here, not in pkfilter";
    return has_event(summary, "sched_switch")
               ? "For wakers and all delays, record with pkrec --sched, or add the event "
                 "sched:sched_waking"
               : "For wakers, all delays and what ran instead, record with pkrec --sched as root";
}

void pk_latency_note_limits(const struct pk_latency *latency, struct pk_table *table)
{
    const struct pk_summary *summary = pk_scan_summary(latency->scan);
    bool has_states =
        latency->paired[PK_SPAN_WAIT] || latency->paired[PK_SPAN_RUNQUEUE] ||
        (latency->kinds & PK_THREAD_STATE_SPANS && has_event(summary, PK_EVENT_OFF_CPU));
    uint32_t shortfalls = pk_spans_shortfalls(latency->spans);
    if (shortfalls & PK_LACKS_FIELDS)
        pk_table_note(table, "%s lacks most spans: " PK_STRIPPED_REMEDY, summary->name);
    if (shortfalls & PK_LACKS_CONTEXT)
        pk_table_note(table,
                      "%s does not mark interrupts: a waker may be only the thread that one came "
                      "over. The perf.data or trace.dat itself does",
                      summary->name);
    if (!has_states || pk_latency_has_wakeups(latency))
        return;
    pk_table_note(table,
                  "%s %s: run-queue delays are only those after a preemption, and a wait lasts "
                  "until its thread runs again",
                  summary->name,
                  shortfalls & PK_LACKS_OTHER_THREADS ? "has only some threads' own events"
                                                      : "has no wake-ups");
    if (!(shortfalls & PK_LACKS_FIELDS))
        pk_table_note_once(table, wakeup_remedy(summary, shortfalls));
}
