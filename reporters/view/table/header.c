#include "reporters/view/table/header.h"

#include <inttypes.h>

#include "filters/fields/dimensions.h"
#include "reporters/model/summary/runs.h"
#include "reporters/view/table/cell.h"

#define SMALLEST_NOTED_PERCENT 1.0

void pk_header_deinit(struct pk_header *header)
{
    pk_vec_free(&header->lines);
    pk_arena_deinit(&header->arena);
}

/* Moves the text of `line` to the header. */
static void end_line(struct pk_header *header, struct pk_output *line)
{
    if (line->text.count)
        pk_vec_push(&header->lines, pk_arena_strdup(&header->arena, pk_output_string(line)));
    line->text.count = 0;
}

static void add_count(struct pk_output *line, uint64_t count, const char *noun)
{
    pk_output_printf(line, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void describe_size(struct pk_output *line, const struct pk_summary *summary)
{
    if (summary->samples || !summary->trace_records)
        add_count(line, pk_summary_samples_taken(summary), "sample");
    if (summary->trace_records) {
        pk_output_text(line, summary->samples ? " and " : "");
        add_count(line, summary->trace_records, "trace record");
    }
    if (summary->runs.count > 1) {
        pk_output_text(line, " in ");
        add_count(line, summary->runs.count, "run");
    } else if (summary->first_ns != PK_NO_TIME && summary->last_ns > summary->first_ns) {
        pk_output_text(line, " over ");
        pk_show_number(line, (double)(summary->last_ns - summary->first_ns), PK_STYLE_NS, NULL);
    }
}

/* The date of a short recording is of little interest, unless it was selected by that. */
static bool goes_by_wall_clock(const struct pk_summary *summary)
{
    const uint64_t long_run_ns = 60000000000;
    pk_vec_each(run, &summary->runs)
        if (run->last_ns != PK_NO_TIME && run->last_ns >= run->run.start_ns + long_run_ns)
            return true;
    pk_vec_each(filter, &summary->filters)
        if (strstr(*filter, "--time ") && strchr(*filter, '@'))
            return true;
    return false;
}

void pk_header_add_input(struct pk_header *header, const char *role,
                         const struct pk_summary *summary)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output line = PK_OUTPUT_IN_MEMORY;
    if (role)
        pk_output_printf(&line, "%s: %s, ", role, summary->name);
    else
        pk_output_printf(&line, "%s: ", summary->name);
    describe_size(&line, summary);
    end_line(header, &line);
    struct pk_range span = pk_summary_wall_span(summary);
    if (span.first != PK_UNKNOWN_U64 && goes_by_wall_clock(summary)) {
        pk_output_text(&line, "Wall clock: ");
        pk_describe_wall_span(&line, span);
        end_line(header, &line);
    }
    pk_header_add_caveats(header, summary);
}

/* The first run that failed, and how many did. */
static void describe_failures(struct pk_output *line, const struct pk_summary *summary)
{
    size_t count = 0;
    pk_vec_each(run, &summary->runs) {
        if (!pk_run_status(&run->run) || count++)
            continue;
        pk_output_text(line, "Failed: the command ");
        pk_run_describe_exit(line, &run->run);
        if (summary->runs.count > 1)
            pk_output_printf(line, " in run %" PRIu64, run->number);
    }
    if (count > 1)
        pk_output_printf(line, "; %zu of %zu runs failed", count, summary->runs.count);
}

/* The kernel drops a sample that interrupts the BPF program which records a system call. */
static const char *cause_of_unsampled(const struct pk_summary *summary)
{
    if (summary->lost || summary->throttles)
        return "while samples were lost or throttled";
    pk_vec_each(event, &summary->events)
        if (strcmp(event->event.name, "raw_syscalls:sys_enter") == 0)
            return "in recording system calls, or as tasks started and ended";
    return "as tasks started and ended";
}

static void describe_unsampled(struct pk_output *line, const struct pk_summary *summary,
                               const struct pk_event_summary *event)
{
    double percent = pk_percent((double)event->unsampled_ns, (double)event->period);
    if (percent < SMALLEST_NOTED_PERCENT)
        return;
    pk_output_text(line, "Unsampled: ");
    pk_show_number(line, (double)event->unsampled_ns, PK_STYLE_NS, NULL);
    pk_output_printf(line, " (%.2f%%) of the CPU time, spent %s%s", percent,
                     event->event.flags & PK_EVENT_NO_KERNEL ? "in the kernel or " : "",
                     cause_of_unsampled(summary));
}

static void describe_losses(struct pk_output *line, const struct pk_summary *summary)
{
    if (summary->lost) {
        pk_output_text(line, summary->lost_more ? "Lost: at least " : "Lost: ");
        add_count(line, summary->lost, "record");
        pk_output_text(line, summary->throttles ? ". " : "");
    }
    if (summary->throttles) {
        pk_output_text(line, "The kernel throttled sampling ");
        add_count(line, summary->throttles, "time");
    }
}

static void describe_truncation(struct pk_output *line, const struct pk_summary *summary)
{
    if (!summary->truncated_stacks || !summary->samples)
        return;
    uint64_t count = summary->truncated_stacks;
    double share = (double)count / (double)summary->samples;
    /* A line of folded stacks stands for as much as its count says. */
    const struct pk_event_summary *event = summary->events.items;
    if (summary->events.count == 1 && summary->first_ns == PK_NO_TIME && event->period) {
        count = pk_samples_taken(event->event.unit, count, event->truncated_period);
        share = (double)event->truncated_period / (double)event->period;
    }
    pk_output_printf(line, "Truncated stacks: %" PRIu64 " (%.2f%%), under " PK_MARKER_TRUNCATED,
                     count, 100 * share);
}

static void describe_missing_kernel(struct pk_output *line, const struct pk_summary *summary)
{
    const char *lead =
        summary->unsampled_ns
            ? "Kernel time is missing from the functions: only user space was sampled by"
            : "Kernel time is missing: only user space was sampled by";
    pk_vec_each(event, &summary->events)
        if (pk_event_misses_kernel(summary, event))
            pk_output_printf(line, "%s %s", line->text.count ? "," : lead, event->event.name);
}

static void describe_weight(struct pk_output *line, const struct pk_weight_summary *weight)
{
    if (!weight->field)
        return;
    pk_output_printf(line, "Weight: the field %s", weight->field);
    if (weight->negative) {
        pk_output_text(line, ". Counted as 0: ");
        add_count(line, weight->negative, "negative value");
    }
    if (weight->lacking) {
        pk_output_text(line, ". Left out: ");
        add_count(line, weight->lacking, "record");
        pk_output_text(line, " without it");
    }
}

static void describe_spans(struct pk_output *line, const struct pk_summary *summary)
{
    const struct pk_span_summary *spans = &summary->spans;
    if (!summary->is_of_spans)
        return;
    pk_output_text(line, "Selected: ");
    add_count(line, spans->count, "span");
    if (spans->partial)
        pk_output_printf(line, " (%" PRIu64 " partial)", spans->partial);
    if (spans->count) {
        pk_output_text(line, ", lasting ");
        pk_show_number(line, spans->ns, PK_STYLE_NS, NULL);
        pk_output_text(line, spans->count > 1 ? " in all" : "");
    }
}

void pk_header_add_caveats(struct pk_header *header, const struct pk_summary *summary)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output line = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(filter, &summary->filters)
        pk_output_printf(&line, "%s %s", line.text.count ? "" : "Filters:", *filter);
    end_line(header, &line);
    describe_spans(&line, summary);
    end_line(header, &line);
    describe_weight(&line, &summary->weight);
    end_line(header, &line);
    if (!summary->complete)
        pk_vec_push(&header->lines, "Incomplete: the recording was cut or damaged");
    describe_failures(&line, summary);
    end_line(header, &line);
    describe_losses(&line, summary);
    end_line(header, &line);
    if (header->is_for_spans)
        return;
    pk_vec_each(event, &summary->events) {
        describe_unsampled(&line, summary, event);
        end_line(header, &line);
    }
    describe_truncation(&line, summary);
    end_line(header, &line);
    describe_missing_kernel(&line, summary);
    end_line(header, &line);
    pk_vec_each(undecoded, &summary->undecoded)
        pk_output_printf(&line, "%s %s (%" PRIu64 ")",
                         line.text.count ? "," : "Not decoded:", undecoded->what, undecoded->count);
    end_line(header, &line);
}

void pk_header_add_table(struct pk_header *header, const struct pk_table *table)
{
    header->is_for_spans = table->is_for_spans;
    pk_vec_each(input, &table->inputs)
        pk_header_add_input(header, input->role, input->summary);
    pk_vec_each(note, &table->notes)
        pk_vec_push(&header->lines, pk_arena_strdup(&header->arena, *note));
}

static void note_lacking_field(struct pk_table *table, const struct pk_summary *summary,
                               uint32_t field, const char *name)
{
    /* Calls know their threads from the switches between them, also without a task column. */
    if (field & (PK_FIELD_COMM | PK_FIELD_TID) && !summary->samples && !summary->counted_traces &&
        pk_summary_has_calls(summary))
        return;
    size_t count = 0;
    pk_vec_each(run, &summary->runs)
        count += (run->run.lacks & field) != 0;
    if (count && pk_table_column(table, name))
        pk_table_note_once(table,
                           pk_table_text(table, "%s lacks the field %s%s, so rows leave it unknown",
                                         summary->name, name,
                                         count < summary->runs.count ? " in some runs" : ""));
}

void pk_table_note_lacking_fields(struct pk_table *table)
{
    pk_vec_each(input, &table->inputs)
        for (const struct pk_dimension *dimension = pk_dimensions; dimension->name; dimension++)
            note_lacking_field(table, input->summary, dimension->needs, dimension->name);
}
