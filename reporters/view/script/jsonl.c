/* JSON Lines: one object for each record. */
#include <linux/perf_event.h>

#include "reporters/view/script/messages.h"
#include "reporters/view/script/printer.h"

#define KEY(name) ",\"" name "\":"

static void write_text(struct pk_output *out, const char *key, struct pk_bytes text)
{
    pk_output_text(out, key);
    if (text.size)
        pk_escape_json(out, text.data, text.size);
    else
        pk_output_text(out, "null");
}

static inline void write_number(struct pk_output *out, const char *key, uint64_t value, bool known)
{
    pk_output_text(out, key);
    if (known)
        pk_output_u64(out, value);
    else
        pk_output_text(out, "null");
}

static void write_id(struct pk_output *out, const char *key, int32_t id)
{
    write_number(out, key, (uint64_t)id, id >= 0);
}

static inline void write_address(struct pk_output *out, const char *key, uint64_t address)
{
    pk_output_text(out, key);
    pk_output_text(out, "\"0x");
    pk_output_hex(out, address, 0, ' ');
    pk_output_char(out, '"');
}

static inline void write_flag(struct pk_output *out, const char *key, bool value)
{
    pk_output_text(out, key);
    pk_output_text(out, value ? "true" : "false");
}

static void make_thread(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    struct pk_thread thread = pk_printer_thread(printer, id);
    write_id(out, KEY("pid"), thread.pid);
    write_id(out, KEY("tid"), thread.tid);
    write_text(out, KEY("comm"), printer->dictionary->strings[thread.comm]);
}

static void make_event(struct pk_printer *printer, uint32_t event, struct pk_output *out)
{
    write_text(out, KEY("event"), pk_printer_event(printer, event));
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
    pk_output_text(out, "{\"type\":\"");
    pk_output_text(out, type);
    write_number(out, "\"" KEY("time_ns"), time_ns, time_ns != PK_NO_TIME);
    write_number(out, KEY("cpu"), cpu, cpu != PK_NO_CPU);
    pk_printer_phrase(printer, &pk_printer_use_style(printer, PK_NO_EVENT)->threads, thread,
                      make_thread);
}

static void end_record(struct pk_printer *printer, uint32_t flags)
{
    if (flags & PK_RECORD_LATE)
        write_flag(&printer->out, KEY("late"), true);
    pk_output_text(&printer->out, "}\n");
}

/* A line for each level: the rest of its object after the address, which varies with the thread. */
static void make_frame(struct pk_printer *printer, uint32_t frame, struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_frame_level level =
        pk_frame_first_level(dictionary, frame, !printer->options->no_inline);
    do {
        write_text(out, KEY("dso"), pk_frame_dso(dictionary, frame));
        write_text(out, KEY("symbol"), dictionary->strings[level.function]);
        write_text(out, KEY("file"), dictionary->strings[level.file]);
        write_number(out, KEY("line"), level.line, level.line);
        write_flag(out, KEY("inlined"), level.inlined);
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
    pk_output_text(out, KEY("stack"));
    do {
        uint32_t frame = dictionary->stacks[at].frame;
        uint64_t address = pk_frame_address(dictionary, sample->thread, frame);
        struct pk_bytes levels = pk_phrase(&printer->style->frames, printer, frame, make_frame);
        for (const char *level = levels.data, *end; level < levels.data + levels.size;
             level = end + 1) {
            end = rawmemchr(level, '\n');
            pk_output_char(out, separator);
            write_address(out, "{\"address\":", address);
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
    write_text(out, KEY("from_dso"), pk_frame_dso(dictionary, jump.from));
    write_text(out, KEY("from_symbol"),
               dictionary->strings[pk_frame_function(dictionary, jump.from)]);
    write_text(out, KEY("to_dso"), pk_frame_dso(dictionary, jump.to));
    write_text(out, KEY("to_symbol"), dictionary->strings[pk_frame_function(dictionary, jump.to)]);
}

static void write_branches(struct pk_printer *printer, const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    pk_output_text(out, KEY("branches") "[");
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        const struct pk_branch *branch = &sample->branches[i];
        struct pk_jump jump = dictionary->jumps[branch->jump];
        pk_output_repeat(out, ',', i > 0);
        write_address(out, "{\"from\":", pk_frame_address(dictionary, sample->thread, jump.from));
        write_address(out, KEY("to"), pk_frame_address(dictionary, sample->thread, jump.to));
        pk_printer_phrase(printer, &printer->jumps, branch->jump, make_jump);
        write_number(out, KEY("cycles"), branch->cycles, true);
        if (branch->flags & (PK_BRANCH_MISPREDICTED | PK_BRANCH_PREDICTED))
            write_flag(out, KEY("mispredicted"), branch->flags & PK_BRANCH_MISPREDICTED);
        else
            pk_output_text(out, KEY("mispredicted") "null");
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
}

static void write_memory_fields(struct pk_output *out, uint64_t sample_type,
                                const struct pk_sample *sample)
{
    if (sample_type & PERF_SAMPLE_ADDR)
        write_address(out, KEY("data_address"), sample->data_address);
    if (sample_type & PERF_SAMPLE_WEIGHT)
        write_number(out, KEY("weight"), sample->weight, true);
    if (sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
        write_number(out, KEY("weight"), (uint32_t)sample->weight, true);
        write_number(out, KEY("instruction_latency"), (uint16_t)(sample->weight >> 32), true);
    }
    if (sample_type & PERF_SAMPLE_DATA_SRC)
        write_address(out, KEY("data_source"), sample->data_source);
}

static void print_sample(struct pk_printer *printer, const struct pk_sample *sample)
{
    struct pk_output *out = &printer->out;
    begin_record(printer, "sample", sample->time_ns, sample->cpu, sample->thread);
    write_event(printer, sample->event);
    write_number(out, KEY("period"), sample->period, true);
    write_stack(printer, sample);
    write_branches(printer, sample);
    if (sample->event != PK_NO_EVENT)
        write_memory_fields(out, printer->run->events[sample->event].sample_type, sample);
    if (sample->payload.size) {
        pk_printer_payload(printer, sample, pk_printer_scratch(printer));
        write_text(out, KEY("text"), pk_gathered(&printer->scratch));
    }
    if (sample->flags & PK_SAMPLE_COMPANION)
        write_flag(out, KEY("companion"), true);
    if (sample->flags & PK_SAMPLE_UNSAMPLED)
        write_flag(out, KEY("unsampled"), true);
    if (sample->flags & PK_SAMPLE_CONTINUED)
        write_flag(out, KEY("continued"), true);
    if (sample->flags & PK_SAMPLE_RUNNABLE)
        write_flag(out, KEY("runnable"), true);
    end_record(printer, sample->flags);
}

static void write_mmap(struct pk_printer *printer, const struct pk_sideband *mmap)
{
    struct pk_output *out = &printer->out;
    write_address(out, KEY("address"), mmap->address);
    write_number(out, KEY("length"), mmap->length, true);
    write_number(out, KEY("offset"), mmap->file_offset, true);
    write_text(out, KEY("path"), printer->dictionary->strings[mmap->path]);
    write_text(out, KEY("build_id"), printer->dictionary->strings[mmap->build_id]);
    pk_write_permissions(mmap, pk_printer_scratch(printer));
    write_text(out, KEY("permissions"), pk_gathered(&printer->scratch));
    write_flag(out, KEY("kernel"), mmap->flags & PK_SIDEBAND_KERNEL);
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
        write_flag(out, KEY("exec"), flags & PK_SIDEBAND_EXEC);
    } else if (sideband->type == PK_SIDEBAND_SWITCH) {
        write_flag(out, KEY("out"), flags & PK_SIDEBAND_OUT);
        write_flag(out, KEY("preempted"), flags & PK_SIDEBAND_PREEMPT);
        write_id(out, KEY("other_pid"), flags & PK_SIDEBAND_CPU_WIDE ? sideband->other_pid : -1);
        write_id(out, KEY("other_tid"), flags & PK_SIDEBAND_CPU_WIDE ? sideband->other_tid : -1);
    } else {
        write_id(out, KEY("parent_pid"), sideband->other_pid);
        write_id(out, KEY("parent_tid"), sideband->other_tid);
    }
    end_record(printer, flags);
}

static void print_trace(struct pk_printer *printer, const struct pk_trace *trace)
{
    begin_record(printer, "trace", trace->time_ns, trace->cpu, trace->thread);
    write_event(printer, trace->event);
    pk_trace_print_record(printer->traces, trace, pk_printer_scratch(printer));
    write_text(&printer->out, KEY("text"), pk_gathered(&printer->scratch));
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
    write_number(out, KEY("since_ns"), loss->since_ns, loss->since_ns != PK_NO_TIME);
    write_number(out, KEY("count"), loss->count, loss->count);
    write_text(out, KEY("what"), pk_text_bytes(what ? what : ""));
    end_record(printer, 0);
}

const struct pk_script_dialect pk_jsonl_dialect = {NULL, print_sample, print_sideband, print_trace,
                                                   print_loss};
