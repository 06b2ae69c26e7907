#include "readers/dwarf/line_table.h"

#include <dwarf.h>

enum {
    ROWS_BETWEEN_STOPS = 32
};

/* ---- The header ---- */

struct header {
    const struct pk_line_sections *sections;
    struct pk_cursor cursor;
    bool is_64_bit;
};

static uint64_t read_offset(struct pk_cursor *cursor, bool is_64_bit)
{
    return is_64_bit ? pk_cursor_u64(cursor) : pk_cursor_u32(cursor);
}

static const char *read_string_in(struct header *header, struct pk_bytes section)
{
    struct pk_cursor strings = pk_cursor_over(section.data, section.size, 0);
    pk_cursor_take(&strings, read_offset(&header->cursor, header->is_64_bit));
    const char *text = pk_cursor_text(&strings);
    return strings.failed ? NULL : text;
}

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(struct header *header, uint64_t form)
{
    struct pk_cursor *cursor = &header->cursor;
    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = pk_cursor_text(cursor)};
    case DW_FORM_line_strp:
        return (struct field){.text = read_string_in(header, header->sections->line_strings)};
    case DW_FORM_strp:
        return (struct field){.text = read_string_in(header, header->sections->strings)};
    case DW_FORM_udata:
        return (struct field){.number = pk_cursor_varint(cursor)};
    case DW_FORM_data1:
        return (struct field){.number = pk_cursor_u8(cursor)};
    case DW_FORM_data2:
        return (struct field){.number = pk_cursor_u16(cursor)};
    case DW_FORM_data4:
        return (struct field){.number = pk_cursor_u32(cursor)};
    case DW_FORM_data8:
        return (struct field){.number = pk_cursor_u64(cursor)};
    case DW_FORM_data16:
    case DW_FORM_block:
        pk_cursor_take(cursor, form == DW_FORM_block ? pk_cursor_varint(cursor) : 16);
        return (struct field){0};
    default:
        pk_cursor_fail(cursor);
        return (struct field){0};
    }
}

/* Paths, each with the number of its folder. */
typedef PK_VEC(struct field) entry_vec;

/* From DWARF 5, a list begins by saying which fields its entries have. */
static void read_described_entries(struct header *header, entry_vec *entries)
{
    struct pk_cursor *cursor = &header->cursor;
    uint8_t field_count = pk_cursor_u8(cursor);
    const struct pk_cursor description = *cursor;
    for (unsigned i = 0; i < 2U * field_count; i++)
        pk_cursor_varint(cursor);
    for (uint64_t left = pk_cursor_varint(cursor); left && field_count && !cursor->failed; left--) {
        struct pk_cursor fields = description;
        struct field entry = {0};
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t meaning = pk_cursor_varint(&fields);
            struct field field = read_field(header, pk_cursor_varint(&fields));
            if (meaning == DW_LNCT_path)
                entry.text = field.text;
            else if (meaning == DW_LNCT_directory_index)
                entry.number = field.number;
        }
        pk_vec_push(entries, entry);
    }
}

/* Before that, lists count from 1 and end in an empty name. */
static void read_plain_entries(struct pk_cursor *cursor, bool are_files, entry_vec *entries)
{
    pk_vec_extend(entries, 1);
    for (const char *name; *(name = pk_cursor_text(cursor));) {
        pk_vec_push(entries, {name, are_files ? pk_cursor_varint(cursor) : 0});
        for (int unused = 0; are_files && unused < 2; unused++) /* its time and size */
            pk_cursor_varint(cursor);
    }
}

static void read_files(struct pk_line_table *table, struct header *header, uint16_t version)
{
    PK_CLEANUP(pk_vec_free) entry_vec folders = {0};
    PK_CLEANUP(pk_vec_free) entry_vec files = {0};
    if (version >= 5) {
        read_described_entries(header, &folders);
        read_described_entries(header, &files);
    } else {
        read_plain_entries(&header->cursor, false, &folders);
        read_plain_entries(&header->cursor, true, &files);
    }
    pk_vec_each(file, &files) {
        bool has_folder = file->number < folders.count;
        pk_vec_push(&table->files, {has_folder ? folders.items[file->number].text : NULL,
                                    has_folder ? file->text : NULL});
    }
}

static bool read_header(struct pk_line_table *table, const struct pk_line_sections *sections,
                        uint64_t offset)
{
    struct pk_cursor section = pk_cursor_over(sections->lines.data, sections->lines.size, 0);
    section.swap = sections->swap;
    pk_cursor_take(&section, offset);
    uint64_t size = pk_cursor_u32(&section);
    bool is_64_bit = size == UINT32_MAX;
    struct pk_cursor unit = pk_cursor_split(&section, is_64_bit ? pk_cursor_u64(&section) : size);
    uint16_t version = pk_cursor_u16(&unit);
    pk_cursor_take(&unit, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct header header = {sections, pk_cursor_split(&unit, read_offset(&unit, is_64_bit)),
                            is_64_bit};
    struct pk_cursor *cursor = &header.cursor;
    table->program = unit;
    table->instruction_bytes = pk_cursor_u8(cursor);
    pk_cursor_take(cursor, version >= 4 ? 2 : 1); /* operations in a bundle, and default_is_stmt */
    table->line_base = (int8_t)pk_cursor_u8(cursor);
    table->line_range = pk_cursor_u8(cursor);
    table->opcode_base = pk_cursor_u8(cursor);
    table->operand_counts = pk_cursor_take(cursor, table->opcode_base - UINT64_C(1));
    if (cursor->failed || version < 2 || version > 5 || !table->line_range)
        return false;
    read_files(table, &header, version);
    return true;
}

/* ---- The program ---- */

enum outcome {
    NO_ROW,
    ROW,
    LAST_ROW, /* of a sequence: it holds only the address of its end */
};

static uint64_t read_signed(struct pk_cursor *cursor)
{
    const uint8_t *start = cursor->at;
    uint64_t value = pk_cursor_varint(cursor);
    size_t bits = 7 * (size_t)(cursor->at - start);
    return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static enum outcome run_extended(struct pk_cursor *program, struct pk_line_row *row)
{
    struct pk_cursor operation = pk_cursor_split(program, pk_cursor_varint(program));
    uint8_t opcode = pk_cursor_u8(&operation);
    if (opcode == DW_LNE_set_address)
        row->address = read_offset(&operation, pk_cursor_left(&operation) == sizeof(uint64_t));
    return opcode == DW_LNE_end_sequence ? LAST_ROW : NO_ROW;
}

static enum outcome run_operation(const struct pk_line_table *table, struct pk_cursor *program,
                                  struct pk_line_row *row)
{
    uint8_t opcode = pk_cursor_u8(program);
    uint64_t step_bytes = table->instruction_bytes;
    if (opcode >= table->opcode_base) {
        uint8_t special = (uint8_t)(opcode - table->opcode_base);
        row->address += step_bytes * (special / table->line_range);
        row->line += (uint32_t)(table->line_base + special % table->line_range);
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += step_bytes * pk_cursor_varint(program);
        break;
    case DW_LNS_const_add_pc:
        row->address += step_bytes * ((255U - table->opcode_base) / table->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += pk_cursor_u16(program);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_signed(program);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)pk_cursor_varint(program);
        break;
    default:
        for (uint8_t left = table->operand_counts[opcode - 1]; left; left--)
            pk_cursor_varint(program);
    }
    return NO_ROW;
}

/* Advances `row` to the next one. NO_ROW at the end of the program. */
static enum outcome next_row(const struct pk_line_table *table, struct pk_cursor *program,
                             struct pk_line_row *row)
{
    enum outcome outcome = NO_ROW;
    while (outcome == NO_ROW && pk_cursor_left(program))
        outcome = run_operation(table, program, row);
    return outcome;
}

static void index_sequence(struct pk_line_table *table, struct pk_cursor *program)
{
    struct pk_line_row row = {.file = 1, .line = 1};
    enum outcome outcome = next_row(table, program, &row);
    /* Linkers move the code that they drop to address 0 or 1, or to the last one. */
    bool was_dropped = row.address <= 1 || row.address == UINT64_MAX;
    while (outcome == ROW) {
        struct pk_line_stop stop = {row, (size_t)(program->at - table->program.at)};
        for (int rows = 0; rows < ROWS_BETWEEN_STOPS && outcome == ROW; rows++)
            outcome = next_row(table, program, &row);
        if (was_dropped)
            continue;
        pk_intervals_add(&table->extents, stop.row.address, row.address,
                         (uint32_t)table->stops.count);
        pk_vec_push(&table->stops, stop);
    }
}

void pk_line_table_init(struct pk_line_table *table, const struct pk_line_sections *sections,
                        uint64_t offset)
{
    *table = (struct pk_line_table){0};
    if (!read_header(table, sections, offset))
        return;
    for (struct pk_cursor program = table->program; pk_cursor_left(&program);)
        index_sequence(table, &program);
    pk_intervals_sort(&table->extents);
}

void pk_line_table_deinit(struct pk_line_table *table)
{
    pk_vec_free(&table->files);
    pk_vec_free(&table->stops);
    pk_vec_free(&table->extents);
}

bool pk_line_table_find(const struct pk_line_table *table, uint64_t address,
                        struct pk_line_row *row)
{
    const struct pk_interval *span = pk_intervals_find(&table->extents, address);
    if (!span)
        return false;
    const struct pk_line_stop *stop = &table->stops.items[span->value];
    struct pk_cursor program = table->program;
    pk_cursor_take(&program, stop->offset);
    struct pk_line_row next = stop->row;
    do
        *row = next;
    while (next_row(table, &program, &next) == ROW && next.address <= address);
    return true;
}
