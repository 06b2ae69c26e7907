#include "reporters/view/latency/worst_table.h"

#include <inttypes.h>

#include "filters/select/time_ranges.h"
#include "format/command/wall_clock.h"
#include "reporters/view/json/fields_json.h"
#include "reporters/view/json/json.h"

struct span_row {
    struct pk_row row;
    const char *kind, *comm, *state, *error, *start;
    uint64_t start_ns, start_unix_ns, duration_ns, run, pid, tid, cpu;
    bool is_partial;
    uint64_t waker_pid, waker_tid;
    const char *waker_comm, *waker_interrupt;
    const char *fields, *stack, *waker_stack, *ran_instead; /* JSON */
    const char *const *details;
};

#define CELL(member) PK_CELL(struct span_row, member)
#define JSON .flags = PK_COLUMN_JSON

static const struct pk_column columns[] = {
    {"duration_ns", "Duration", CELL(duration_ns), .style = PK_STYLE_NS},
    {"start_ns", NULL, CELL(start_ns)},
    {"start_unix_ns", NULL, CELL(start_unix_ns)},
    {NULL, "Start", CELL(start), .flags = PK_COLUMN_OPTIONAL | PK_COLUMN_SPARE},
    {"partial", NULL, CELL(is_partial)},
    {"run", NULL, CELL(run)},
    {"cpu", "CPU", CELL(cpu), .flags = PK_COLUMN_OPTIONAL | PK_COLUMN_SPARE},
    {"pid", NULL, CELL(pid)},
    {"tid", "Tid", CELL(tid), .flags = PK_COLUMN_OPTIONAL},
    {"comm", "Command", CELL(comm), .flags = PK_COLUMN_OPTIONAL},
    {"kind", "Kind", CELL(kind)},
    {"state", "State", CELL(state), .flags = PK_COLUMN_OPTIONAL},
    {"error", "Error", CELL(error), .flags = PK_COLUMN_OPTIONAL},
    {"name", "Name", CELL(row.symbol), .flags = PK_COLUMN_NAME},
    {"fields", NULL, CELL(fields), JSON},
    {"stack", NULL, CELL(stack), JSON},
    {"waker_pid", NULL, CELL(waker_pid)},
    {"waker_tid", NULL, CELL(waker_tid)},
    {"waker_comm", NULL, CELL(waker_comm)},
    {"waker_interrupt", NULL, CELL(waker_interrupt)},
    {"waker_stack", NULL, CELL(waker_stack), JSON},
    {"ran_instead", NULL, CELL(ran_instead), JSON},
};

void pk_worst_add_columns(struct pk_table *table)
{
    pk_table_add_columns(table, columns, PK_COUNT(columns));
    table->details_offset = offsetof(struct span_row, details);
}

static uint64_t task_id(int32_t id)
{
    return id < 0 ? PK_UNKNOWN_U64 : (uint64_t)id;
}

/* Moves the text of `json` to the table. */
static const char *take_json(struct pk_table *table, struct pk_output *json)
{
    const char *text = pk_arena_strdup(&table->arena, pk_output_string(json));
    json->text.count = 0;
    return text;
}

static void write_frame(struct pk_output *out, const struct pk_spans *spans,
                        const struct pk_span_frame *frame)
{
    pk_json_address(PK_JSONL_BEGIN(out, "address"), frame->address);
    pk_json_text(PK_JSONL_KEY(out, "dso"), pk_spans_known_text(spans, frame->dso));
    pk_json_text(PK_JSONL_KEY(out, "symbol"), pk_spans_known_text(spans, frame->symbol));
    pk_json_text(PK_JSONL_KEY(out, "file"), pk_spans_known_text(spans, frame->file));
    pk_json_number(PK_JSONL_KEY(out, "line"), frame->line, frame->line);
    pk_json_flag(PK_JSONL_KEY(out, "inlined"), frame->is_inlined);
    pk_json_text(PK_JSONL_KEY(out, "language"), pk_language_name(frame->language));
    if (frame->is_approximate)
        pk_json_flag(PK_JSONL_KEY(out, "approximate"), true);
    pk_output_char(out, '}');
}

static struct pk_output *write_stack(struct pk_output *out, const struct pk_spans *spans,
                                     uint32_t stack)
{
    pk_output_char(out, '[');
    for (struct pk_span_frame frame; stack; stack = frame.caller) {
        frame = pk_spans_frame(spans, stack);
        write_frame(out, spans, &frame);
        pk_output_repeat(out, ',', frame.caller != 0);
    }
    return pk_json_literal(out, "]");
}

static void write_share(struct pk_output *out, const struct pk_spans *spans,
                        const struct pk_cpu_share *share)
{
    struct pk_span_thread thread = share->thread;
    pk_json_number(PK_JSONL_BEGIN(out, "pid"), (uint64_t)thread.pid, thread.pid >= 0);
    pk_json_number(PK_JSONL_KEY(out, "tid"), (uint64_t)thread.tid, thread.tid >= 0);
    pk_json_text(PK_JSONL_KEY(out, "comm"), pk_spans_known_text(spans, thread.comm));
    pk_output_u64(PK_JSONL_KEY(out, "ns"), share->ns);
    pk_output_char(out, '}');
}

static void add_json(struct pk_table *table, const struct pk_spans *spans,
                     const struct pk_kept_span *kept, struct span_row *row)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output json = PK_OUTPUT_IN_MEMORY;
    pk_json_fields(&json, &kept->fields);
    row->fields = take_json(table, &json);
    row->stack = take_json(table, write_stack(&json, spans, kept->stack));
    if (kept->has_waker)
        row->waker_stack = take_json(table, write_stack(&json, spans, kept->waker_stack));
    if (kept->span.kind != PK_SPAN_RUNQUEUE)
        return;
    PK_JSON_ARRAY(&json, ",", kept->ran_instead.count, i,
                  write_share(&json, spans, &kept->ran_instead.items[i]));
    row->ran_instead = take_json(table, &json);
}

static const char *start_text(struct pk_table *table, const struct pk_kept_span *kept,
                              bool by_wall_clock)
{
    if (kept->span.start_ns == PK_NO_TIME)
        return NULL;
    if (!by_wall_clock)
        return pk_table_text(table, "%s", pk_seconds(kept->span.start_ns).text);
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    pk_wall_write(kept->start_unix_ns, 0, &text);
    return pk_table_text(table, "%s", pk_output_string(&text));
}

static struct span_row make_row(struct pk_table *table, const struct pk_latency *latency,
                                const struct pk_kept_span *kept)
{
    const struct pk_spans *spans = latency->spans;
    const struct pk_span *span = &kept->span;
    const struct pk_waker *waker = &kept->waker;
    struct span_row row = {
        .row = {.symbol = pk_spans_known_text(spans, span->name), .share = NAN},
        .kind = pk_span_kind_names[span->kind],
        .comm = pk_spans_known_text(spans, span->thread.comm),
        .state = span->state ? pk_span_state_names[span->state] : NULL,
        .start_ns = span->start_ns,
        .start_unix_ns = kept->start_unix_ns,
        .start = start_text(table, kept, latency->options.needs_wall_clock),
        .duration_ns = span->duration_ns,
        .run = kept->run_number,
        .pid = task_id(span->thread.pid),
        .tid = task_id(span->thread.tid),
        .cpu = span->cpu == PK_NO_CPU ? PK_UNKNOWN_U64 : span->cpu,
        .is_partial = span->is_partial,
        .waker_pid = task_id(kept->has_waker ? waker->thread.pid : PK_NO_PID),
        .waker_tid = task_id(kept->has_waker ? waker->thread.tid : PK_NO_PID),
        .waker_comm = pk_spans_known_text(spans, waker->thread.comm),
        .waker_interrupt = pk_spans_known_text(spans, waker->interrupt),
        .details = pk_span_details(table, spans, kept),
    };
    if (span->error)
        row.error = pk_errno_name(span->error) ?: pk_table_text(table, "%" PRIu32, span->error);
    add_json(table, spans, kept, &row);
    return row;
}

void pk_worst_add_rows(struct pk_table *table, struct pk_section *section,
                       const struct pk_latency *latency, const pk_kept_span_vec *kept,
                       const struct pk_key_value *values)
{
    pk_vec_each(span, kept) {
        struct span_row row = make_row(table, latency, *span);
        row.row.values = values;
        pk_section_add(table, section, &row, sizeof row);
    }
}
