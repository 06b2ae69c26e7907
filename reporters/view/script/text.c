/* The text of perf script, in the columns of perf 6.1. */
#include <linux/perf_event.h>

#include "reporters/view/script/data_source.h"
#include "reporters/view/script/messages.h"
#include "reporters/view/script/text_frames.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 5,
    PERIOD_WIDTH = 10,
    VALUE_WIDTH = 16,
    NS_PER_SECOND = 1000000000,
};

static void write_right_aligned(struct pk_bytes text, size_t width, struct pk_output *out)
{
    pk_output_repeat(out, ' ', width > text.size ? width - text.size : 0);
    pk_escape_plain(out, text.data, text.size);
}

static void write_thread(const struct pk_event_style *style, const struct pk_thread *thread,
                         struct pk_bytes comm, struct pk_output *out)
{
    if (style->fields & PK_SHOW_COMM) {
        PK_AUTO_FREE char *nameless = comm.size ? NULL : pk_format(":%d", thread->tid);
        write_right_aligned(nameless ? pk_text_bytes(nameless) : comm,
                            style->stacks ? 0 : COMM_WIDTH, out);
        pk_output_char(out, ' ');
    }
    if (style->fields & PK_SHOW_PID && style->fields & PK_SHOW_TID)
        pk_output_printf(out, "%*d/%-*d ", ID_WIDTH, thread->pid, ID_WIDTH, thread->tid);
    else if (style->fields & (PK_SHOW_PID | PK_SHOW_TID))
        pk_output_printf(out, "%*d ", ID_WIDTH,
                         style->fields & PK_SHOW_PID ? thread->pid : thread->tid);
}

static void make_thread(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    struct pk_thread thread = pk_printer_thread(printer, id);
    write_thread(printer->style, &thread, printer->dictionary->strings[thread.comm], out);
}

static void make_cpu(struct pk_printer *printer, uint32_t cpu, struct pk_output *out)
{
    (void)printer;
    pk_output_printf(out, "[%03u] ", cpu);
}

static void make_event(struct pk_printer *printer, uint32_t event, struct pk_output *out)
{
    write_right_aligned(pk_printer_event(printer, event), printer->event_width, out);
    pk_output_text(out, ": ");
}

static inline void write_numeral(struct pk_output *out, struct pk_numeral *numeral, uint64_t value,
                                 unsigned width)
{
    if (!numeral->size || numeral->value != value) {
        /* With room for all of it, the buffer does not move on as the number is written. */
        const char *start = pk_output_claim(out, sizeof numeral->text);
        out->text.count -= sizeof numeral->text;
        pk_output_decimal(out, value, width, ' ');
        numeral->value = value;
        numeral->size = (size_t)(out->text.items + out->text.count - start);
        memcpy(numeral->text, start, sizeof numeral->text);
        return;
    }
    memcpy(pk_output_claim(out, sizeof numeral->text), numeral->text, sizeof numeral->text);
    out->text.count -= sizeof numeral->text - numeral->size;
}

static uint64_t shown_time(struct pk_printer *printer, uint64_t time_ns)
{
    const struct pk_script_options *options = printer->options;
    if (time_ns == PK_NO_TIME)
        return 0;
    if (!options->relative_time && !options->delta_time)
        return time_ns;
    uint64_t origin_ns = printer->origin_ns ? printer->origin_ns : time_ns;
    printer->origin_ns = options->delta_time ? time_ns : origin_ns;
    return time_ns > origin_ns ? time_ns - origin_ns : 0;
}

static void write_time(struct pk_printer *printer, uint64_t time_ns)
{
    struct pk_output *out = &printer->out;
    uint64_t shown_ns = shown_time(printer, time_ns);
    write_numeral(out, &printer->seconds, shown_ns / NS_PER_SECOND, ID_WIDTH);
    pk_output_char(out, '.');
    if (printer->options->nanoseconds)
        pk_output_decimal(out, shown_ns % NS_PER_SECOND, 9, '0');
    else
        pk_output_decimal(out, shown_ns % NS_PER_SECOND / 1000, 6, '0');
    pk_output_text(out, ": ");
}

static void write_wall_time(struct pk_printer *printer, uint64_t time_ns, unsigned style,
                            const char *after)
{
    style |= printer->options->nanoseconds ? PK_WALL_NANOSECONDS : 0U;
    pk_wall_clock_write(&printer->wall_clock, time_ns, style, &printer->out);
    pk_output_text(&printer->out, after);
}

/* The time keeps its column even where one record lacks it, as one that perf made up does. */
static void write_named_frame(struct pk_printer *printer, uint32_t cpu, const char *misc,
                              uint64_t time_ns)
{
    uint32_t fields = printer->style->fields;
    struct pk_output *out = &printer->out;
    if (fields & PK_SHOW_CPU && cpu != PK_NO_CPU)
        pk_printer_phrase(printer, &printer->cpus, cpu, make_cpu);
    if (fields & PK_SHOW_MISC)
        pk_output_printf(out, "%-6s", misc);
    if (fields & PK_SHOW_TOD)
        write_wall_time(printer, time_ns, PK_WALL_AS_PERF, " ");
    if (!(fields & PK_SHOW_TIME) || printer->run->lacks & PK_FIELD_TIME)
        return;
    if (printer->options->wall_clock)
        write_wall_time(printer, time_ns, 0, ": ");
    else
        write_time(printer, time_ns);
}

static const char *mode_of(const struct pk_dictionary *dictionary, const struct pk_sample *sample)
{
    uint32_t leaf = dictionary->stacks[sample->stack].frame;
    uint32_t kind = dictionary->objects[pk_frame_object(dictionary, leaf)].kind;
    bool kernel = kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE ||
                  pk_frame_address(dictionary, sample->thread, leaf) >> 63;
    return kernel ? "K" : "U";
}

/* The column widens as longer descriptions come. */
static void write_data_source(struct pk_printer *printer, uint64_t data_source)
{
    struct pk_output *text = pk_printer_scratch(printer);
    pk_output_hex(text, data_source, VALUE_WIDTH, ' ');
    pk_output_char(text, ' ');
    pk_write_data_source(data_source, text);
    printer->data_source_width = PK_MAX(printer->data_source_width, text->text.count);
    pk_output_bytes(&printer->out, text->text.items, text->text.count);
    pk_output_repeat(&printer->out, ' ', printer->data_source_width - text->text.count);
}

static void write_memory_fields(struct pk_printer *printer, uint32_t fields,
                                const struct pk_sample *sample)
{
    struct pk_output *out = &printer->out;
    bool packed = printer->run->events[sample->event].sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
    if (fields & PK_SHOW_ADDR)
        pk_output_hex(out, sample->data_address, VALUE_WIDTH, ' ');
    if (fields & PK_SHOW_DATA_SRC)
        write_data_source(printer, sample->data_source);
    if (fields & PK_SHOW_WEIGHT)
        pk_output_decimal(out, packed ? (uint32_t)sample->weight : sample->weight, VALUE_WIDTH,
                          ' ');
    if (fields & PK_SHOW_INS_LAT)
        pk_output_decimal(out, packed ? (uint16_t)(sample->weight >> 32) : 0, VALUE_WIDTH, ' ');
}

static void print_sample(struct pk_printer *printer, const struct pk_sample *sample)
{
    struct pk_event_style *style = pk_printer_use_style(printer, sample->event);
    struct pk_output *out = &printer->out;
    uint32_t fields = style->fields;
    if (!fields)
        return;
    pk_printer_phrase(printer, &style->threads, sample->thread, make_thread);
    write_named_frame(printer, sample->cpu,
                      fields & PK_SHOW_MISC ? mode_of(printer->dictionary, sample) : "",
                      sample->time_ns);
    if (fields & PK_SHOW_PERIOD) {
        write_numeral(out, &printer->period, sample->period, PERIOD_WIDTH);
        pk_output_char(out, ' ');
    }
    if (fields & PK_SHOW_EVENT && sample->event != PK_NO_EVENT)
        pk_printer_phrase(printer, &printer->events, sample->event, make_event);
    if (fields & PK_SHOW_TRACE && sample->payload.size)
        pk_printer_payload(printer, sample, out);
    if (fields & (PK_SHOW_ADDR | PK_SHOW_DATA_SRC | PK_SHOW_WEIGHT | PK_SHOW_INS_LAT) &&
        sample->event != PK_NO_EVENT)
        write_memory_fields(printer, fields, sample);
    if (fields & PK_SHOW_IP)
        pk_text_write_stack(printer, style, sample);
    if (fields & PK_SHOW_BRANCHES)
        pk_text_write_branches(printer, fields, sample);
    pk_output_char(out, '\n');
}

static void write_message(struct pk_printer *printer)
{
    pk_escape_plain(&printer->out, printer->scratch.text.items, printer->scratch.text.count);
    pk_output_char(&printer->out, '\n');
}

static void print_sideband(struct pk_printer *printer, const struct pk_sideband *sideband)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_event_style *style = pk_printer_use_style(printer, sideband->event);
    if (sideband->type == PK_SIDEBAND_FORK) {
        /* The parent made the call, under the name that it passed on. */
        struct pk_thread parent = {.pid = sideband->other_pid, .tid = sideband->other_tid};
        write_thread(style, &parent,
                     dictionary->strings[dictionary->threads[sideband->thread].comm],
                     &printer->out);
    } else {
        pk_printer_phrase(printer, &style->threads, sideband->thread, make_thread);
    }
    bool made_up = sideband->cpu == PK_NO_CPU && !(printer->run->lacks & PK_FIELD_CPU);
    write_named_frame(printer, made_up ? 0 : sideband->cpu, "", sideband->time_ns);
    pk_write_sideband_message(dictionary, sideband, pk_printer_scratch(printer));
    write_message(printer);
}

static void print_loss(struct pk_printer *printer, const struct pk_loss *loss)
{
    struct pk_thread nobody = {.pid = PK_NO_PID, .tid = PK_NO_PID};
    write_thread(pk_printer_use_style(printer, 0), &nobody, pk_text_bytes(""), &printer->out);
    write_named_frame(printer, loss->cpu, "", loss->time_ns);
    pk_write_loss_message(loss, pk_printer_scratch(printer));
    write_message(printer);
}

/* Lines that continue a trace record keep their breaks and tabs. */
static void write_lines(struct pk_bytes text, struct pk_output *out)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++) {
        char character = text.data[at];
        if (character != '\n' && character != '\t' && character != '\r')
            continue;
        pk_escape_plain(out, text.data + start, at - start);
        pk_output_repeat(out, character, character != '\r');
        start = at + 1;
    }
    pk_escape_plain(out, text.data + start, text.size - start);
}

static void print_trace(struct pk_printer *printer, const struct pk_trace *trace)
{
    struct pk_event_style *style = pk_printer_use_style(printer, PK_NO_EVENT);
    if (!style->fields)
        return;
    pk_printer_phrase(printer, &style->threads, trace->thread, make_thread);
    write_named_frame(printer, trace->cpu, "", trace->time_ns);
    if (style->fields & PK_SHOW_TRACE) {
        struct pk_trace_event event = pk_event_of_trace(printer->run, trace);
        pk_trace_print_message(printer->traces, &event, pk_printer_scratch(printer));
        write_lines(pk_gathered(&printer->scratch), &printer->out);
    } else if (style->fields & PK_SHOW_EVENT && trace->event != PK_NO_EVENT) {
        pk_printer_phrase(printer, &printer->events, trace->event, make_event);
    }
    pk_output_char(&printer->out, '\n');
}

static void write_header_line(struct pk_printer *printer, const char *key, const char *value)
{
    pk_output_printf(pk_printer_scratch(printer), "# %s : %s", key, value);
    write_message(printer);
}

static void begin_run(struct pk_printer *printer, bool first)
{
    (void)first;
    const struct pk_run *run = printer->run;
    if (!printer->options->header)
        return;
    pk_output_text(&printer->out, "# ========\n");
    if (*run->host)
        write_header_line(printer, "hostname", run->host);
    for (size_t i = 0; i < run->fact_count; i++)
        write_header_line(printer, run->facts[i].key, run->facts[i].value);
    for (size_t i = 0; i < run->event_count; i++)
        write_header_line(printer, "event", run->events[i].name);
    pk_output_text(&printer->out, "# ========\n#\n");
}

const struct pk_script_dialect pk_text_dialect = {begin_run, print_sample, print_sideband,
                                                  print_trace, print_loss};
