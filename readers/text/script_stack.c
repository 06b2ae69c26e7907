#include "readers/text/script_stack.h"

enum {
    USUAL_DEPTH_LIMIT = 127
};

void pk_script_stack_deinit(struct pk_script_stack *stack)
{
    pk_text_frames_deinit(&stack->frames);
    pk_vec_free(&stack->lines);
    pk_vec_free(&stack->starts);
    pk_vec_free(&stack->chain);
}

static void add_line(struct pk_script_stack *stack, struct pk_bytes line)
{
    pk_vec_append(&stack->lines, line.data, line.size);
    pk_vec_push(&stack->lines, '\n');
    stack->last_inlined = pk_script_take_inlined(&line);
}

bool pk_script_stack_add_frame(struct pk_script_stack *stack, struct pk_bytes line)
{
    line = pk_text_trim(line);
    struct pk_bytes rest = line;
    uint64_t address;
    if (!pk_text_hex(pk_text_take_field(&rest), &address))
        return false;
    /* Inlined functions come before the function that holds them, at the same address. */
    if (!stack->starts.count || !stack->last_inlined || address != stack->last_address)
        pk_vec_push(&stack->starts, stack->lines.count);
    stack->last_address = address;
    add_line(stack, line);
    return true;
}

bool pk_script_stack_add_source_line(struct pk_script_stack *stack, struct pk_bytes line)
{
    struct pk_bytes bare = line;
    struct pk_bytes file;
    uint32_t number;
    pk_script_take_inlined(&bare);
    if (!stack->starts.count || !pk_script_parse_source_line(bare, &file, &number))
        return false;
    add_line(stack, line);
    return true;
}

/* Reads one frame's lines into stack->chain, innermost first, and returns its own function. */
static struct pk_text_frame read_levels(struct pk_script_stack *stack, struct pk_bytes lines)
{
    struct pk_writer *writer = stack->frames.writer;
    struct pk_text_frame frame = {0};
    stack->chain.count = 0;
    while (lines.size) {
        struct pk_bytes line = pk_text_take_until(&lines, '\n');
        struct pk_bytes file;
        uint32_t number;
        pk_script_take_inlined(&line);
        if (stack->chain.count && pk_script_parse_source_line(line, &file, &number)) {
            struct pk_location *level = &stack->chain.items[stack->chain.count - 1];
            level->file = pk_writer_bytes(writer, file.data, file.size);
            level->line = number;
        } else if (pk_script_parse_frame(line, &frame)) {
            frame.demangled = pk_text_demangled(writer, frame.function);
            uint32_t name =
                frame.demangled
                    ?: pk_writer_bytes(writer, frame.function.data, frame.function.size);
            pk_vec_push(&stack->chain, (struct pk_location){.function = name});
        }
    }
    return frame;
}

static uint32_t add_frame(struct pk_script_stack *stack, struct pk_bytes lines)
{
    struct pk_writer *writer = stack->frames.writer;
    struct pk_text_frame frame = read_levels(stack, lines);
    size_t count = stack->chain.count;
    size_t innermost = count > PK_MAX_INLINE_DEPTH ? count - PK_MAX_INLINE_DEPTH : 0;
    for (size_t i = count; i-- > innermost;) {
        struct pk_location level = stack->chain.items[i];
        level.caller = frame.location;
        if (i == count - 1) {
            level.function = 0;
            /* Row 0 means no location, so a caller of inlined code must differ from it. */
            if (count > 1 && !level.file)
                level.file = pk_writer_string(writer, "??");
        }
        frame.location = pk_writer_location(writer, &level);
    }
    return pk_text_frame_add(writer, &frame);
}

/*
 * The kernel and perf script both stop at 127 frames unless they are told otherwise, which a deeper
 * stack in the same text would show.
 */
static bool seems_cut(struct pk_script_stack *stack)
{
    static const char *const roots[] = {"_start",  "clone",    "clone3",
                                        "__clone", "__clone3", PK_MARKER_TRUNCATED};
    size_t count = stack->starts.count;
    if (count < USUAL_DEPTH_LIMIT || stack->goes_deeper)
        return false;
    size_t start = stack->starts.items[count - 1];
    struct pk_bytes root = read_levels(stack, (struct pk_bytes){stack->lines.items + start,
                                                                stack->lines.count - start})
                               .function;
    for (size_t i = 0; i < PK_COUNT(roots); i++)
        if (pk_text_is(root, roots[i]))
            return false;
    stack->goes_deeper = count > USUAL_DEPTH_LIMIT;
    return !stack->goes_deeper;
}

struct pk_error *pk_script_stack_finish(struct pk_script_stack *stack, struct pk_sample *sample)
{
    struct pk_writer *writer = stack->frames.writer;
    PK_TRY(pk_text_frames_begin_sample(&stack->frames));
    if (!stack->starts.count)
        sample->stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_NO_STACK), 0);
    if (seems_cut(stack)) {
        sample->stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_TRUNCATED), 0);
        sample->flags = PK_SAMPLE_TRUNCATED;
    }
    size_t end = stack->lines.count;
    for (size_t i = stack->starts.count; i--; end = stack->starts.items[i]) {
        struct pk_bytes lines = {stack->lines.items + stack->starts.items[i],
                                 end - stack->starts.items[i]};
        uint32_t *frame = pk_text_frames_slot(&stack->frames, lines);
        if (!*frame)
            *frame = add_frame(stack, lines);
        if (!sample->stack && pk_text_take_field(&lines).size) {
            struct pk_bytes root = pk_text_take_field(&lines);
            sample->flags = pk_text_is(root, PK_MARKER_UNSAMPLED) ? PK_SAMPLE_UNSAMPLED
                                                                  : pk_text_root_flags(root);
        }
        sample->stack = pk_writer_stack(writer, *frame, sample->stack);
    }
    stack->starts.count = stack->lines.count = 0;
    return NULL;
}
