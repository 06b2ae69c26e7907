/* CSV: one row for each record. What is unknown, or does not apply, is empty. */
#include "reporters/view/script/messages.h"
#include "reporters/view/script/printer.h"

#define COLUMNS "cpu,pid,tid,comm,event,period,address,dso,symbol,file,line,stack,text"
#define NO_SAMPLE_COLUMNS ",,,,,,,"

static void write_text(const struct pk_printer *printer, struct pk_bytes text,
                       struct pk_output *out)
{
    pk_output_char(out, ',');
    pk_escape_csv(out, text.data, text.size, printer->options->raw);
}

static void write_number(uint64_t value, bool known, struct pk_output *out)
{
    pk_output_char(out, ',');
    if (known)
        pk_output_u64(out, value);
}

static void make_thread(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    struct pk_thread thread = pk_printer_thread(printer, id);
    write_number((uint64_t)thread.pid, thread.pid >= 0, out);
    write_number((uint64_t)thread.tid, thread.tid >= 0, out);
    write_text(printer, printer->dictionary->strings[thread.comm], out);
}

static void make_frame(struct pk_printer *printer, uint32_t frame, struct pk_output *out)
{
    struct pk_frame_level level =
        pk_frame_first_level(printer->dictionary, frame, !printer->options->no_inline);
    write_text(printer, pk_frame_dso(printer->dictionary, frame), out);
    write_text(printer, printer->dictionary->strings[level.function], out);
    write_text(printer, printer->dictionary->strings[level.file], out);
    write_number(level.line, level.line, out);
}

static void begin_row(struct pk_printer *printer, const char *type, uint64_t time_ns, uint32_t cpu,
                      uint32_t thread, uint32_t event)
{
    struct pk_output *out = &printer->out;
    pk_output_text(out, type);
    write_number(time_ns, time_ns != PK_NO_TIME, out);
    if (printer->options->wall_clock)
        write_number(pk_wall_clock_unix_ns(&printer->wall_clock, time_ns), time_ns != PK_NO_TIME,
                     out);
    write_number(cpu, cpu != PK_NO_CPU, out);
    pk_printer_phrase(printer, &pk_printer_use_style(printer, PK_NO_EVENT)->threads, thread,
                      make_thread);
    write_text(printer, pk_printer_event(printer, event), out);
}

/* The last column is what the scratch holds. */
static void end_row(struct pk_printer *printer)
{
    write_text(printer, pk_gathered(&printer->scratch), &printer->out);
    pk_output_char(&printer->out, '\n');
}

/* Leaf first, each name after a ';'. As in folded stacks, a ';' in a name becomes ':'. */
static void make_names(struct pk_printer *printer, uint32_t frame, struct pk_output *out)
{
    struct pk_frame_level level =
        pk_frame_first_level(printer->dictionary, frame, !printer->options->no_inline);
    do {
        struct pk_bytes name = level.function ? printer->dictionary->strings[level.function]
                                              : pk_text_bytes("[unknown]");
        pk_output_char(out, ';');
        for (size_t i = 0; i < name.size; i++)
            pk_output_char(out, (char)(name.data[i] == ';' ? ':' : name.data[i]));
    } while (pk_frame_next_level(printer->dictionary, frame, &level));
}

static void write_stack(struct pk_printer *printer, uint32_t stack)
{
    const struct pk_stack *stacks = printer->dictionary->stacks;
    struct pk_output *names = pk_printer_scratch(printer);
    uint64_t left = printer->depth_limit;
    do {
        struct pk_bytes part = pk_phrase(&printer->names, printer, stacks[stack].frame, make_names);
        pk_output_bytes(names, part.data, part.size);
        stack = stacks[stack].caller;
    } while (stack && --left);
    write_text(printer, (struct pk_bytes){names->text.items + 1, names->text.count - 1},
               &printer->out);
}

static void print_sample(struct pk_printer *printer, const struct pk_sample *sample)
{
    struct pk_output *out = &printer->out;
    uint32_t leaf = printer->dictionary->stacks[sample->stack].frame;
    begin_row(printer, "sample", sample->time_ns, sample->cpu, sample->thread, sample->event);
    write_number(sample->period, true, out);
    pk_output_text(out, ",0x");
    pk_output_hex(out, pk_frame_address(printer->dictionary, sample->thread, leaf), 0, ' ');
    pk_printer_phrase(printer, &printer->style->frames, leaf, make_frame);
    write_stack(printer, sample->stack);
    struct pk_output *fields = pk_printer_scratch(printer);
    if (sample->payload.size)
        pk_printer_payload(printer, sample, fields);
    end_row(printer);
}

static void print_sideband(struct pk_printer *printer, const struct pk_sideband *sideband)
{
    begin_row(printer, pk_sideband_type_name(sideband), sideband->time_ns, sideband->cpu,
              sideband->thread, sideband->event);
    pk_output_text(&printer->out, NO_SAMPLE_COLUMNS);
    pk_write_sideband_message(printer->dictionary, sideband, pk_printer_scratch(printer));
    end_row(printer);
}

static void print_trace(struct pk_printer *printer, const struct pk_trace *trace)
{
    begin_row(printer, "trace", trace->time_ns, trace->cpu, trace->thread, trace->event);
    pk_output_text(&printer->out, NO_SAMPLE_COLUMNS);
    struct pk_trace_event event = pk_event_of_trace(printer->run, trace);
    struct pk_output *message = pk_printer_scratch(printer);
    if (event.form != PK_PAYLOAD_NONE)
        pk_trace_print_message(printer->traces, &event, message);
    end_row(printer);
}

static void print_loss(struct pk_printer *printer, const struct pk_loss *loss)
{
    begin_row(printer, pk_loss_type_name(loss), loss->time_ns, loss->cpu, 0, loss->event);
    pk_output_text(&printer->out, NO_SAMPLE_COLUMNS);
    pk_write_loss_message(loss, pk_printer_scratch(printer));
    end_row(printer);
}

static void begin_run(struct pk_printer *printer, bool first)
{
    if (first)
        pk_output_printf(&printer->out, "type,time_ns,%s" COLUMNS "\n",
                         printer->options->wall_clock ? "unix_ns," : "");
}

const struct pk_script_dialect pk_csv_dialect = {begin_run, print_sample, print_sideband,
                                                 print_trace, print_loss};
