/* Folded stacks: each line becomes one sample, whose period is its count. */
#include <inttypes.h>
#include <linux/perf_event.h>

#include "readers/text/folded_line.h"
#include "readers/text/frames.h"
#include "readers/text/line_reader.h"

enum {
    LINES_TO_BE_SURE = 8,
    SURVEY_SIZE = 4 << 20,
    BILLION = 1000000000,
    MOST_SCALED_TOTAL = 100000000, /* past it fractions change no share, and billionths overflow */
};

struct reader {
    struct pk_line_reader lines;
    struct pk_text_frames frames;
    uint64_t data_offset; /* where the title ends */
    uint64_t scale;       /* the period of a count of 1 */
    uint64_t total;       /* of the periods */
    double carry;         /* what rounding has left out so far */
};

static void reader_deinit(struct reader *reader)
{
    pk_text_frames_deinit(&reader->frames);
}

static bool matches(struct pk_bytes head, bool whole)
{
    size_t title = 0;
    size_t prose = 0; /* lines of the title that cannot be data */
    size_t good = 0;
    size_t bad = 0;
    struct pk_folded_line folded;
    for (struct pk_bytes line; (line = pk_line_reader_take(&head, whole)).size;) {
        if (pk_line_is_remark(line))
            continue;
        bool parses = pk_folded_parse(line, &folded);
        prose += !good && !parses;
        if (good ? parses : pk_folded_begins_data(line))
            good++;
        else if (good)
            bad += head.size > 0; /* the last line may be cut */
        else if (++title > PK_TEXT_TITLE_LIMIT || pk_text_has(line, '\0'))
            return false;
        if (good >= LINES_TO_BE_SURE * (bad + 1) && good > title)
            return true;
    }
    return whole && good > 2 * bad && 4 * good >= prose;
}

/* Whether a line that reads like a title has an empty stack, or a caller from the lines after. */
static bool is_early_data(struct pk_bytes line, struct pk_bytes after)
{
    struct pk_folded_line folded;
    if (!pk_folded_parse(line, &folded))
        return false;
    if (!folded.stack.size)
        return pk_is_blank(*line.data);
    PK_AUTO_FREE char *caller = pk_format("%.*s;", (int)folded.stack.size, folded.stack.data);
    return memmem(after.data, after.size, caller, strlen(caller));
}

/* Finds from the start of the input where its data begins, and what its counts are like. */
static struct pk_error *survey(struct reader *reader)
{
    struct pk_source *source = reader->lines.source;
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, SURVEY_SIZE, &head));
    bool whole = head.size < SURVEY_SIZE;
    struct pk_bytes rest = pk_text_before(head, PK_MIN(head.size, (size_t)SURVEY_SIZE));
    struct pk_bytes line = pk_line_reader_take(&rest, whole);
    while (line.size && !pk_folded_begins_data(line) && !is_early_data(line, rest))
        line = pk_line_reader_take(&rest, whole);
    reader->data_offset = source->offset + (line.size ? (size_t)(line.data - head.data) : 0);

    bool fractional = false;
    bool two_counts = line.size;
    double total = 0;
    for (struct pk_folded_line folded; line.size; line = pk_line_reader_take(&rest, whole)) {
        if (!pk_folded_parse(line, &folded))
            continue;
        fractional |= folded.form == PK_COUNT_FRACTIONAL;
        two_counts = two_counts && pk_folded_has_two_counts(&folded);
        total += (double)folded.count + folded.fraction;
    }
    reader->scale = fractional && total <= MOST_SCALED_TOTAL ? BILLION : 1;
    return two_counts ? pk_fail("it has two counts on each line, as difffolded.pl writes them; "
                                "give pkdiff the two files that it was made from")
                      : NULL;
}

static struct pk_error *take_period(struct reader *reader, const struct pk_folded_line *folded,
                                    uint64_t *period)
{
    if (folded->form == PK_COUNT_AMBIGUOUS)
        return pk_fail("the count on line %" PRIu64 " has a separator that may mean thousands or "
                       "decimals; write 1200 or 1.2",
                       reader->lines.number);
    uint64_t rounded = 0;
    if (folded->form == PK_COUNT_FRACTIONAL) {
        reader->carry += folded->fraction * (double)reader->scale;
        /* The carry is at least -0.5. round() would make every command load libm. */
        rounded = (uint64_t)reader->carry;
        rounded += reader->carry - (double)rounded >= 0.5;
        reader->carry -= (double)rounded;
        if (reader->scale == 1)
            pk_writer_fact(reader->frames.writer, PK_FACT_WARNING,
                           "counts with decimals were rounded to whole numbers of the same sum");
    }
    if (folded->form == PK_COUNT_TOO_LARGE ||
        __builtin_mul_overflow(folded->count, reader->scale, period) ||
        __builtin_add_overflow(*period, rounded, period) ||
        __builtin_add_overflow(reader->total, *period, &reader->total))
        return pk_fail("the counts up to line %" PRIu64 " add up to more than the limit of %" PRIu64
                       "; give them in a larger unit",
                       reader->lines.number, UINT64_MAX / reader->scale);
    return NULL;
}

static struct pk_error *write_sample(struct reader *reader, const struct pk_folded_line *folded)
{
    uint64_t period = 0;
    PK_TRY(take_period(reader, folded, &period));
    if (!period)
        return NULL;
    struct pk_text_frames *frames = &reader->frames;
    struct pk_writer *writer = frames->writer;
    PK_TRY(pk_text_frames_begin_sample(frames));
    struct pk_sample sample = {
        .time_ns = PK_NO_TIME,
        .period = period,
        .cpu = PK_NO_CPU,
        .thread = pk_writer_thread(writer, &(struct pk_thread){PK_NO_PID, PK_NO_PID, 0, 0}),
    };
    struct pk_bytes rest = folded->stack.size
                               ? folded->stack
                               : (struct pk_bytes){PK_MARKER_NO_STACK, strlen(PK_MARKER_NO_STACK)};
    for (uint32_t depth = 0; rest.size; depth++) {
        if (depth == PK_MAX_STACK_DEPTH)
            return pk_fail("the stack on line %" PRIu64 " is deeper than the limit of %u frames",
                           reader->lines.number, PK_MAX_STACK_DEPTH);
        struct pk_bytes name = pk_text_take_until(&rest, ';');
        uint32_t *frame = pk_text_frames_slot(frames, name);
        if (!*frame)
            *frame = pk_text_frame_add(writer, &(struct pk_text_frame){.function = name});
        sample.flags |= depth ? 0 : pk_text_root_flags(name);
        sample.stack = pk_writer_stack(writer, *frame, sample.stack);
    }
    return pk_writer_sample(writer, &sample);
}

static void describe(struct pk_writer *writer, bool scaled)
{
    const struct pk_event event = {
        .name = scaled ? "weight" : "samples",
        .unit = scaled ? "billionths" : "samples",
        .type = PERF_TYPE_SOFTWARE,
        .flags = PK_EVENT_STACKS,
    };
    const struct pk_fact source = {PK_FACT_SOURCE, "folded stacks"};
    struct pk_run run = {
        .lacks = PK_FIELD_TIME | PK_FIELD_CPU | PK_FIELD_PID | PK_FIELD_TID | PK_FIELD_COMM,
        .events = &event,
        .event_count = 1,
        .facts = &source,
        .fact_count = 1,
    };
    pk_writer_describe(writer, &run);
}

static void pass_title_line(struct reader *reader, struct pk_bytes line)
{
    struct pk_folded_line folded;
    if (pk_folded_parse(line, &folded) ? pk_text_ends(folded.stack, ":") : !pk_text_has(line, ';'))
        return;
    PK_AUTO_FREE char *warning =
        pk_format("line %" PRIu64 " was taken for a title, and is not counted; if it is a stack "
                  "and a count, move it to the end",
                  reader->lines.number);
    pk_writer_fact(reader->frames.writer, PK_FACT_WARNING, warning);
}

static struct pk_error *convert(const struct pk_conversion *conversion)
{
    PK_CLEANUP(reader_deinit)
    struct reader reader = {.lines.source = conversion->source,
                            .frames.writer = conversion->writer};
    PK_TRY(survey(&reader));
    describe(conversion->writer, reader.scale > 1);
    for (;;) {
        struct pk_bytes line;
        struct pk_folded_line folded;
        PK_TRY(pk_line_reader_next(&reader.lines, &line));
        if (!line.size)
            return pk_line_reader_damage(&reader.lines, "a stack and a count");
        if (pk_line_is_remark(line))
            continue;
        if (!pk_line_reader_passed(&reader.lines, reader.data_offset))
            pass_title_line(&reader, line);
        else if (pk_folded_parse(line, &folded))
            PK_TRY(write_sample(&reader, &folded));
        else
            pk_line_reader_reject(&reader.lines);
    }
}

const struct pk_format pk_folded_format = {"folded stacks", matches, convert};
