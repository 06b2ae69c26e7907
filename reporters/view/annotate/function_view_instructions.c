/* A function's instructions, each run of them under its source line. */
#include <inttypes.h>

#include "reporters/view/annotate/function_view.h"

static void write_position(struct pk_output *out, const struct pk_function_view *view,
                           struct pk_location location)
{
    const char *file = pk_annotation_text(view->annotation, location.file);
    pk_output_printf(out, "%s:%" PRIu32, file ? basename(file) : "?", location.line);
}

/* "mix.h:10  return a * b;  [mix, inlined at div.c:42]" */
static struct pk_row *add_source_caption(const struct pk_function_view *view,
                                         struct pk_location location, const char *source)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    write_position(&text, view, location);
    if (source)
        pk_output_printf(&text, "  %s", source + strspn(source, " "));
    if (location.function) {
        pk_output_printf(&text, "  [%s, inlined",
                         pk_function_view_short_name(view, location.function));
        for (const char *word = " at "; location.caller; word = " in ") {
            location = pk_annotation_location(view->annotation, location.caller);
            pk_output_text(&text, word);
            write_position(&text, view, location);
        }
        pk_output_char(&text, ']');
    }
    return pk_function_view_add_caption(
        view, pk_arena_strdup(&view->table->arena, pk_output_string(&text)));
}

static char jump_mark(const struct pk_listed_instruction *instruction)
{
    if (instruction->target_offset == PK_NO_OFFSET)
        return ' ';
    return instruction->target_offset > instruction->offset ? 'v' : '^';
}

static struct pk_annotation_row make_row(const struct pk_function_view *view, size_t index)
{
    const struct pk_annotated_function *function = view->function;
    const struct pk_listed_instruction *instruction = &function->listing.items[index];
    struct pk_annotation_row row = pk_function_view_row(
        view, "instruction", pk_annotation_location(view->annotation, instruction->location),
        view->costs[index]);
    row.offset = instruction->offset;
    row.address = function->address + instruction->offset;
    row.target_offset = instruction->target_offset;
    row.instruction = instruction->text;
    row.callee = instruction->callee;
    row.is_target = instruction->is_target;
    row.is_wanted =
        !function->is_host || pk_annotation_is_inlined_at(view->annotation, instruction->location);
    row.where = pk_table_text(view->table, "%c +%" PRIu64, row.is_target ? '>' : ' ', row.offset);
    row.code = row.instruction
                   ? pk_table_text(view->table, "  %c %s", jump_mark(instruction), row.instruction)
                   : pk_table_text(view->table, "    at 0x%" PRIx64, row.address);
    return row;
}

void pk_function_view_add_instructions(const struct pk_function_view *view)
{
    const pk_listing *listing = &view->function->listing;
    struct pk_row *caption = NULL;
    uint32_t captioned = 0;
    for (size_t i = 0; i < listing->count; i++) {
        bool is_bare = !view->costs[i].samples && !view->costs[i].executions;
        if (is_bare && !view->function->has_code && view->total.samples)
            continue;
        struct pk_annotation_row row = make_row(view, i);
        struct pk_location location =
            pk_annotation_location(view->annotation, listing->items[i].location);
        if (listing->items[i].location != captioned)
            caption = location.file ? add_source_caption(view, location, row.source) : NULL;
        captioned = listing->items[i].location;
        pk_function_view_add_row(view, &row, caption);
    }
}
