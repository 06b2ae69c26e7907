/* The writer's dictionary: interning rows, and writing those that are new. */
#include <assert.h>

#include "format/stream.h"
#include "format/writer/writer.h"

enum {
    CHUNK_DEFINITION_BYTES = 8 << 20, /* in memory; the stored rows are at most twice that */
    INDEX_BYTES_A_ROW = 24,           /* an index is a third full just after it has grown */
};

static uint32_t checked_id(struct pk_writer *writer, uint32_t id)
{
    if (__builtin_expect(id != PK_INTERN_FAILED, 1))
        return id;
    pk_writer_note(writer, pk_error_no_memory());
    return 0;
}

uint32_t pk_writer_row(struct pk_writer *writer, enum pk_table_id table, const void *row)
{
    return checked_id(writer,
                      pk_rows_try_intern(&writer->tables[table], row, pk_tables[table].row_size));
}

uint32_t pk_writer_bytes(struct pk_writer *writer, const void *data, size_t size)
{
    if (size <= PK_MAX_BYTES)
        return checked_id(writer, pk_strings_try_intern(&writer->strings, data, size));
    pk_writer_note(writer, pk_fail("a string is longer than the limit of %u bytes", PK_MAX_BYTES));
    return 0;
}

uint32_t pk_writer_string(struct pk_writer *writer, const char *text)
{
    return text ? pk_writer_bytes(writer, text, strlen(text)) : 0;
}

uint32_t pk_writer_object(struct pk_writer *writer, const struct pk_object *object)
{
    return pk_writer_row(writer, PK_TABLE_OBJECTS, object);
}

uint32_t pk_writer_symbol(struct pk_writer *writer, const struct pk_symbol *symbol)
{
    return pk_writer_row(writer, PK_TABLE_SYMBOLS, symbol);
}

uint32_t pk_writer_frame(struct pk_writer *writer, const struct pk_frame *frame)
{
    return pk_writer_row(writer, PK_TABLE_FRAMES, frame);
}

/* Adds a row that no look-up will ask for. */
static uint32_t append_row(struct pk_writer *writer, enum pk_table_id table, const void *row)
{
    return checked_id(writer,
                      pk_rows_try_append(&writer->tables[table], row, pk_tables[table].row_size));
}

uint32_t pk_writer_new_frame(struct pk_writer *writer, const struct pk_frame *frame)
{
    return append_row(writer, PK_TABLE_FRAMES, frame);
}

void pk_writer_defer_frames(struct pk_writer *writer, pk_frame_filler *fill, void *context)
{
    writer->fill_frames = fill;
    writer->fill_context = context;
}

void pk_writer_fill_frames(struct pk_writer *writer)
{
    pk_frame_filler *fill = PK_TAKE(writer->fill_frames);
    if (fill)
        fill(writer->fill_context, true);
}

void pk_writer_set_frame(struct pk_writer *writer, uint32_t id, const struct pk_frame *frame)
{
    assert(!id || id < writer->tables[PK_TABLE_FRAMES].count);
    if (id)
        ((struct pk_frame *)writer->tables[PK_TABLE_FRAMES].items)[id] = *frame;
}

/* Without callers every stack is such a one, and an array misses the cache far less often. */
static uint32_t root_stack(struct pk_writer *writer, uint32_t frame)
{
    if (!pk_vec_try_extend(&writer->root_stacks, frame + (size_t)1))
        return checked_id(writer, PK_INTERN_FAILED);
    uint32_t *stack = &writer->root_stacks.items[frame];
    if (!*stack)
        *stack = append_row(writer, PK_TABLE_STACKS, &(struct pk_stack){frame, 0});
    writer->lone_frames += frame == writer->lone_frames + 1 && *stack == frame;
    return *stack;
}

uint32_t pk_writer_stack(struct pk_writer *writer, uint32_t frame, uint32_t caller)
{
    if (!caller && frame <= writer->lone_frames)
        return frame;
    if (!caller && frame < writer->tables[PK_TABLE_FRAMES].count)
        return root_stack(writer, frame);
    /* Most stacks directly follow their caller's. They are found there, and need no index. */
    const struct pk_rows *stacks = &writer->tables[PK_TABLE_STACKS];
    const struct pk_stack *rows = stacks->items;
    struct pk_stack row = {frame, caller};
    size_t next = caller + (size_t)1;
    if (caller && next == stacks->count)
        return append_row(writer, PK_TABLE_STACKS, &row);
    if (caller && next < stacks->count && rows[next].frame == frame && rows[next].caller == caller)
        return caller + 1;
    return pk_writer_row(writer, PK_TABLE_STACKS, &row);
}

uint32_t pk_writer_jump(struct pk_writer *writer, uint32_t from, uint32_t to)
{
    return pk_writer_row(writer, PK_TABLE_JUMPS, &(struct pk_jump){from, to});
}

uint32_t pk_writer_thread(struct pk_writer *writer, const struct pk_thread *thread)
{
    return pk_writer_row(writer, PK_TABLE_THREADS, thread);
}

uint32_t pk_writer_location(struct pk_writer *writer, const struct pk_location *location)
{
    return pk_writer_row(writer, PK_TABLE_LOCATIONS, location);
}

uint32_t pk_writer_block(struct pk_writer *writer, const struct pk_block *block)
{
    return pk_writer_row(writer, PK_TABLE_BLOCKS, block);
}

void pk_writer_placement(struct pk_writer *writer, const struct pk_placement *placement)
{
    if (placement->bias)
        pk_writer_row(writer, PK_TABLE_PLACEMENTS, placement);
}

void pk_writer_code(struct pk_writer *writer, const struct pk_code *code)
{
    pk_writer_row(writer, PK_TABLE_CODE, code);
}

void pk_writer_attachment(struct pk_writer *writer, const struct pk_attachment *attachment)
{
    pk_writer_row(writer, PK_TABLE_ATTACHMENTS, attachment);
}

void pk_writer_alias(struct pk_writer *writer, const struct pk_alias *alias)
{
    const struct pk_rows *symbols = &writer->tables[PK_TABLE_SYMBOLS];
    if (!alias->symbol || alias->symbol >= symbols->count)
        return;
    uint32_t own_name = ((const struct pk_symbol *)symbols->items)[alias->symbol].name;
    uint64_t kind = alias->folded ? PK_ATTACH_FOLDED : PK_ATTACH_ALIAS;
    if (alias->name != own_name)
        pk_writer_attachment(writer,
                             &(struct pk_attachment){alias->symbol, kind, own_name, alias->name});
}

uint32_t pk_writer_marker(struct pk_writer *writer, const char *name)
{
    uint32_t string = pk_writer_string(writer, name);
    struct pk_object object = {
        .path = string, .kind = PK_OBJECT_MARKER, .naming = PK_NAMING_VERIFIED};
    struct pk_symbol symbol = {.object = pk_writer_object(writer, &object), .name = string};
    return pk_writer_frame(writer, &(struct pk_frame){.symbol = pk_writer_symbol(writer, &symbol)});
}

void pk_writer_allow_late_details(struct pk_writer *writer)
{
    writer->late_details = true;
}

void pk_writer_detail(struct pk_writer *writer, const struct pk_detail *detail)
{
    /* Details go by position, so they are not interned. */
    struct pk_rows *details = &writer->tables[PK_TABLE_DETAILS];
    size_t id = PK_MAX(details->count, 1U);
    if (id >= writer->tables[PK_TABLE_FRAMES].count)
        return;
    if (id >= details->capacity &&
        !pk_grow(&details->items, &details->capacity, id + 1, sizeof *detail)) {
        pk_writer_note(writer, pk_error_no_memory());
        return;
    }
    ((struct pk_detail *)details->items)[0] = (struct pk_detail){0};
    ((struct pk_detail *)details->items)[id] = *detail;
    details->count = id + 1;
}

static const struct pk_rows *rows_of(const struct pk_writer *writer, enum pk_table_id table)
{
    return table == PK_TABLE_STRINGS ? &writer->strings.rows : &writer->tables[table];
}

const struct pk_dictionary *pk_writer_dictionary(struct pk_writer *writer)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        pk_dictionary_set(&writer->dictionary, table, rows_of(writer, table)->items,
                          rows_of(writer, table)->count);
    return &writer->dictionary;
}

static size_t row_bytes(const struct pk_writer *writer)
{
    size_t bytes = writer->strings.arena.used;
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        bytes += rows_of(writer, table)->count * pk_tables[table].row_size;
    return bytes;
}

size_t pk_writer_definition_bytes(const struct pk_writer *writer)
{
    size_t indexed = 0;
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        indexed += rows_of(writer, table)->index.count;
    return row_bytes(writer) + indexed * INDEX_BYTES_A_ROW;
}

/* The table's next unwritten rows that fit in `*room` bytes; at least one while there is room. */
static struct pk_slice take_rows(struct pk_writer *writer, enum pk_table_id table, size_t *room)
{
    const struct pk_rows *rows = rows_of(writer, table);
    size_t row_size = pk_tables[table].row_size;
    size_t first = PK_MAX(writer->rows_written[table], 1U);
    size_t end = first;
    size_t used = 0;
    for (; end < rows->count && used < *room; end++) {
        used += row_size;
        if (table == PK_TABLE_STRINGS)
            used += ((const struct pk_bytes *)rows->items)[end].size;
    }
    *room -= PK_MIN(*room, used);
    writer->rows_written[table] = end;
    return (struct pk_slice){end > first ? (char *)rows->items + first * row_size : NULL,
                             end - first, (uint32_t)first};
}

static bool has_unwritten_rows(const struct pk_writer *writer)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        if (rows_of(writer, table)->count > PK_MAX(writer->rows_written[table], 1U))
            return true;
    return false;
}

struct pk_error *pk_writer_write_definitions(struct pk_writer *writer)
{
    while (!writer->late_details && !writer->failure &&
           PK_MAX(writer->tables[PK_TABLE_DETAILS].count, 1U) <
               writer->tables[PK_TABLE_FRAMES].count)
        pk_writer_detail(writer, &(struct pk_detail){0});
    writer->definition_bytes = pk_writer_definition_bytes(writer);
    /* No row is under 8 bytes, so this keeps the segment within the reader's limits. */
    if (row_bytes(writer) > PK_MAX_SEGMENT_ROWS * sizeof(struct pk_stack))
        return pk_fail("a segment's definitions pass the limit of %zu bytes; end it when it is due",
                       PK_MAX_SEGMENT_ROWS * sizeof(struct pk_stack));
    PK_TRY(pk_chains_check(&writer->depths, pk_writer_dictionary(writer)));

    /* Tables refer only to earlier ones, so a chunk may end anywhere in this order. */
    while (has_unwritten_rows(writer)) {
        size_t room = CHUNK_DEFINITION_BYTES;
        PK_TRY(pk_writer_begin_chunk(writer, PK_CHUNK_DEFINITIONS));
        for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
            PK_TRY(pk_encoder_add(&writer->encoder, table, take_rows(writer, table, &room)));
        PK_TRY(pk_writer_end_chunk(writer));
    }
    return NULL;
}

void pk_writer_forget_definitions(struct pk_writer *writer)
{
    pk_strings_clear(&writer->strings);
    for (size_t table = 0; table < PK_COUNT(writer->tables); table++)
        pk_rows_clear(&writer->tables[table]);
    memset(writer->rows_written, 0, sizeof writer->rows_written);
    pk_chains_forget(&writer->depths);
    writer->definition_bytes = writer->root_stacks.count = writer->lone_frames = 0;
}
