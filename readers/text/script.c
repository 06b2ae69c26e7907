/* The text of perf script: a heading for each sample, with its frame beside or its stack below. */
#include <inttypes.h>

#include "readers/text/lines.h"
#include "readers/text/script_run.h"
#include "readers/text/script_stack.h"

struct reader {
    struct pk_lines lines;
    struct pk_script_run run;
    struct pk_script_stack stack;

    /* The sample being gathered. Its heading's text lies in `text`. */
    bool open, has_own_frame;
    struct pk_script_heading heading;
    uint32_t event;
    PK_VEC(char) text;

    struct pk_sample last_read; /* the last sample that was no companion */
    uint32_t last_generation;   /* of its ids */
    pk_u8_vec seen_alone;       /* by event */

    bool bare; /* headings have neither a time nor an event */
    bool shows_paths;
    uint64_t skipped_sideband, skipped_branches;
};

static void reader_deinit(struct reader *reader)
{
    pk_script_run_deinit(&reader->run);
    pk_script_stack_deinit(&reader->stack);
    pk_vec_free(&reader->text);
    pk_vec_free(&reader->seen_alone);
}

static bool is_message(const struct pk_script_heading *heading)
{
    return pk_slice_starts(pk_slice_trim(heading->rest), "PERF_RECORD_");
}

static bool is_frame_line(struct pk_bytes line)
{
    struct pk_text_frame frame;
    return line.size && pk_is_blank(*line.data) && pk_script_parse_frame(line, &frame);
}

/* ftrace's text has a time and an event too, but joins the tid to the name with a dash. */
static bool begins_data(struct pk_bytes line, struct pk_bytes next)
{
    struct pk_script_heading heading;
    if (!pk_script_parse_heading(line, &heading))
        return pk_script_parse_bare_heading(line, &heading) && is_frame_line(next) &&
               *next.data == '\t';
    bool timed = heading.fields & PK_FIELD_TIME;
    bool has_frame = pk_slice_ends(heading.rest, ")") && pk_script_find_frame(heading.rest).size;
    return (timed && heading.fields & PK_FIELD_TID) || has_frame ||
           (is_frame_line(next) && !pk_script_parse_heading(next, &heading));
}

/* The start of `head` that comes before the first heading; all of it when there is none. */
static size_t title_size(struct pk_bytes head, bool whole)
{
    struct pk_bytes rest = head;
    struct pk_bytes line = pk_lines_take(&rest, whole);
    for (size_t count = 0; line.size && count <= PK_TEXT_TITLE_LIMIT;) {
        struct pk_bytes next = pk_lines_take(&rest, whole);
        bool remark = pk_line_is_remark(line);
        if (pk_slice_has(line, '\0'))
            break;
        if (!remark && begins_data(line, next))
            return (size_t)(line.data - head.data);
        count += !remark;
        line = next;
    }
    return head.size;
}

static bool matches(struct pk_bytes head, bool whole)
{
    return title_size(head, whole) < head.size;
}

/*
 * A group read prints as one sample of each counter, alike in all else. Events that are sampled
 * apart may coincide too, but not every time.
 */
static bool is_companion(struct reader *reader, const struct pk_sample *sample)
{
    struct pk_sample *last = &reader->last_read;
    uint32_t generation = pk_writer_generation(reader->run.writer);
    bool same_place = generation != reader->last_generation ||
                      (sample->thread == last->thread && sample->stack == last->stack);
    bool coincides = reader->last_generation && same_place && sample->time_ns != PK_NO_TIME &&
                     sample->time_ns == last->time_ns && sample->cpu == last->cpu;
    pk_vec_extend(&reader->seen_alone, sample->event + (size_t)1);
    if (coincides && !reader->seen_alone.items[sample->event] && !sample->payload.size)
        return true;
    reader->seen_alone.items[sample->event] = true;
    reader->last_generation = generation;
    *last = *sample;
    return false;
}

static struct pk_error *finish_sample(struct reader *reader)
{
    const struct pk_script_heading *heading = &reader->heading;
    struct pk_writer *writer = reader->run.writer;
    if (!reader->open)
        return NULL;
    reader->open = false;
    struct pk_sample sample = {
        .time_ns = heading->time_ns,
        .period = heading->has_period ? heading->period : 1,
        .cpu = heading->cpu,
        .event = reader->event,
    };
    if (!reader->has_own_frame && reader->stack.starts.count)
        pk_script_run_has_stacks(&reader->run, reader->event);
    if (pk_script_is_tracepoint(heading->event))
        sample.payload = pk_slice_trim(heading->rest);
    PK_TRY(pk_script_stack_finish(&reader->stack, &sample));
    uint32_t comm = pk_writer_bytes(writer, heading->comm.data, heading->comm.size);
    sample.thread =
        pk_writer_thread(writer, &(struct pk_thread){heading->pid, heading->tid, comm, 0});
    sample.flags |= is_companion(reader, &sample) ? PK_SAMPLE_COMPANION : 0;
    return pk_writer_sample(writer, &sample);
}

static struct pk_error *read_message(struct reader *reader)
{
    const struct pk_script_heading *heading = &reader->heading;
    struct pk_bytes rest = heading->rest;
    struct pk_loss loss = {heading->time_ns, heading->time_ns, .kind = PK_LOSS_RECORDS,
                           .cpu = heading->cpu, .event = PK_NO_EVENT};
    if (pk_slice_starts(pk_slice_take_word(&rest), "PERF_RECORD_LOST") &&
        pk_slice_decimal(pk_slice_take_last_word(&rest), &loss.count))
        return pk_writer_loss(reader->run.writer, &loss);
    reader->skipped_sideband++;
    return NULL;
}

static struct pk_bytes move_slice(struct pk_bytes slice, struct pk_bytes from, const char *to)
{
    return slice.size ? (struct pk_bytes){to + (slice.data - from.data), slice.size}
                      : (struct pk_bytes){"", 0};
}

static struct pk_error *begin_sample(struct reader *reader, struct pk_bytes line,
                                     const struct pk_script_heading *parsed)
{
    PK_TRY(finish_sample(reader));
    struct pk_script_heading *heading = &reader->heading;
    reader->text.count = 0;
    pk_vec_append(&reader->text, line.data, line.size);
    *heading = *parsed;
    heading->comm = move_slice(parsed->comm, line, reader->text.items);
    heading->event = move_slice(parsed->event, line, reader->text.items);
    heading->rest = move_slice(parsed->rest, line, reader->text.items);
    if (is_message(heading))
        return read_message(reader);
    reader->skipped_branches += pk_script_take_branches(&heading->rest);
    reader->has_own_frame =
        !pk_script_is_tracepoint(heading->event) &&
        pk_script_stack_add_frame(&reader->stack, pk_script_find_frame(heading->rest));
    reader->open = true;
    return pk_script_run_heading(&reader->run, heading, &reader->event);
}

static bool add_stack_line(struct reader *reader, struct pk_bytes line)
{
    struct pk_script_stack *stack = &reader->stack;
    if (!reader->open || !pk_is_blank(*line.data))
        return false;
    if (pk_script_stack_add_source_line(stack, line))
        return true;
    /* What stood beside the heading was a data address, if a stack follows. */
    if (reader->has_own_frame && is_frame_line(line)) {
        stack->starts.count = stack->lines.count = 0;
        reader->has_own_frame = false;
    }
    return pk_script_stack_add_frame(stack, line);
}

/* Where frames end in their file's name, a last line that stops short of one was cut. */
static bool is_cut(const struct reader *reader, struct pk_bytes line)
{
    struct pk_script_heading heading;
    if (!reader->lines.unterminated || !reader->shows_paths || pk_slice_ends(line, ")") ||
        pk_script_take_branches(&line))
        return false;
    if (*line.data == '\t' || !pk_script_parse_heading(line, &heading))
        return is_frame_line(line);
    return !pk_script_is_tracepoint(heading.event) && !is_message(&heading);
}

static struct pk_error *read_line(struct reader *reader, struct pk_bytes line)
{
    struct pk_script_heading heading;
    if (reader->stack.starts.count >= PK_MAX_STACK_DEPTH ||
        reader->stack.lines.count > PK_TEXT_LINE_LIMIT)
        return pk_fail("the stack at line %" PRIu64 " is past the limit of %u frames or %d bytes",
                       reader->lines.number, PK_MAX_STACK_DEPTH, PK_TEXT_LINE_LIMIT);
    if (is_cut(reader, line)) {
        pk_lines_reject(&reader->lines);
        return NULL;
    }
    reader->shows_paths |= pk_slice_ends(line, ")");
    if (*line.data == '\t' && add_stack_line(reader, line))
        return NULL;
    if (pk_line_is_remark(line))
        return NULL;
    if (reader->bare ? !pk_is_blank(*line.data) && pk_script_parse_bare_heading(line, &heading)
                     : pk_script_parse_heading(line, &heading))
        return begin_sample(reader, line, &heading);
    if (pk_script_take_branches(&line))
        reader->skipped_branches++;
    else if (!add_stack_line(reader, line))
        pk_lines_reject(&reader->lines);
    return NULL;
}

/* Reads up to the first heading, which matches() has seen in what the source holds. */
static struct pk_error *read_title(struct reader *reader, struct pk_bytes *line)
{
    struct pk_source *source = reader->lines.source;
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, 1, &head));
    uint64_t data_offset = source->offset + title_size(head, true);
    for (;;) {
        PK_TRY(pk_lines_next(&reader->lines, line));
        if (!line->size || source->offset - reader->lines.pending.size > data_offset)
            break;
        pk_script_run_comment(&reader->run, *line);
    }
    reader->bare = !pk_script_parse_heading(*line, &reader->heading);
    return NULL;
}

static struct pk_error *write_skipped(struct reader *reader, const char *what, uint64_t count)
{
    struct pk_loss loss = {PK_NO_TIME, PK_NO_TIME,  count, PK_LOSS_UNDECODED,
                           PK_NO_CPU,  PK_NO_EVENT, what};
    return count ? pk_writer_loss(reader->run.writer, &loss) : NULL;
}

static struct pk_error *convert(const struct pk_conversion *conversion)
{
    PK_CLEANUP(reader_deinit)
    struct reader reader = {
        .lines.source = conversion->source,
        .run.writer = conversion->writer,
        .stack.frames.writer = conversion->writer,
    };
    struct pk_bytes line;
    pk_script_run_begin(&reader.run);
    PK_TRY(read_title(&reader, &line));
    while (line.size) {
        PK_TRY(read_line(&reader, line));
        PK_TRY(pk_lines_next(&reader.lines, &line));
    }
    PK_TRY(finish_sample(&reader));
    PK_TRY(write_skipped(&reader, "PERF_RECORD lines", reader.skipped_sideband));
    PK_TRY(write_skipped(&reader, "branch stacks in text", reader.skipped_branches));
    return pk_lines_damage(&reader.lines, "perf script text");
}

const struct pk_format pk_perf_script_format = {"perf script text", matches, convert};
