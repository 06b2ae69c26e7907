#include "reporters/view/script/text_frames.h"

#include <linux/perf_event.h>

enum {
    ADDRESS_WIDTH = 16,
    BRANCH_TYPE_SHIFT = 4,
    BRANCH_NEW_TYPE_SHIFT = 10,
};

static void make_name(struct pk_printer *printer, uint32_t string, struct pk_output *out)
{
    struct pk_bytes text =
        string ? printer->dictionary->strings[string] : pk_text_bytes("[unknown]");
    pk_escape_plain(out, text.data, text.size);
}

static inline void write_name(struct pk_printer *printer, uint32_t string, struct pk_output *out)
{
    pk_write_phrase(pk_phrase(&printer->names, printer, string, make_name), out);
}

static void write_offset(uint64_t offset, struct pk_output *out)
{
    pk_output_text(out, "+0x");
    pk_output_hex(out, offset, 0, ' ');
}

static const struct pk_object *object_of(const struct pk_dictionary *dictionary, uint32_t frame)
{
    return &dictionary->objects[pk_frame_object(dictionary, frame)];
}

static void make_dso(struct pk_printer *printer, uint32_t id, struct pk_output *out)
{
    const struct pk_object *object = &printer->dictionary->objects[id];
    pk_output_char(out, '(');
    make_name(printer, object->kind == PK_OBJECT_MARKER ? 0 : object->path, out);
}

static inline void write_dso(struct pk_printer *printer, uint32_t frame, uint32_t fields,
                             struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    pk_write_phrase(
        pk_phrase(&printer->objects, printer, pk_frame_object(dictionary, frame), make_dso), out);
    if (fields & PK_SHOW_DSOFF && object_of(dictionary, frame)->path)
        write_offset(pk_frame_offset(dictionary, frame), out);
    pk_output_char(out, ')');
}

static void write_source_line(const struct pk_printer *printer, const struct pk_frame_level *level,
                              struct pk_output *out)
{
    const char *path = pk_string(printer->dictionary, level->file);
    const char *file = printer->options->full_paths ? path : basename(path);
    pk_output_text(out, "\n  ");
    pk_escape_plain(out, *file ? file : "??", *file ? strlen(file) : 2);
    pk_output_char(out, ':');
    pk_output_u64(out, level->line);
}

/* What follows an address. `back` is how far before the frame's own address that lies. */
static void write_names(struct pk_printer *printer, uint32_t fields, uint32_t frame,
                        const struct pk_frame_level *level, uint64_t back, struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    bool marker = object_of(dictionary, frame)->kind == PK_OBJECT_MARKER;
    if (fields & PK_SHOW_SYM) {
        pk_output_char(out, ' ');
        write_name(printer, level->function, out);
        if (fields & PK_SHOW_SYMOFF && level->function && !marker)
            write_offset(dictionary->frames[frame].offset - back, out);
    }
    if (fields & (PK_SHOW_DSO | PK_SHOW_DSOFF) && !level->inlined) {
        pk_output_char(out, ' ');
        write_dso(printer, frame, fields, out);
    }
    if (fields & PK_SHOW_SRCLINE && object_of(dictionary, frame)->path && !marker)
        write_source_line(printer, level, out);
    if (level->inlined)
        pk_output_text(out, " (inlined)");
}

static void write_leaf(struct pk_printer *printer, uint32_t fields, const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    uint32_t frame = dictionary->stacks[sample->stack].frame;
    struct pk_frame_level level = {.function = pk_frame_function(dictionary, frame)};
    if (fields & PK_SHOW_SRCLINE)
        level = pk_frame_first_level(dictionary, frame, false);
    pk_output_char(out, ' ');
    pk_output_hex(out, pk_frame_address(dictionary, sample->thread, frame), ADDRESS_WIDTH, ' ');
    write_names(printer, fields, frame, &level, 0, out);
}

/* In a stack perf prints offsets in files, not addresses, so a frame's lines suit every thread. */
static void make_stack_lines(struct pk_printer *printer, uint32_t frame, struct pk_output *out)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    const struct pk_event_style *style = printer->style;
    uint32_t kind = object_of(dictionary, frame)->kind;
    /* perf's unwinder gives the last byte of a call, and the kernel the return address. */
    bool back = style->unwound && dictionary->frames[frame].flags & PK_FRAME_RETURN &&
                kind != PK_OBJECT_KERNEL && kind != PK_OBJECT_MODULE &&
                (int64_t)pk_frame_offset(dictionary, frame) > 0;
    struct pk_frame_level level = pk_frame_first_level(dictionary, frame, style->inlines);
    do {
        pk_output_char(out, '\t');
        pk_output_hex(out, pk_frame_offset(dictionary, frame) - back, ADDRESS_WIDTH, ' ');
        write_names(printer, style->fields, frame, &level, back, out);
        pk_output_char(out, '\n');
    } while (pk_frame_next_level(dictionary, frame, &level));
}

void pk_text_write_stack(struct pk_printer *printer, struct pk_event_style *style,
                         const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    if (!style->stacks) {
        write_leaf(printer, style->fields, sample);
        return;
    }
    pk_output_char(out, '\n');
    uint64_t left = printer->depth_limit;
    for (uint32_t at = sample->stack; at && left; at = dictionary->stacks[at].caller, left--)
        pk_printer_phrase(printer, &style->frames, dictionary->stacks[at].frame, make_stack_lines);
}

static const char *branch_type_name(uint32_t flags)
{
    static const char *const types[16] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX", ""};
    static const char *const new_types[8] = {"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
                                             "ARCH_2",     "ARCH_3",     "ARCH_4",     "ARCH_5"};
    uint32_t type = flags >> BRANCH_TYPE_SHIFT & 15;
    return type == PERF_BR_EXTEND_ABI ? new_types[flags >> BRANCH_NEW_TYPE_SHIFT & 7] : types[type];
}

static void write_branch_end(struct pk_printer *printer, uint32_t fields, uint32_t thread,
                             uint32_t frame)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    struct pk_output *out = &printer->out;
    if (fields & PK_SHOW_BRSTACK || !(fields & PK_SHOW_BRSTACKSYM)) {
        pk_output_text(out, "0x");
        pk_output_hex(out,
                      fields & PK_SHOW_BRSTACK ? pk_frame_address(dictionary, thread, frame)
                                               : pk_frame_offset(dictionary, frame),
                      0, ' ');
    } else {
        write_name(printer, pk_frame_function(dictionary, frame), out);
        if (pk_frame_function(dictionary, frame))
            write_offset(dictionary->frames[frame].offset, out);
    }
    if (fields & PK_SHOW_DSO)
        write_dso(printer, frame, 0, out);
    pk_output_char(out, '/');
}

static void write_branch_flags(const struct pk_branch *branch, struct pk_output *out)
{
    uint32_t flags = branch->flags;
    pk_output_text(out, flags & PK_BRANCH_PREDICTED      ? "P/"
                        : flags & PK_BRANCH_MISPREDICTED ? "M/"
                                                         : "-/");
    pk_output_text(out, flags & PK_BRANCH_IN_TRANSACTION ? "X/" : "-/");
    pk_output_text(out, flags & PK_BRANCH_ABORT ? "A/" : "-/");
    pk_output_u64(out, branch->cycles);
    pk_output_char(out, '/');
    pk_output_text(out, branch_type_name(flags));
    pk_output_char(out, ' ');
}

void pk_text_write_branches(struct pk_printer *printer, uint32_t fields,
                            const struct pk_sample *sample)
{
    bool by_name = (fields & (PK_SHOW_BRSTACK | PK_SHOW_BRSTACKSYM)) == PK_SHOW_BRSTACKSYM;
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        struct pk_jump jump = printer->dictionary->jumps[sample->branches[i].jump];
        /* perf runs the first name into what precedes it. */
        if (!by_name || (!i && fields & PK_SHOW_IP))
            pk_output_char(&printer->out, ' ');
        write_branch_end(printer, fields, sample->thread, jump.from);
        write_branch_end(printer, fields, sample->thread, jump.to);
        write_branch_flags(&sample->branches[i], &printer->out);
    }
}
