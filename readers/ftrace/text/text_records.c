#include "readers/ftrace/text/text_records.h"

enum {
    MAX_LEAD_LINES = 16,
    MAX_CONTINUED_BYTES = 1 << 20, /* what goes on beyond that becomes comments */
    MAX_EVENT_NAMES = 4096,        /* trace_printk() can make any word look like an event's name */
    MAX_EVENT_NAME_BYTES = 128,
};

struct line_reader {
    struct pk_scanner text;
    bool at_end;
    bool starved; /* it met a line that may not be whole */
};

static bool next_line(struct line_reader *reader, struct pk_text_line *line)
{
    struct pk_bytes text = pk_scanner_line(&reader->text);
    reader->starved |= !reader->at_end && (!text.size || text.data[text.size - 1] != '\n');
    if (reader->starved || !text.size)
        return false;
    pk_text_line_parse(text, line);
    return true;
}

static bool leads(const struct pk_text_line *line)
{
    return line->kind == PK_LINE_LEAD || line->kind == PK_LINE_SWITCH;
}

/* Moves past the record that an ornament leads, and gives its line, if there is such a record. */
static void take_led_record(struct line_reader *reader, struct pk_text_line *record)
{
    const char *start = reader->text.at;
    struct pk_text_line line;
    for (size_t i = 0; i < MAX_LEAD_LINES && next_line(reader, &line); i++) {
        if (line.kind == PK_LINE_RECORD && line.in_graph) {
            *record = line;
            return;
        }
        if (!leads(&line) && line.kind != PK_LINE_BLANK)
            break;
    }
    reader->text.at = start;
}

/* Blank lines belong to a record only when a line that continues it follows them. */
static void take_continuation(struct line_reader *reader)
{
    const char *start = reader->text.at, *end = start;
    struct pk_text_line line;
    while (reader->text.at - start < MAX_CONTINUED_BYTES && next_line(reader, &line) &&
           (line.kind == PK_LINE_OTHER || line.kind == PK_LINE_BLANK))
        end = line.kind == PK_LINE_OTHER ? reader->text.at : end;
    reader->text.at = end;
}

bool pk_text_cut(struct pk_bytes input, bool at_end, struct pk_text_piece *piece)
{
    struct line_reader reader = {.text = pk_scanner_over(input), .at_end = at_end};
    if (!next_line(&reader, &piece->line))
        return false;
    if (leads(&piece->line))
        take_led_record(&reader, &piece->line);
    if (piece->line.kind == PK_LINE_RECORD)
        take_continuation(&reader);
    piece->text = pk_text_between(input.data, reader.text.at);
    return !reader.starved;
}

void pk_text_sink_deinit(struct pk_text_sink *sink)
{
    pk_strings_deinit(&sink->event_names);
    pk_vec_free(&sink->events);
    pk_vec_free(&sink->name);
}

static uint32_t event_of(struct pk_text_sink *sink, struct pk_writer *writer,
                         const struct pk_text_line *line)
{
    struct pk_event_name name = pk_text_line_event(line);
    if (!name.stem.size || name.stem.size > MAX_EVENT_NAME_BYTES ||
        sink->events.count == MAX_EVENT_NAMES)
        return PK_NO_EVENT;
    sink->name.count = 0;
    pk_vec_append(&sink->name, name.prefix, strlen(name.prefix));
    pk_vec_append(&sink->name, name.stem.data, name.stem.size);
    uint32_t id = pk_strings_intern(&sink->event_names, sink->name.items, sink->name.count);
    if (id > sink->events.count) {
        struct pk_event event = {.name = pk_strings_get(&sink->event_names, id).data,
                                 .unit = "events"};
        pk_vec_push(&sink->events, pk_writer_event(writer, &event));
    }
    return sink->events.items[id - 1];
}

static struct pk_error *write_comment(const struct pk_text_sink *sink, struct pk_writer *writer,
                                      const struct pk_text_piece *piece)
{
    PK_TRY(pk_writer_trace(writer, &(struct pk_trace){.time_ns = PK_NO_TIME,
                                                      .cpu = PK_NO_CPU,
                                                      .event = PK_NO_EVENT,
                                                      .flags = PK_TRACE_COMMENT,
                                                      .payload = piece->text}));
    if (piece->line.kind != PK_LINE_LOSS)
        return NULL;
    uint64_t time_ns = sink->has_time ? sink->last_ns : PK_NO_TIME;
    return pk_writer_loss(writer, &(struct pk_loss){.time_ns = time_ns,
                                                    .since_ns = time_ns,
                                                    .count = piece->line.lost,
                                                    .kind = PK_LOSS_TRACE,
                                                    .cpu = piece->line.cpu,
                                                    .event = PK_NO_EVENT});
}

struct pk_error *pk_text_sink_write(struct pk_text_sink *sink, struct pk_writer *writer,
                                    const struct pk_text_piece *piece, uint32_t thread)
{
    const struct pk_text_line *line = &piece->line;
    if (line->kind != PK_LINE_RECORD)
        return write_comment(sink, writer, piece);
    sink->has_time = true;
    sink->last_ns = line->time_ns;
    return pk_writer_trace(writer, &(struct pk_trace){.time_ns = line->time_ns,
                                                      .cpu = line->cpu,
                                                      .thread = thread,
                                                      .event = event_of(sink, writer, line),
                                                      .payload = piece->text});
}
