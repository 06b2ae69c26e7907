/* Folded stacks: on each line the frames from the root down, joined by ';', and then a count. */
#include <inttypes.h>
#include <linux/perf_event.h>

#include "readers/text/frames.h"
#include "readers/text/lines.h"

enum {
    LINES_TO_BE_SURE = 8,
    HALF = 500000000, /* in billionths */
};

struct folded_line {
    struct pk_bytes stack;
    uint64_t count;
    bool rounded;
};

static bool parse(struct pk_bytes line, struct folded_line *folded)
{
    uint64_t fraction = 0;
    if (pk_line_is_remark(line) ||
        !pk_slice_fixed_point(pk_slice_take_last_word(&line), &folded->count, &fraction))
        return false;
    folded->stack = pk_slice_trim(line);
    folded->rounded = fraction;
    folded->count += fraction >= HALF && folded->count < UINT64_MAX;
    return !pk_slice_has(folded->stack, '\0');
}

/* A title may end in a number too, so the data begins only at a line that is no sentence. */
static bool begins_data(struct pk_bytes line)
{
    struct folded_line folded;
    if (!parse(line, &folded) || !folded.stack.size)
        return false;
    struct pk_bytes stack = folded.stack;
    bool one_name = !pk_slice_has(stack, ' ') || pk_slice_ends(stack, ")") ||
                    pk_slice_ends(stack, "]") || pk_slice_ends(stack, ") const");
    return pk_slice_has(stack, ';') ||
           (one_name && !pk_slice_ends(stack, ":") && !pk_slice_has(stack, '\t'));
}

static bool matches(struct pk_bytes head, bool whole)
{
    size_t title = 0;
    size_t good = 0;
    size_t bad = 0;
    struct folded_line folded;
    for (struct pk_bytes line; (line = pk_lines_take(&head, whole)).size;) {
        if (pk_line_is_remark(line))
            continue;
        if (good ? parse(line, &folded) : begins_data(line))
            good++;
        else if (good)
            bad += head.size > 0; /* the last line may be cut */
        else if (++title > PK_TEXT_TITLE_LIMIT || pk_slice_has(line, '\0'))
            return false;
        if (good >= LINES_TO_BE_SURE * (bad + 1) && good > title)
            return true;
    }
    return whole && good > 2 * bad && 4 * good >= title;
}

static struct pk_error *write_sample(struct pk_text_frames *frames, uint64_t line_number,
                                     const struct folded_line *folded)
{
    struct pk_writer *writer = frames->writer;
    PK_TRY(pk_text_frames_begin_sample(frames));
    struct pk_sample sample = {
        .time_ns = PK_NO_TIME,
        .period = folded->count,
        .cpu = PK_NO_CPU,
        .thread = pk_writer_thread(writer, &(struct pk_thread){PK_NO_PID, PK_NO_PID, 0, 0}),
    };
    struct pk_bytes rest = folded->stack.size
                               ? folded->stack
                               : (struct pk_bytes){PK_MARKER_NO_STACK, strlen(PK_MARKER_NO_STACK)};
    for (uint32_t depth = 0; rest.size; depth++) {
        if (depth == PK_MAX_STACK_DEPTH)
            return pk_fail("the stack on line %" PRIu64 " is deeper than the limit of %u frames",
                           line_number, PK_MAX_STACK_DEPTH);
        struct pk_bytes name = pk_slice_take_until(&rest, ';');
        uint32_t *frame = pk_text_frames_slot(frames, name);
        if (!*frame)
            *frame = pk_text_frame_add(writer, &(struct pk_text_frame){.function = name});
        sample.flags |= depth ? 0 : pk_text_root_flags(name);
        sample.stack = pk_writer_stack(writer, *frame, sample.stack);
    }
    return pk_writer_sample(writer, &sample);
}

static void describe(struct pk_writer *writer)
{
    const struct pk_event event = {
        .name = "samples", .unit = "samples", .type = PERF_TYPE_SOFTWARE, .flags = PK_EVENT_STACKS};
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

static struct pk_error *convert(const struct pk_conversion *conversion)
{
    PK_CLEANUP(pk_text_frames_deinit) struct pk_text_frames frames = {.writer = conversion->writer};
    struct pk_lines lines = {.source = conversion->source};
    describe(conversion->writer);
    for (bool begun = false;;) {
        struct pk_bytes line;
        struct folded_line folded;
        PK_TRY(pk_lines_next(&lines, &line));
        if (!line.size)
            return pk_lines_damage(&lines, "a stack and a count");
        begun = begun || begins_data(line);
        if (!begun || pk_line_is_remark(line))
            continue;
        if (!parse(line, &folded)) {
            pk_lines_reject(&lines);
            continue;
        }
        if (folded.rounded)
            pk_writer_fact(conversion->writer, PK_FACT_WARNING,
                           "counts with decimals were rounded to whole numbers");
        if (folded.count)
            PK_TRY(write_sample(&frames, lines.number, &folded));
    }
}

const struct pk_format pk_folded_format = {"folded stacks", matches, convert};
