/* JSON Lines: one object for each record. */
#include <linux/perf_event.h>

#include "readers/ftrace/events/values.h"
#include "reporters/view/json/fields_json.h"
#include "reporters/view/json/json.h"
#include "reporters/view/script/messages.h"
#include "reporters/view/script/printer.h"

static void write_id(struct pk_output *out, int32_t id)
{
    pk_json_number(out, (uint64_t)id, id >= 0);
}

static void make_thread(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    struct pk_thread thread = pk_printer_thread(printer, id);
    write_id(PK_JSONL_KEY(out, "pid"), thread.pid);
    write_id(PK_JSONL_KEY(out, "tid"), thread.tid);
    pk_json_string(PK_JSONL_KEY(out, "comm"), printer->dictionary->strings[thread.comm]);
}

static void make_event(struct pk_printer *printer, uint32_t event, struct pk_output *out)
{
    pk_json_string(PK_JSONL_KEY(out, "event"), pk_printer_event(printer, event));
}

static void write_event(struct pk_printer *printer, uint32_t event)
{
    if (event == PK_NO_EVENT)
        make_event(printer, event, &printer->out);
    else
        pk_printer_phrase(printer, &printer->events, event, make_event);
}

static void begin_record(struct pk_printer *printer, const char *type, uint64_t time_ns,
                         uint32_t cpu, uint32_t thread)
{
    struct pk_output *out = &printer->out;
    pk_json_word(PK_JSONL_BEGIN(out, "type"), type);
    pk_json_number(PK_JSONL_KEY(out, "time_ns"), time_ns, time_ns != PK_NO_TIME);
    if (printer->options->wall_clock)
        pk_json_number(PK_JSONL_KEY(out, "unix_ns"),
                       pk_wall_clock_unix_ns(&printer->wall_clock, time_ns), time_ns != PK_NO_TIME);
    pk_json_number(PK_JSONL_KEY(out, "cpu"), cpu, cpu != PK_NO_CPU);
    pk_printer_phrase(printer, &pk_printer_use_style(printer, PK_NO_EVENT)->threads, thread,
                      make_thread);
}

static void end_record(struct pk_printer *printer, uint32_t flags)
{
    if (flags & PK_RECORD_LATE)
        pk_json_flag(PK_JSONL_KEY(&printer->out, "late"), true);
    pk_output_text(&printer->out, "}\n");
}

/* A line for each level: the rest of its object after the address, which varies with the thread. */
static void make_frame(struct pk_printer *printer, uint32_t frame, struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_frame_level level =
        pk_frame_first_level(dictionary, frame, !printer->options->no_inline);
    const char *language = pk_language_name(pk_frame_language(dictionary, frame));
    do {
        pk_json_string(PK_JSONL_KEY(out, "dso"), pk_frame_dso(dictionary, frame));
        pk_json_string(PK_JSONL_KEY(out, "symbol"), dictionary->strings[level.function]);
        pk_json_string(PK_JSONL_KEY(out, "file"), dictionary->strings[level.file]);
        pk_json_number(PK_JSONL_KEY(out, "line"), level.line, level.line);
        pk_json_flag(PK_JSONL_KEY(out, "inlined"), level.inlined);
        pk_json_text(PK_JSONL_KEY(out, "language"), language);
        if (dictionary->frames[frame].flags & PK_FRAME_APPROXIMATE)
            pk_json_flag(PK_JSONL_KEY(out, "approximate"), true);
        pk_output_text(out, "}\n");
    } while (pk_frame_next_level(dictionary, frame, &level));
}

static void write_stack(struct pk_printer *printer, const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    char separator = '[';
    uint64_t left = printer->depth_limit;
    uint32_t at = sample->stack;
    PK_JSONL_KEY(out, "stack");
    do {
        uint32_t frame = dictionary->stacks[at].frame;
        uint64_t address = pk_frame_address(dictionary, sample->thread, frame);
        struct pk_bytes levels = pk_phrase(&printer->style->frames, printer, frame, make_frame);
        for (const char *level = levels.data, *end; level < levels.data + levels.size;
             level = end + 1) {
            end = rawmemchr(level, '\n');
            pk_output_char(out, separator);
            pk_json_address(PK_JSONL_BEGIN(out, "address"), address);
            pk_output_bytes(out, level, (size_t)(end - level));
            separator = ',';
        }
        at = dictionary->stacks[at].caller;
    } while (at && --left);
    pk_output_char(out, ']');
}

static void make_jump(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_jump jump = dictionary->jumps[id];
    pk_json_string(PK_JSONL_KEY(out, "from_dso"), pk_frame_dso(dictionary, jump.from));
    pk_json_string(PK_JSONL_KEY(out, "from_symbol"),
                   dictionary->strings[pk_frame_function(dictionary, jump.from)]);
    pk_json_string(PK_JSONL_KEY(out, "to_dso"), pk_frame_dso(dictionary, jump.to));
    pk_json_string(PK_JSONL_KEY(out, "to_symbol"),
                   dictionary->strings[pk_frame_function(dictionary, jump.to)]);
}

static void write_branches(struct pk_printer *printer, const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    pk_output_char(PK_JSONL_KEY(out, "branches"), '[');
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        const struct pk_branch *branch = &sample->branches[i];
        struct pk_jump jump = dictionary->jumps[branch->jump];
        pk_output_repeat(out, ',', i > 0);
        pk_json_address(PK_JSONL_BEGIN(out, "from"),
                        pk_frame_address(dictionary, sample->thread, jump.from));
        pk_json_address(PK_JSONL_KEY(out, "to"),
                        pk_frame_address(dictionary, sample->thread, jump.to));
        pk_printer_phrase(printer, &printer->jumps, branch->jump, make_jump);
        pk_json_number(PK_JSONL_KEY(out, "cycles"), branch->cycles, true);
        if (branch->flags & (PK_BRANCH_MISPREDICTED | PK_BRANCH_PREDICTED))
            pk_json_flag(PK_JSONL_KEY(out, "mispredicted"), branch->flags & PK_BRANCH_MISPREDICTED);
        else
            pk_json_null(PK_JSONL_KEY(out, "mispredicted"));
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void write_memory_fields(struct pk_output *out, uint64_t sample_type,
                                const struct pk_sample *sample)
{
    if (sample_type & PERF_SAMPLE_ADDR)
        pk_json_address(PK_JSONL_KEY(out, "data_address"), sample->data_address);
    if (sample_type & PERF_SAMPLE_WEIGHT)
        pk_json_number(PK_JSONL_KEY(out, "weight"), sample->weight, true);
    if (sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
        pk_json_number(PK_JSONL_KEY(out, "weight"), (uint32_t)sample->weight, true);
        pk_json_number(PK_JSONL_KEY(out, "instruction_latency"), (uint16_t)(sample->weight >> 32),
                       true);
    }
    if (sample_type & PERF_SAMPLE_DATA_SRC)
        pk_json_address(PK_JSONL_KEY(out, "data_source"), sample->data_source);
}

static void write_fields(struct pk_printer *printer, const struct pk_trace_event *event)
{
    const pk_field_entry_vec *fields = pk_trace_values(printer->traces, event);
    if (fields->count)
        pk_json_fields(PK_JSONL_KEY(&printer->out, "fields"), fields);
}

static void print_sample(struct pk_printer *printer, const struct pk_sample *sample)
{
    struct pk_output *out = &printer->out;
    begin_record(printer, "sample", sample->time_ns, sample->cpu, sample->thread);
    write_event(printer, sample->event);
    pk_json_number(PK_JSONL_KEY(out, "period"), sample->period, true);
    write_stack(printer, sample);
    write_branches(printer, sample);
    if (sample->event != PK_NO_EVENT)
        write_memory_fields(out, printer->run->events[sample->event].sample_type, sample);
    if (sample->payload.size) {
        struct pk_trace_event event = pk_event_of_sample(printer->run, sample);
        pk_trace_print_fields(printer->traces, &event, pk_printer_scratch(printer));
        pk_json_string(PK_JSONL_KEY(out, "text"), pk_gathered(&printer->scratch));
        write_fields(printer, &event);
    }
    if (sample->flags & PK_SAMPLE_COMPANION)
        pk_json_flag(PK_JSONL_KEY(out, "companion"), true);
    if (sample->flags & PK_SAMPLE_UNSAMPLED)
        pk_json_flag(PK_JSONL_KEY(out, "unsampled"), true);
    if (sample->flags & PK_SAMPLE_CONTINUED)
        pk_json_flag(PK_JSONL_KEY(out, "continued"), true);
    if (sample->flags & PK_SAMPLE_RUNNABLE)
        pk_json_flag(PK_JSONL_KEY(out, "runnable"), true);
    end_record(printer, sample->flags);
}

static void write_mmap(struct pk_printer *printer, const struct pk_sideband *mmap)
{
    struct pk_output *out = &printer->out;
    pk_json_address(PK_JSONL_KEY(out, "address"), mmap->address);
    pk_json_number(PK_JSONL_KEY(out, "length"), mmap->length, true);
    pk_json_number(PK_JSONL_KEY(out, "offset"), mmap->file_offset, true);
    pk_json_string(PK_JSONL_KEY(out, "path"), printer->dictionary->strings[mmap->path]);
    pk_json_string(PK_JSONL_KEY(out, "build_id"), printer->dictionary->strings[mmap->build_id]);
    pk_write_permissions(mmap, pk_printer_scratch(printer));
    pk_json_string(PK_JSONL_KEY(out, "permissions"), pk_gathered(&printer->scratch));
    pk_json_flag(PK_JSONL_KEY(out, "kernel"), mmap->flags & PK_SIDEBAND_KERNEL);
}

static void print_sideband(struct pk_printer *printer, const struct pk_sideband *sideband)
{
    struct pk_output *out = &printer->out;
    uint32_t flags = sideband->flags;
    begin_record(printer, pk_sideband_type_name(sideband), sideband->time_ns, sideband->cpu,
                 sideband->thread);
    write_event(printer, sideband->event);
    if (sideband->type == PK_SIDEBAND_MMAP) {
        write_mmap(printer, sideband);
    } else if (sideband->type == PK_SIDEBAND_COMM) {
        pk_json_flag(PK_JSONL_KEY(out, "exec"), flags & PK_SIDEBAND_EXEC);
    } else if (sideband->type == PK_SIDEBAND_SWITCH) {
        pk_json_flag(PK_JSONL_KEY(out, "out"), flags & PK_SIDEBAND_OUT);
        pk_json_flag(PK_JSONL_KEY(out, "preempted"), flags & PK_SIDEBAND_PREEMPT);
        write_id(PK_JSONL_KEY(out, "other_pid"),
                 flags & PK_SIDEBAND_CPU_WIDE ? sideband->other_pid : -1);
        write_id(PK_JSONL_KEY(out, "other_tid"),
                 flags & PK_SIDEBAND_CPU_WIDE ? sideband->other_tid : -1);
    } else {
        write_id(PK_JSONL_KEY(out, "parent_pid"), sideband->other_pid);
        write_id(PK_JSONL_KEY(out, "parent_tid"), sideband->other_tid);
    }
    end_record(printer, flags);
}

static void print_trace(struct pk_printer *printer, const struct pk_trace *trace)
{
    begin_record(printer, "trace", trace->time_ns, trace->cpu, trace->thread);
    write_event(printer, trace->event);
    struct pk_trace_event event = pk_event_of_trace(printer->run, trace);
    struct pk_output *text = pk_printer_scratch(printer);
    if (event.form != PK_PAYLOAD_NONE)
        pk_trace_print_record(printer->traces, &event, text);
    pk_json_string(PK_JSONL_KEY(&printer->out, "text"), pk_gathered(text));
    write_fields(printer, &event);
    end_record(printer, trace->flags);
}

static void print_loss(struct pk_printer *printer, const struct pk_loss *loss)
{
    static const char *const lost[] = {[PK_LOSS_RECORDS] = "records",
                                       [PK_LOSS_SAMPLES] = "samples",
                                       [PK_LOSS_TRACE] = "trace events"};
    struct pk_output *out = &printer->out;
    const char *what = loss->kind < PK_COUNT(lost) ? lost[loss->kind] : loss->what;
    begin_record(printer, pk_loss_type_name(loss), loss->time_ns, loss->cpu, 0);
    write_event(printer, loss->event);
    pk_json_number(PK_JSONL_KEY(out, "since_ns"), loss->since_ns, loss->since_ns != PK_NO_TIME);
    pk_json_number(PK_JSONL_KEY(out, "count"), loss->count, loss->count);
    pk_json_string(PK_JSONL_KEY(out, "what"), pk_text_bytes(what ? what : ""));
    end_record(printer, 0);
}

const struct pk_script_dialect pk_jsonl_dialect = {NULL, print_sample, print_sideband, print_trace,
                                                   print_loss};
