#include "format/codec/schema.h"

#include <string.h>

#define TYPE_OF(value) \
    _Generic((value), uint8_t : PK_COLUMN_U8, int32_t : PK_COLUMN_U32, uint32_t : PK_COLUMN_U32,   \
             uint64_t : PK_COLUMN_U64, struct pk_bytes : PK_COLUMN_BYTES, const char * : PK_COLUMN_TEXT)

/* A field of a row, or an array of a struct of arrays. */
#define FIELD(row, name) \
    .type = TYPE_OF(((struct row *)0)->name), .offset = offsetof(struct row, name)
#define ARRAY(row, name) \
    .type = TYPE_OF(*((struct row *)0)->name), .offset = offsetof(struct row, name)

#define TRY(coding) (1U << PK_CODING_##coding)
#define RISING .codings = TRY(DELTA)
#define PERIODIC .codings = (TRY(DELTA) | TRY(BY_CPU) | TRY(BY_THREAD))
#define ID(table) .refers = PK_TABLE_##table, .codings = (TRY(FRESH) | TRY(DELTA))
#define EARLIER(table) .refers = PK_TABLE_##table, .codings = TRY(BACK)
#define CPU .most = PK_MAX_CPUS - 1, .optional = true
#define THREAD .refers = PK_TABLE_THREADS, .codings = (TRY(DELTA) | TRY(BY_CPU))
#define PLACING .want = PK_WANT_OFFSETS
#define ANY_EVENT .refers = PK_TABLE_EVENTS, .optional = true

static const struct pk_schema_column run[] = {
    {FIELD(pk_run, id[0])}, {FIELD(pk_run, id[1])},    {FIELD(pk_run, host)},
    {FIELD(pk_run, clock)}, {FIELD(pk_run, start_ns)}, {FIELD(pk_run, wall_ns)},
    {FIELD(pk_run, lacks)},
};

static const struct pk_schema_column events[] = {
    {FIELD(pk_event, name)},        {FIELD(pk_event, unit)},
    {FIELD(pk_event, type)},        {FIELD(pk_event, config)},
    {FIELD(pk_event, period)},      {FIELD(pk_event, frequency_hz)},
    {FIELD(pk_event, sample_type)}, {FIELD(pk_event, branch_filter)},
    {FIELD(pk_event, flags)},
};

static const struct pk_schema_column facts[] = {
    {FIELD(pk_fact, key)},
    {FIELD(pk_fact, value)},
};

static const struct pk_schema_column strings[] = {
    {.type = PK_COLUMN_BYTES},
};

static const struct pk_schema_column objects[] = {
    {FIELD(pk_object, path), ID(STRINGS)},
    {FIELD(pk_object, build_id), ID(STRINGS)},
    {FIELD(pk_object, kind), .most = PK_OBJECT_MARKER},
    {FIELD(pk_object, naming), .most = PK_NAMING_UNVERIFIED},
    {FIELD(pk_object, problem), ID(STRINGS)},
    {FIELD(pk_object, machine)},
    {FIELD(pk_object, link_bias)},
    {FIELD(pk_object, instance)},
};

static const struct pk_schema_column symbols[] = {
    {FIELD(pk_symbol, object), ID(OBJECTS)},  {FIELD(pk_symbol, name), ID(STRINGS)},
    {FIELD(pk_symbol, linkage), ID(STRINGS)}, {FIELD(pk_symbol, offset), RISING, PLACING},
    {FIELD(pk_symbol, size), PLACING},
};

static const struct pk_schema_column frames[] = {
    {FIELD(pk_frame, symbol), ID(SYMBOLS)},
    {FIELD(pk_frame, offset), PLACING},
    {FIELD(pk_frame, flags)},
};

static const struct pk_schema_column stacks[] = {
    {FIELD(pk_stack, frame), ID(FRAMES)},
    {FIELD(pk_stack, caller), EARLIER(STACKS)},
};

static const struct pk_schema_column jumps[] = {
    {FIELD(pk_jump, from), ID(FRAMES)},
    {FIELD(pk_jump, to), ID(FRAMES)},
};

static const struct pk_schema_column threads[] = {
    {FIELD(pk_thread, pid), RISING},
    {FIELD(pk_thread, tid), RISING},
    {FIELD(pk_thread, comm), ID(STRINGS)},
    {FIELD(pk_thread, space), RISING},
};

static const struct pk_schema_column placements[] = {
    {FIELD(pk_placement, space), RISING},
    {FIELD(pk_placement, object), ID(OBJECTS)},
    {FIELD(pk_placement, bias), RISING},
};

static const struct pk_schema_column locations[] = {
    {FIELD(pk_location, function), ID(STRINGS)},
    {FIELD(pk_location, file), ID(STRINGS)},
    {FIELD(pk_location, line), RISING},
    {FIELD(pk_location, caller), EARLIER(LOCATIONS)},
};

static const struct pk_schema_column blocks[] = {
    {FIELD(pk_block, start_offset)},
    {FIELD(pk_block, length)},
    {FIELD(pk_block, start_location), ID(LOCATIONS)},
    {FIELD(pk_block, end_location), ID(LOCATIONS)},
};

static const struct pk_schema_column details[] = {
    {FIELD(pk_detail, location), ID(LOCATIONS)},
    {FIELD(pk_detail, block), ID(BLOCKS), .want = PK_WANT_BLOCKS},
};

static const struct pk_schema_column code[] = {
    {FIELD(pk_code, symbol), ID(SYMBOLS)},
    {FIELD(pk_code, offset), RISING},
    {FIELD(pk_code, bytes), ID(STRINGS)},
    {FIELD(pk_code, location), ID(LOCATIONS)},
};

static const struct pk_schema_column attachments[] = {
    {FIELD(pk_attachment, kind)},
    {FIELD(pk_attachment, key), RISING},
    {FIELD(pk_attachment, name), ID(STRINGS)},
    {FIELD(pk_attachment, data), ID(STRINGS)},
};

static const struct pk_schema_column samples[] = {
    {ARRAY(pk_samples, cpu), CPU, .want = PK_WANT_CPU},
    {ARRAY(pk_samples, thread), THREAD, .want = PK_WANT_THREAD},
    {ARRAY(pk_samples, time_ns), PERIODIC, .want = PK_WANT_TIME},
    {ARRAY(pk_samples, event), .refers = PK_TABLE_EVENTS, .want = PK_WANT_COST},
    {ARRAY(pk_samples, period), PERIODIC, .want = PK_WANT_COST},
    {ARRAY(pk_samples, flags), .want = PK_WANT_COST},
    {ARRAY(pk_samples, stack), .refers = PK_TABLE_STACKS, .codings = TRY(FRESH),
     .want = PK_WANT_STACK},
    {ARRAY(pk_samples, branch_count), .most = PK_MAX_BRANCHES, .want = PK_WANT_BRANCHES},
    {ARRAY(pk_samples, data_address), RISING, .want = PK_WANT_EXTRAS},
    {ARRAY(pk_samples, weight), .want = PK_WANT_EXTRAS},
    {ARRAY(pk_samples, data_source), .want = PK_WANT_EXTRAS},
    {ARRAY(pk_samples, payload), .want = PK_WANT_EXTRAS},
};

static const struct pk_schema_column sideband[] = {
    {FIELD(pk_sideband, cpu), CPU},
    {FIELD(pk_sideband, thread), THREAD},
    {FIELD(pk_sideband, time_ns), RISING},
    {FIELD(pk_sideband, event), ANY_EVENT},
    {FIELD(pk_sideband, type), .least = PK_SIDEBAND_MMAP, .most = PK_SIDEBAND_SWITCH},
    {FIELD(pk_sideband, flags)},
    {FIELD(pk_sideband, address), RISING},
    {FIELD(pk_sideband, length)},
    {FIELD(pk_sideband, file_offset)},
    {FIELD(pk_sideband, path), .refers = PK_TABLE_STRINGS},
    {FIELD(pk_sideband, build_id), .refers = PK_TABLE_STRINGS},
    {FIELD(pk_sideband, protection)},
    {FIELD(pk_sideband, map_flags)},
    {FIELD(pk_sideband, other_pid)},
    {FIELD(pk_sideband, other_tid)},
};

static const struct pk_schema_column traces[] = {
    {FIELD(pk_trace, cpu), CPU},
    {FIELD(pk_trace, thread), THREAD},
    {FIELD(pk_trace, time_ns), PERIODIC},
    {FIELD(pk_trace, event), ANY_EVENT},
    {FIELD(pk_trace, flags)},
    {FIELD(pk_trace, payload)},
};

static const struct pk_schema_column losses[] = {
    {FIELD(pk_loss, cpu), CPU},
    {FIELD(pk_loss, kind), .least = PK_LOSS_RECORDS, .most = PK_LOSS_UNDECODED},
    {FIELD(pk_loss, time_ns), RISING},
    {FIELD(pk_loss, event), ANY_EVENT},
    {FIELD(pk_loss, since_ns), RISING},
    {FIELD(pk_loss, count)},
    {FIELD(pk_loss, what)},
};

static const struct pk_schema_column branches[] = {
    {ARRAY(pk_branches, jump), .refers = PK_TABLE_JUMPS, .codings = TRY(FRESH)},
    {ARRAY(pk_branches, cycles)},
    {ARRAY(pk_branches, flags)},
};

static const struct pk_schema_column order[] = {
    {.type = PK_COLUMN_U8, .most = PK_RECORD_TYPES - 1},
};

#define COLUMNS(table) .name = #table, .columns = (table), .column_count = PK_COUNT(table)
#define ROWS_IN(owner, table, count)                                \
    COLUMNS(table), .row_size = sizeof *((struct owner *)0)->table, \
                    .rows_offset = offsetof(struct owner, table),   \
                    .count_offset = offsetof(struct owner, count)
#define DEFINITIONS(table, count, wanted) ROWS_IN(pk_dictionary, table, count), .want = (wanted)
#define RECORDS(table, count, wanted) ROWS_IN(pk_batch, table, count), .want = (wanted)
#define ARRAYS(table, wanted)                                              \
    COLUMNS(table),                                                        \
        .want = (wanted), .rows_offset = offsetof(struct pk_batch, table), \
        .count_offset = offsetof(struct pk_batch, table) + offsetof(struct pk_##table, count)

const struct pk_schema_table pk_tables[PK_TABLES] = {
    [PK_TABLE_RUN] = {COLUMNS(run), .row_size = sizeof(struct pk_run)},
    [PK_TABLE_EVENTS] = {COLUMNS(events), .row_size = sizeof(struct pk_event)},
    [PK_TABLE_FACTS] = {COLUMNS(facts), .row_size = sizeof(struct pk_fact)},

    [PK_TABLE_STRINGS] = {DEFINITIONS(strings, string_count, PK_WANT_NAMES)},
    [PK_TABLE_OBJECTS] = {DEFINITIONS(objects, object_count, PK_WANT_NAMES)},
    [PK_TABLE_SYMBOLS] = {DEFINITIONS(symbols, symbol_count, PK_WANT_NAMES)},
    [PK_TABLE_FRAMES] = {DEFINITIONS(frames, frame_count, PK_WANT_NAMES)},
    [PK_TABLE_STACKS] = {DEFINITIONS(stacks, stack_count, PK_WANT_NAMES)},
    [PK_TABLE_JUMPS] = {DEFINITIONS(jumps, jump_count, PK_WANT_NAMES)},
    [PK_TABLE_THREADS] = {DEFINITIONS(threads, thread_count, PK_WANT_NAMES)},
    [PK_TABLE_PLACEMENTS] = {DEFINITIONS(placements, placement_count, PK_WANT_ADDRESSES)},
    [PK_TABLE_LOCATIONS] = {DEFINITIONS(locations, location_count, PK_WANT_LINES)},
    [PK_TABLE_BLOCKS] = {DEFINITIONS(blocks, block_count, PK_WANT_BLOCKS)},
    [PK_TABLE_DETAILS] = {DEFINITIONS(details, detail_count, PK_WANT_LINES)},
    [PK_TABLE_CODE] = {DEFINITIONS(code, code_count, PK_WANT_BLOCKS)},
    [PK_TABLE_ATTACHMENTS] = {DEFINITIONS(attachments, attachment_count, PK_WANT_NAMES)},

    [PK_TABLE_SAMPLES] = {ARRAYS(samples, 0), .has_lanes = true},
    [PK_TABLE_SIDEBAND] = {RECORDS(sideband, sideband_count, PK_WANT_SIDEBAND), .has_lanes = true},
    [PK_TABLE_TRACES] = {RECORDS(traces, trace_count, PK_WANT_TRACES), .has_lanes = true},
    [PK_TABLE_LOSSES] = {RECORDS(losses, loss_count, PK_WANT_LOSSES)},
    [PK_TABLE_BRANCHES] = {ARRAYS(branches, PK_WANT_BRANCHES)},
    [PK_TABLE_ORDER] = {RECORDS(order, order_count, PK_WANT_ORDER)},
};

size_t pk_column_size(const struct pk_schema_column *column)
{
    static const size_t sizes[] = {1, 4, 8, sizeof(struct pk_bytes), sizeof(char *)};
    return sizes[column->type];
}

static void *pointer_at(const void *owner, size_t offset)
{
    void *pointer;
    memcpy(&pointer, (const char *)owner + offset, sizeof pointer);
    return pointer;
}

struct pk_values pk_slice_values(const struct pk_schema_table *table, struct pk_slice slice,
                                 size_t column)
{
    size_t offset = table->columns[column].offset;
    if (table->row_size)
        return (struct pk_values){slice.rows ? (char *)slice.rows + offset : NULL, table->row_size,
                                  slice.count};
    return (struct pk_values){pointer_at(slice.rows, offset),
                              pk_column_size(&table->columns[column]), slice.count};
}

struct pk_slice pk_batch_slice(const struct pk_batch *batch, enum pk_table_id table)
{
    size_t offset = pk_tables[table].rows_offset;
    void *rows = pk_tables[table].row_size ? pointer_at(batch, offset) : (char *)batch + offset;
    return (struct pk_slice){rows, *pk_batch_count((struct pk_batch *)batch, table), 0};
}

struct pk_slice pk_dictionary_slice(const struct pk_dictionary *dictionary, enum pk_table_id table)
{
    uint32_t count;
    memcpy(&count, (const char *)dictionary + pk_tables[table].count_offset, sizeof count);
    return (struct pk_slice){pointer_at(dictionary, pk_tables[table].rows_offset), count, 0};
}

void pk_dictionary_set(struct pk_dictionary *dictionary, enum pk_table_id table, const void *rows,
                       size_t count)
{
    static const struct pk_object largest_zero_row;
    static const struct pk_bytes empty_string = {"", 0};
    if (!count)
        rows = table == PK_TABLE_STRINGS ? (const void *)&empty_string : &largest_zero_row;
    uint32_t with_zero_row = (uint32_t)PK_MAX(count, 1U);
    memcpy((char *)dictionary + pk_tables[table].rows_offset, &rows, sizeof rows);
    memcpy((char *)dictionary + pk_tables[table].count_offset, &with_zero_row,
           sizeof with_zero_row);
}
