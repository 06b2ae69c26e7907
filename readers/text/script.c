/* The text of perf script: a heading for each sample, with its frame beside or its stack below. */
#include <inttypes.h>

#include "readers/text/line_reader.h"
#include "readers/text/script_layout.h"
#include "readers/text/script_run.h"
#include "readers/text/script_stack.h"

struct reader {
    struct pk_line_reader lines;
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

    struct pk_script_layout layout;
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

static bool matches(struct pk_bytes head, bool whole)
{
    return pk_script_layout_of(head, whole).title_size < head.size;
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
        sample.payload = pk_text_trim(heading->rest);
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
    if (pk_text_starts(pk_text_take_field(&rest), "PERF_RECORD_LOST") &&
        pk_text_decimal(pk_text_take_last_field(&rest), &loss.count))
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
    if (reader->layout.lacks_tids)
        pk_script_number_is_name(heading);
    heading->comm = move_slice(heading->comm, line, reader->text.items);
    heading->event = move_slice(parsed->event, line, reader->text.items);
    heading->rest = move_slice(parsed->rest, line, reader->text.items);
    if (pk_script_is_message(heading))
        return read_message(reader);
    if (pk_text_is(heading->event, "metric")) /* perf's ratio of the samples before it */
        return NULL;
    if (!pk_script_is_tracepoint(heading->event))
        heading->rest = pk_script_without_trailer(heading->rest);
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
    if (!reader->open || !(pk_is_blank(*line.data) || reader->layout.unindented))
        return false;
    if (pk_script_stack_add_source_line(stack, line))
        return true;
    /* What stood beside the heading was a data address, if a stack follows. */
    if (reader->has_own_frame && pk_script_parse_frame(line, &(struct pk_text_frame){0})) {
        stack->starts.count = stack->lines.count = 0;
        reader->has_own_frame = false;
    }
    return pk_script_stack_add_frame(stack, line);
}

/* Where frames end in their file's name, a last line that stops short of one was cut. */
static bool is_cut(const struct reader *reader, struct pk_bytes line)
{
    struct pk_script_heading heading;
    if (!reader->lines.unterminated || !reader->shows_paths || pk_text_ends(line, ")") ||
        pk_script_take_branches(&line) || pk_script_without_trailer(line).size < line.size)
        return false;
    if (*line.data == '\t' || !pk_script_parse_heading(line, &heading))
        return pk_script_is_frame_line(line);
    return !pk_script_is_tracepoint(heading.event) && !pk_script_is_message(&heading);
}

/* Whether the line is a frame of a stack, by its look alone. */
static bool is_stack_line(const struct reader *reader, struct pk_bytes line)
{
    const struct pk_script_layout *layout = &reader->layout;
    if (*line.data == '\t')
        return true;
    if (layout->unindented)
        return pk_script_is_unindented_frame(line) &&
               (!reader->lines.after_blank || layout->form == PK_SCRIPT_NO_HEADINGS);
    return layout->form != PK_SCRIPT_FULL && layout->form != PK_SCRIPT_FLAT &&
           pk_script_is_aligned_frame(line);
}

/* A line of source code, or the fields that follow a stack. */
static bool is_passed_over(struct reader *reader, struct pk_bytes line)
{
    if (*line.data == '|')
        return line.size > 1 && line.data[1] >= '0' && line.data[1] <= '9';
    if (!reader->open || reader->has_own_frame || reader->lines.after_blank)
        return false;
    line = pk_script_without_trailer(line);
    bool has_branches = pk_script_take_branches(&line);
    bool passed = !pk_script_without_trailer(line).size;
    reader->skipped_branches += passed && has_branches;
    return passed;
}

static struct pk_error *read_line(struct reader *reader, struct pk_bytes line)
{
    struct pk_script_heading heading;
    if (reader->stack.starts.count >= PK_MAX_STACK_DEPTH ||
        reader->stack.lines.count > PK_TEXT_LINE_LIMIT)
        return pk_fail("the stack at line %" PRIu64 " is past the limit of %u frames or %d bytes",
                       reader->lines.number, PK_MAX_STACK_DEPTH, PK_TEXT_LINE_LIMIT);
    if (is_cut(reader, line)) {
        pk_line_reader_reject(&reader->lines);
        return NULL;
    }
    reader->shows_paths |= pk_text_ends(line, ")");
    if (is_stack_line(reader, line)) {
        if (reader->layout.form == PK_SCRIPT_NO_HEADINGS &&
            (reader->lines.after_blank || !reader->open)) {
            struct pk_bytes none = pk_text_before(line, 0);
            pk_script_parse_bare_heading(none, &heading);
            PK_TRY(begin_sample(reader, none, &heading));
        }
        if (add_stack_line(reader, line))
            return NULL;
    }
    if (pk_line_is_remark(line) || is_passed_over(reader, line))
        return NULL;
    if (pk_script_heading_in(&reader->layout, line, &heading))
        return begin_sample(reader, line, &heading);
    if (pk_script_take_branches(&line))
        reader->skipped_branches++;
    else if (!add_stack_line(reader, line))
        pk_line_reader_reject(&reader->lines);
    return NULL;
}

/* Reads up to the first heading, which matches() has seen in what the source holds. */
static struct pk_error *read_title(struct reader *reader, struct pk_bytes *line)
{
    struct pk_source *source = reader->lines.source;
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, 1, &head));
    reader->layout = pk_script_layout_of(head, true);
    reader->layout.lacks_tids = pk_script_lacks_tids(head, &reader->layout);
    uint64_t data_offset = source->offset + reader->layout.title_size;
    for (;;) {
        PK_TRY(pk_line_reader_next(&reader->lines, line));
        if (!line->size || pk_line_reader_passed(&reader->lines, data_offset))
            return NULL;
        pk_script_run_comment(&reader->run, *line);
    }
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
        PK_TRY(pk_line_reader_next(&reader.lines, &line));
    }
    PK_TRY(finish_sample(&reader));
    PK_TRY(write_skipped(&reader, "PERF_RECORD lines", reader.skipped_sideband));
    PK_TRY(write_skipped(&reader, "branch stacks in text", reader.skipped_branches));
    return pk_line_reader_damage(&reader.lines, "perf script text");
}

const struct pk_format pk_perf_script_format = {"perf script text", matches, convert};
