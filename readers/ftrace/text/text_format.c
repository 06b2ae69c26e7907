/* ftrace text as an input. */
#include <inttypes.h>

#include "format/command/output.h"
#include "readers/foreign/convert.h"
#include "readers/ftrace/text/text_doubts.h"

enum {
    MAX_LINE_BYTES = 8 << 20,
    MAX_PREAMBLE_BYTES = 32 << 20, /* systrace puts its whole viewer before the trace */
};

static bool is_whole_line(struct pk_bytes line)
{
    return line.size && line.data[line.size - 1] == '\n';
}

/* Numbers and bars before a call are no proof: a compiler's messages have those. */
static bool is_surely_graph(const struct pk_text_line *line)
{
    struct pk_function_event call = pk_text_line_function(line);
    if (call.kind == PK_FUNCTION_NONE)
        return line->cpu != PK_NO_CPU && line->time_ns != PK_NO_TIME;
    return line->cpu != PK_NO_CPU || line->tid != PK_NO_PID || call.duration_ns != PK_NO_TIME;
}

static bool announces_trace(struct pk_bytes text, const struct pk_text_line *line)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    if (line->kind == PK_LINE_RECORD)
        return !line->in_graph || is_surely_graph(line);
    if (line->kind == PK_LINE_COMMENT)
        return pk_scanner_find(&scanner, "# tracer: ");
    return pk_scanner_find(&scanner, "<title>Android System Trace");
}

static bool matches(struct pk_bytes head, bool whole)
{
    for (struct pk_scanner lines = pk_scanner_over(head); lines.at < lines.end;) {
        struct pk_bytes text = pk_scanner_line(&lines);
        struct pk_text_line line;
        pk_text_line_parse(text, &line);
        if ((whole || is_whole_line(text)) && announces_trace(text, &line))
            return true;
    }
    return false;
}

/* Shows more than `input`, which is all that is buffered, or says that there is no more. */
static struct pk_error *read_more(struct pk_source *source, struct pk_bytes *input, bool *at_end)
{
    const char *newline = memrchr(input->data, '\n', input->size);
    size_t line_start = newline ? (size_t)(newline - input->data) + 1 : 0;
    size_t line_size = input->size - line_start, known = input->size;
    if (line_size > MAX_LINE_BYTES)
        return pk_fail("the line at byte %" PRIu64 " is longer than the limit of %d bytes",
                       source->offset + line_start, MAX_LINE_BYTES);
    PK_TRY(pk_source_peek(source, known + 1, input));
    *at_end = input->size == known;
    return NULL;
}

/* Consumes nothing. The line's texts are not to be used. */
static struct pk_error *find_first_record(struct pk_source *source, struct pk_text_line *line)
{
    struct pk_bytes input = {"", 0};
    bool at_end = false;
    line->kind = PK_LINE_OTHER;
    for (size_t at = 0; line->kind != PK_LINE_RECORD && at < MAX_PREAMBLE_BYTES;) {
        struct pk_scanner rest = {input.data + at, input.data + input.size};
        struct pk_bytes text = pk_scanner_line(&rest);
        if (at_end && !text.size)
            break;
        if (at_end || is_whole_line(text)) {
            pk_text_line_parse(text, line);
            at += text.size;
        } else {
            PK_TRY(read_more(source, &input, &at_end));
        }
    }
    return NULL;
}

/* Options fix the columns for a whole trace, so its first record speaks for all. */
static void describe_columns(struct pk_run *run, const struct pk_text_line *first)
{
    run->start_ns = first->time_ns == PK_NO_TIME ? 0 : first->time_ns;
    run->lacks = (first->time_ns == PK_NO_TIME ? PK_FIELD_TIME : 0U) |
                 (first->cpu == PK_NO_CPU ? PK_FIELD_CPU : 0U) |
                 (first->has_pid_column ? 0U : PK_FIELD_PID) |
                 (first->tid == PK_NO_PID ? PK_FIELD_TID | PK_FIELD_COMM : 0U);
}

/* The name with ordinary spaces, as a selection will spell it. It lies in `out`. */
static struct pk_bytes plain_name(struct pk_bytes name, struct pk_output *out)
{
    out->text.count = 0;
    for (struct pk_scanner rest = pk_scanner_over(name); rest.at < rest.end;)
        pk_output_char(out, *(pk_scanner_take_space(&rest) ? " " : rest.at++));
    return (struct pk_bytes){pk_output_string(out), out->text.count};
}

static uint32_t thread_of(struct pk_writer *writer, const struct pk_text_line *line)
{
    if (line->kind != PK_LINE_RECORD)
        return 0;
    uint32_t comm = pk_writer_bytes(writer, line->comm.data, line->comm.size);
    return pk_writer_thread(writer,
                            &(struct pk_thread){.pid = line->pid, .tid = line->tid, .comm = comm});
}

static struct pk_error *write_pieces(struct pk_source *source, struct pk_writer *writer,
                                     bool in_graph)
{
    PK_CLEANUP(pk_text_sink_deinit) struct pk_text_sink sink = {0};
    PK_CLEANUP(pk_output_deinit) struct pk_output name = PK_OUTPUT_IN_MEMORY;
    struct pk_text_doubts doubts = {.in_graph = in_graph};
    struct pk_bytes input = {"", 0};
    for (bool at_end = false; !at_end || input.size;) {
        struct pk_text_piece piece;
        if (!pk_text_cut(input, at_end, &piece)) {
            PK_TRY(read_more(source, &input, &at_end));
            continue;
        }
        if (pk_writer_segment_due(writer))
            PK_TRY(pk_writer_end_segment(writer));
        piece.line.comm = plain_name(piece.line.comm, &name);
        pk_text_doubts_add(&doubts, &piece);
        PK_TRY(pk_text_sink_write(&sink, writer, &piece, thread_of(writer, &piece.line)));
        pk_source_consume(source, piece.text.size);
        input = pk_text_between(input.data + piece.text.size, input.data + input.size);
    }
    pk_text_doubts_report(&doubts, writer);
    return NULL;
}

/* Looks at what is buffered. Such text would pass for one long comment. */
static struct pk_error *check_line_endings(struct pk_source *source)
{
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, 1, &head));
    if (pk_text_has(head, '\n') || !pk_text_has(pk_text_trim_end(head), '\r'))
        return NULL;
    return pk_fail("its lines end in CR alone; convert it with `tr '\\r' '\\n'`");
}

struct pk_error *pk_text_convert(struct pk_source *source, struct pk_writer *writer,
                                 struct pk_run run)
{
    struct pk_text_line first;
    PK_TRY(check_line_endings(source));
    PK_TRY(find_first_record(source, &first));
    if (first.kind == PK_LINE_RECORD)
        describe_columns(&run, &first);
    pk_writer_describe(writer, &run);
    if (first.kind != PK_LINE_RECORD)
        pk_writer_fact(writer, PK_FACT_WARNING, "no line has the columns of a trace record");
    else if (first.has_ticks)
        pk_warn_of_ticks(writer);
    return write_pieces(source, writer, first.kind == PK_LINE_RECORD && first.in_graph);
}

static struct pk_error *convert(const struct pk_conversion *conversion)
{
    struct pk_run run = {.facts = &(struct pk_fact){PK_FACT_SOURCE, "ftrace text"},
                         .fact_count = 1};
    return pk_text_convert(conversion->source, conversion->writer, run);
}

const struct pk_format pk_ftrace_text_format = {"ftrace text", matches, convert};
