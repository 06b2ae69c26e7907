#include <inttypes.h>
#include <time.h>

#include "format/command/escape.h"
#include "reporters/model/summary/runs.h"
#include "reporters/model/summary/truncation.h"
#include "reporters/view/info/info.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/header.h"

enum {
    LABEL_WIDTH = 18,
    BRIEF_RUNS = 10,
    BRIEF_OBJECTS = 10,
    NS_PER_S = 1000000000,
};

static void write_plain(struct pk_output *out, const char *text)
{
    pk_escape_plain(out, text, strlen(text));
}

static void write_label(struct pk_output *out, const char *label)
{
    pk_output_text(out, "  ");
    write_plain(out, label);
    pk_output_repeat(out, ' ', LABEL_WIDTH - PK_MIN(strlen(label), LABEL_WIDTH - 1U));
}

/* Empty text gets no line. */
static void write_text_line(struct pk_output *out, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    write_label(out, label);
    write_plain(out, text);
    pk_output_char(out, '\n');
}

static void write_count_line(struct pk_output *out, const char *label, uint64_t count)
{
    write_label(out, label);
    pk_output_printf(out, "%" PRIu64 "\n", count);
}

static void write_duration_line(struct pk_output *out, const char *label, uint64_t ns)
{
    write_label(out, label);
    pk_show_number(out, (double)ns, PK_STYLE_NS, NULL);
    pk_output_char(out, '\n');
}

static void write_span(struct pk_output *out, uint64_t first_ns, uint64_t last_ns)
{
    if (first_ns == PK_NO_TIME)
        return;
    write_label(out, "time");
    pk_output_printf(out, "%" PRIu64 ".%09" PRIu64 " to %" PRIu64 ".%09" PRIu64 " (",
                     first_ns / NS_PER_S, first_ns % NS_PER_S, last_ns / NS_PER_S,
                     last_ns % NS_PER_S);
    pk_show_number(out, (double)(last_ns - first_ns), PK_STYLE_NS, NULL);
    pk_output_text(out, ")\n");
}

/* What to call sample records, which are not samples where one stands for several. */
static const char *records_noun(const struct pk_summary *summary)
{
    return pk_summary_samples_taken(summary) == summary->samples ? "samples" : "sample records";
}

static void write_overview(struct pk_output *out, const struct pk_info *info)
{
    const struct pk_summary *summary = info->summary;
    write_plain(out, summary->name);
    pk_output_char(out, '\n');
    write_text_line(out, "complete",
                    !summary->complete ? "no"
                    : info->checked    ? "yes, and every byte is verified"
                                       : "yes");
    write_count_line(out, records_noun(summary), summary->samples);
    write_count_line(out, "branches", summary->branches);
    write_count_line(out, "trace records", summary->trace_records);
    write_label(out, "lost");
    pk_output_printf(out, "%" PRIu64 "%s\n", summary->lost, summary->lost_more ? " or more" : "");
    write_count_line(out, "truncated stacks", summary->truncated_stacks);
    if (summary->late)
        write_count_line(out, "out of order", summary->late);
    write_span(out, summary->first_ns, summary->last_ns);
    struct pk_range wall_span = pk_summary_wall_span(summary);
    if (wall_span.first != PK_UNKNOWN_U64) {
        write_label(out, "wall clock");
        pk_describe_wall_span(out, wall_span);
        pk_output_char(out, '\n');
    }
    uint64_t cpu_ns = pk_summary_cpu_ns(summary);
    if (cpu_ns != PK_UNKNOWN_U64)
        write_duration_line(out, "CPU time", cpu_ns);
    if (cpu_ns != PK_UNKNOWN_U64 || summary->unsampled_ns)
        write_duration_line(out, "unsampled", summary->unsampled_ns);
    write_text_line(out, "tracking event", summary->tracking_event);
}

static void write_caveats(struct pk_output *out, const struct pk_summary *summary)
{
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_caveats(&header, summary);
    pk_vec_append(&header.lines, summary->warnings.items, summary->warnings.count);
    pk_output_text(out, header.lines.count ? "\nNotes\n" : "");
    pk_vec_each(line, &header.lines) {
        pk_output_text(out, "  ");
        write_plain(out, *line);
        pk_output_char(out, '\n');
    }
}

static void write_truncations(struct pk_output *out, const struct pk_summary *summary)
{
    pk_output_text(out, summary->truncated_stacks ? "\nTruncated stacks, by reason\n" : "");
    for (uint32_t reason = 0; reason < PK_COUNT(summary->truncated_by); reason++) {
        struct pk_truncation_words words = pk_truncation_words(reason);
        if (summary->truncated_by[reason])
            pk_output_printf(out, "%10" PRIu64 "  %s\n%12sRemedy: %s\n",
                             summary->truncated_by[reason], words.cause, "", words.remedy);
    }
}

static void write_event_counts(struct pk_output *out, const struct pk_event_summary *summary)
{
    if (summary->trace_records)
        pk_output_printf(out, "%" PRIu64 " trace records%s", summary->trace_records,
                         summary->samples ? ", " : "");
    if (summary->samples || summary->unsampled_ns)
        pk_show_samples(out, summary->samples, summary->period, summary->event.unit);
    else if (!summary->trace_records)
        pk_output_text(out, "no records");
}

static void write_event(struct pk_output *out, const struct pk_event_summary *summary)
{
    const struct pk_event *event = &summary->event;
    write_label(out, event->name);
    write_event_counts(out, summary);
    if (event->frequency_hz)
        pk_output_printf(out, ", at %" PRIu64 " Hz", event->frequency_hz);
    else if (event->period)
        pk_output_printf(out, ", period %" PRIu64, event->period);
    pk_output_text(out, event->flags & PK_EVENT_STACKS ? ", with stacks" : "");
    pk_output_text(out, event->flags & PK_EVENT_NO_KERNEL ? ", user only" : "");
    pk_output_text(out, event->flags & PK_EVENT_NO_USER ? ", kernel only\n" : "\n");
}

static void write_events(struct pk_output *out, const struct pk_summary *summary)
{
    pk_output_text(out, summary->events.count ? "\nEvents\n" : "");
    pk_vec_each(event, &summary->events)
        if (pk_event_is_listed(event))
            write_event(out, event);
}

const char *pk_run_start_date(const struct pk_run *run, char date[static 32])
{
    time_t seconds = (time_t)(run->wall_ns / NS_PER_S);
    struct tm parts;
    return run->wall_ns && gmtime_r(&seconds, &parts) && strftime(date, 32, "%FT%TZ", &parts)
               ? date
               : NULL;
}

static void write_run(struct pk_output *out, const struct pk_summary *whole,
                      const struct pk_run_summary *summary)
{
    const struct pk_run *run = &summary->run;
    pk_output_printf(out, "\nRun %" PRIu64 "%s\n", summary->number,
                     summary->complete ? "" : " (incomplete)");
    write_label(out, "id");
    pk_output_printf(out, "%016" PRIx64 "%016" PRIx64 "\n", run->id[0], run->id[1]);
    write_text_line(out, "host", run->host);
    write_text_line(out, "started", pk_run_start_date(run, (char[32]){0}));
    write_text_line(out, "clock", run->clock);
    if (whole->runs.count > 1) {
        write_count_line(out, records_noun(whole), summary->samples);
        if (summary->trace_records)
            write_count_line(out, "trace records", summary->trace_records);
        write_span(out, summary->first_ns, summary->last_ns);
    }
    for (size_t i = 0; i < run->fact_count; i++)
        if (strcmp(run->facts[i].key, PK_FACT_WARNING) != 0)
            write_text_line(out, run->facts[i].key, run->facts[i].value);
}

static void write_runs(struct pk_output *out, const struct pk_info *info)
{
    size_t count = info->summary->runs.count;
    size_t shown = info->verbose ? count : PK_MIN(count, (size_t)BRIEF_RUNS);
    for (size_t i = 0; i < shown; i++)
        write_run(out, info->summary, &info->summary->runs.items[i]);
    if (shown < count)
        pk_output_printf(out, "\n%zu more runs; --verbose lists them\n", count - shown);
}

static void write_object(struct pk_output *out, const struct pk_object_use *object, bool verbose)
{
    pk_output_decimal(out, object->samples, 10, ' ');
    pk_output_text(out, "  ");
    write_plain(out, object->path ? object->path : object->name);
    if (verbose && object->build_id) {
        pk_output_text(out, "  ");
        write_plain(out, object->build_id);
    }
    if (object->problem) {
        pk_output_text(out, ": ");
        write_plain(out, object->problem);
    }
    pk_output_char(out, '\n');
}

/* Objects whose names are in doubt are always listed in full. */
static void write_objects(struct pk_output *out, const struct pk_info *info, enum pk_naming naming,
                          const char *title)
{
    size_t limit = naming == PK_NAMING_VERIFIED && !info->verbose ? BRIEF_OBJECTS : SIZE_MAX;
    size_t count = 0;
    pk_vec_each(object, &info->census->objects) {
        if (object->naming != naming)
            continue;
        if (!count)
            pk_output_printf(out, "\n%s, with their %s\n", title, records_noun(info->summary));
        if (count++ < limit)
            write_object(out, object, info->verbose);
    }
    if (count > limit)
        pk_output_printf(out, "  %zu more; --verbose lists them\n", count - limit);
}

void pk_info_write_text(struct pk_output *out, const struct pk_info *info)
{
    write_overview(out, info);
    write_caveats(out, info->summary);
    write_truncations(out, info->summary);
    write_events(out, info->summary);
    write_runs(out, info);
    write_objects(out, info, PK_NAMING_VERIFIED, "Named objects");
    write_objects(out, info, PK_NAMING_UNVERIFIED, "Objects with unverified names, found by path");
    write_objects(out, info, PK_NAMING_NONE, "Objects that could not be named");
}
