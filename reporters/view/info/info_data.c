/* pkinfo's JSON and CSV. */
#include <inttypes.h>

#include "reporters/model/summary/events.h"
#include "reporters/model/summary/runs.h"
#include "reporters/view/info/info.h"
#include "reporters/view/json/json.h"
#include "reporters/view/json/summary_json.h"
#include "reporters/view/table/formats.h"

static const char *text_or_null(const char *text)
{
    return text && *text ? text : NULL;
}

/* A key may repeat, so facts are a list. */
static void write_facts(struct pk_output *out, const struct pk_run *run)
{
    pk_json_key(out, "facts");
    pk_output_char(out, '[');
    for (size_t i = 0; i < run->fact_count; i++) {
        pk_json_begin_item(out, !i, "key");
        pk_json_text(out, run->facts[i].key);
        pk_json_text_member(out, "value", run->facts[i].value);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void write_run(struct pk_output *out, const struct pk_run_summary *summary, bool is_first)
{
    static const char *const common_facts[] = {PK_FACT_SOURCE, PK_FACT_COMMAND, PK_FACT_KERNEL,
                                               PK_FACT_ARCH, PK_FACT_CPU};
    const struct pk_run *run = &summary->run;
    PK_AUTO_FREE char *id = pk_format("%016" PRIx64 "%016" PRIx64, run->id[0], run->id[1]);
    pk_output_u64(pk_json_begin_item(out, is_first, "run"), summary->number);
    pk_json_text_member(out, "id", id);
    pk_json_text_member(out, "host", text_or_null(run->host));
    pk_json_text_member(out, "clock", text_or_null(run->clock));
    pk_json_text_member(out, "started", pk_run_start_date(run, (char[32]){0}));
    pk_json_flag_member(out, "complete", summary->complete);
    pk_json_u64_member(out, "samples", summary->samples);
    pk_json_u64_member(out, "trace_records", summary->trace_records);
    pk_json_u64_member(out, "cpu_ns", pk_run_number(run, PK_FACT_CPU_TIME));
    pk_json_u64_member(out, "unsampled_ns", summary->unsampled_ns);
    pk_json_u64_member(out, "start_ns", run->start_ns);
    pk_json_u64_member(out, "first_ns", summary->first_ns);
    pk_json_u64_member(out, "last_ns", summary->last_ns);
    for (size_t i = 0; i < PK_COUNT(common_facts); i++)
        pk_json_text_member(out, common_facts[i], pk_run_fact(run, common_facts[i]));
    write_facts(out, run);
    pk_output_char(out, '}');
}

static void write_object(struct pk_output *out, const struct pk_object_use *object, bool is_first)
{
    pk_json_begin_item(out, is_first, "dso");
    pk_json_text(out, object->path ? object->name : NULL);
    pk_json_text_member(out, "path", object->path);
    pk_json_text_member(out, "build_id", object->build_id);
    pk_json_text_member(out, "names",
                        object->naming == PK_NAMING_VERIFIED     ? "verified"
                        : object->naming == PK_NAMING_UNVERIFIED ? "unverified"
                                                                 : "none");
    pk_json_text_member(out, "problem", object->problem);
    pk_json_u64_member(out, "samples", object->samples);
    pk_output_char(out, '}');
}

void pk_info_write_json(struct pk_output *out, const struct pk_info *info)
{
    pk_summary_write_json(out, info->summary, true);
    pk_json_flag_member(out, "checked", info->checked);
    pk_output_char(pk_json_line_key(out, "runs"), '[');
    pk_vec_each(run, &info->summary->runs)
        write_run(out, run, run == info->summary->runs.items);
    pk_output_char(out, ']');
    pk_output_char(pk_json_line_key(out, "objects"), '[');
    pk_vec_each(object, &info->census->objects)
        write_object(out, object, object == info->census->objects.items);
    pk_output_text(out, "]}\n");
}

struct csv_row {
    struct pk_row row;
    struct pk_summary summary;
    uint64_t run_count, cpu_ns;
    const char *events, *filters;
    bool misses_kernel;
};

#define CELL(member) PK_CELL(struct csv_row, member)

static const struct pk_column csv_columns[] = {
    {"name", NULL, CELL(summary.name)},
    {"complete", NULL, CELL(summary.complete)},
    {"samples", NULL, CELL(summary.samples)},
    {"branches", NULL, CELL(summary.branches)},
    {"trace_records", NULL, CELL(summary.trace_records)},
    {"lost", NULL, CELL(summary.lost)},
    {"throttles", NULL, CELL(summary.throttles)},
    {"truncated_stacks", NULL, CELL(summary.truncated_stacks)},
    {"kernel_time_missing", NULL, CELL(misses_kernel)},
    {"first_ns", NULL, CELL(summary.first_ns)},
    {"last_ns", NULL, CELL(summary.last_ns)},
    {"run_count", NULL, CELL(run_count)},
    {"tracking_event", NULL, CELL(summary.tracking_event)},
    {"events", NULL, CELL(events)},
    {"filters", NULL, CELL(filters)},
    {"cpu_ns", NULL, CELL(cpu_ns)},
    {"unsampled_ns", NULL, CELL(summary.unsampled_ns)},
};

void pk_info_write_csv(struct pk_output *out, const struct pk_info *info, bool raw)
{
    const struct pk_summary *summary = info->summary;
    PK_CLEANUP(pk_output_deinit) struct pk_output events = PK_OUTPUT_IN_MEMORY;
    PK_CLEANUP(pk_output_deinit) struct pk_output filters = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(event, &summary->events)
        if (pk_event_is_listed(event))
            pk_output_printf(&events, "%s%s", events.text.count ? " " : "", event->event.name);
    pk_vec_each(filter, &summary->filters)
        pk_output_printf(&filters, "%s%s", filters.text.count ? " " : "", *filter);
    struct csv_row row = {.summary = *summary,
                          .run_count = summary->runs.count,
                          .cpu_ns = pk_summary_cpu_ns(summary),
                          .events = pk_output_string(&events),
                          .filters = pk_output_string(&filters),
                          .misses_kernel = pk_summary_misses_kernel(summary)};

    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    pk_table_add_columns(&table, csv_columns, PK_COUNT(csv_columns));
    pk_section_add(&table, pk_table_add_section(&table, NULL, NULL), &row, sizeof row);
    pk_table_write_csv(out, &table, raw);
}
