/* A function's instructions, each run of them under its source line. */
#include <inttypes.h>

#include "reporters/view/annotate/sheet.h"

static void write_position(struct pk_output *out, const struct pk_sheet *sheet,
                           struct pk_location location)
{
    const char *file = pk_annotation_text(sheet->annotation, location.file);
    pk_output_printf(out, "%s:%" PRIu32, file ? basename(file) : "?", location.line);
}

/* "mix.h:10  return a * b;  [mix, inlined at div.c:42]" */
static struct pk_row *add_source_caption(const struct pk_sheet *sheet, struct pk_location location,
                                         const char *source)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    write_position(&text, sheet, location);
    if (source)
        pk_output_printf(&text, "  %s", source + strspn(source, " "));
    if (location.function) {
        pk_output_printf(&text, "  [%s, inlined", pk_sheet_short_name(sheet, location.function));
        for (const char *word = " at "; location.caller; word = " in ") {
            location = pk_annotation_location(sheet->annotation, location.caller);
            pk_output_text(&text, word);
            write_position(&text, sheet, location);
        }
        pk_output_char(&text, ']');
    }
    return pk_sheet_add_caption(sheet,
                                pk_arena_strdup(&sheet->table->arena, pk_output_string(&text)));
}

static char jump_mark(const struct pk_listed_instruction *instruction)
{
    if (instruction->target_offset == PK_NO_OFFSET)
        return ' ';
    return instruction->target_offset > instruction->offset ? 'v' : '^';
}

static struct pk_annotation_row make_row(const struct pk_sheet *sheet, size_t index)
{
    const struct pk_annotated_function *function = sheet->function;
    const struct pk_listed_instruction *instruction = &function->listing.items[index];
    struct pk_annotation_row row = pk_sheet_row(
        sheet, "instruction", pk_annotation_location(sheet->annotation, instruction->location),
        sheet->costs[index]);
    row.offset = instruction->offset;
    row.address = function->address + instruction->offset;
    row.target_offset = instruction->target_offset;
    row.instruction = instruction->text;
    row.callee = instruction->callee;
    row.is_target = instruction->is_target;
    row.is_wanted =
        !function->is_host || pk_annotation_is_inlined_at(sheet->annotation, instruction->location);
    row.where = pk_table_text(sheet->table, "%c +%" PRIu64, row.is_target ? '>' : ' ', row.offset);
    row.code = row.instruction
                   ? pk_table_text(sheet->table, "  %c %s", jump_mark(instruction), row.instruction)
                   : pk_table_text(sheet->table, "    at 0x%" PRIx64, row.address);
    return row;
}

void pk_sheet_add_instructions(const struct pk_sheet *sheet)
{
    const pk_listing *listing = &sheet->function->listing;
    struct pk_row *caption = NULL;
    uint32_t captioned = 0;
    for (size_t i = 0; i < listing->count; i++) {
        bool is_bare = !sheet->costs[i].samples && !sheet->costs[i].executions;
        if (is_bare && !sheet->function->has_code && sheet->total.samples)
            continue;
        struct pk_annotation_row row = make_row(sheet, i);
        struct pk_location location =
            pk_annotation_location(sheet->annotation, listing->items[i].location);
        if (listing->items[i].location != captioned)
            caption = location.file ? add_source_caption(sheet, location, row.source) : NULL;
        captioned = listing->items[i].location;
        pk_sheet_add_row(sheet, &row, caption);
    }
}
