#include "format/codec/batch.h"

#include <assert.h>

#include "format/codec/coding.h"

enum {
    ORDER_STRETCH = 256 /* most stretches this long are of one type, and need only be counted */
};

void pk_batch_store_deinit(struct pk_batch_store *store)
{
    for (size_t table = 0; table < PK_COUNT(store->arrays); table++)
        for (size_t column = 0; column < PK_MOST_COLUMNS; column++)
            free(store->arrays[table][column].items);
    pk_arena_deinit(&store->arena);
    *store = (struct pk_batch_store){0};
}

static bool attach(struct pk_array *array, size_t rows, size_t size, void *pointer)
{
    if (rows > array->capacity) {
        /* With some to spare, since the next chunk is often a few rows longer. */
        if (!pk_grow(&array->items, &array->capacity, rows + rows / 8, size))
            return false;
        pk_prefault(array->items, rows * size);
    }
    memcpy(pointer, &array->items, sizeof array->items);
    return true;
}

bool pk_batch_store_reserve(struct pk_batch_store *store, enum pk_table_id table, uint32_t columns,
                            size_t rows)
{
    assert(table >= PK_FIRST_RECORDS);
    const struct pk_schema_table *schema = &pk_tables[table];
    struct pk_array *arrays = store->arrays[table - PK_FIRST_RECORDS];
    char *owner = (char *)&store->batch + schema->rows_offset;
    if (schema->row_size)
        return attach(arrays, rows, schema->row_size, owner);
    for (size_t index = 0; index < schema->column_count; index++) {
        const struct pk_schema_column *column = &schema->columns[index];
        if (columns >> index & 1 &&
            !attach(&arrays[index], rows, pk_column_size(column), owner + column->offset))
            return false;
    }
    return true;
}

bool pk_batch_store_copy(struct pk_batch_store *store, const struct pk_batch *batch)
{
    store->batch = (struct pk_batch){0};
    for (unsigned table = PK_FIRST_RECORDS; table < PK_TABLES; table++) {
        const struct pk_schema_table *schema = &pk_tables[table];
        struct pk_slice from = pk_batch_slice(batch, table);
        *pk_batch_count(&store->batch, table) = from.count;
        /* Rows that are structs are copied whole, as one column. */
        for (size_t column = 0; column < (schema->row_size ? 1 : schema->column_count); column++) {
            const void *values =
                schema->row_size ? from.rows : pk_slice_values(schema, from, column).first;
            if (!values)
                continue;
            if (!pk_batch_store_reserve(store, table, 1U << column, from.count + 1))
                return false;
            const struct pk_array *array = &store->arrays[table - PK_FIRST_RECORDS][column];
            memcpy(array->items, values,
                   from.count * (schema->row_size ?: pk_column_size(&schema->columns[column])));
        }
    }
    return true;
}

struct measure {
    uint64_t first_ns, after_ns; /* after_ns is one past the last time, so that no time is 0 */
    uint64_t flags;
};

static inline void measure_time(struct measure *measure, uint64_t time_ns)
{
    measure->first_ns = PK_MIN(measure->first_ns, time_ns);
    measure->after_ns = PK_MAX(measure->after_ns, time_ns + 1);
    measure->flags |= time_ns == PK_NO_TIME ? PK_CHUNK_LACKS_TIME : 0;
}

static inline bool measure_cpu(struct measure *measure, pk_u8_vec *cpus, uint32_t cpu)
{
    if (cpu == PK_NO_CPU) {
        measure->flags |= PK_CHUNK_LACKS_CPU;
        return true;
    }
    if (cpu / 8 < cpus->count && cpus->items[cpu / 8] >> cpu % 8 & 1)
        return true;
    if (!pk_vec_try_extend(cpus, cpu / 8 + 1U))
        return false;
    cpus->items[cpu / 8] |= (uint8_t)(1U << cpu % 8);
    return true;
}

PK_VECTORISED static struct measure measure_times(const uint64_t *times_ns, size_t count)
{
    struct measure measure = {.first_ns = PK_NO_TIME};
    for (size_t i = 0; i < count; i++)
        measure_time(&measure, times_ns[i]);
    return measure;
}

static bool measure_cpus(struct measure *measure, pk_u8_vec *bitmap, const uint32_t *cpus,
                         size_t count)
{
    if (count && PK_ALL_EQUAL(cpus, count))
        count = 1;
    for (size_t i = 0; i < count; i++)
        if (!measure_cpu(measure, bitmap, cpus[i]))
            return false;
    return true;
}

bool pk_batch_measure(const struct pk_batch *batch, struct pk_chunk *chunk, pk_u8_vec *cpus)
{
    struct measure measure = measure_times(batch->samples.time_ns, batch->samples.count);
    cpus->count = 0;
    if (!measure_cpus(&measure, cpus, batch->samples.cpu, batch->samples.count))
        return false;
    for (size_t i = 0; i < batch->trace_count; i++) {
        if (batch->traces[i].flags & PK_TRACE_COMMENT) {
            measure.flags |= PK_CHUNK_HAS_COMMENTS;
            continue;
        }
        measure_time(&measure, batch->traces[i].time_ns);
        if (!measure_cpu(&measure, cpus, batch->traces[i].cpu))
            return false;
    }
    chunk->first_ns = measure.first_ns;
    chunk->last_ns = measure.after_ns - 1;
    chunk->flags |= measure.flags;
    return true;
}

/* The rows of one block that are kept, counted from the block's start. */
struct picks {
    size_t count;
    uint16_t rows[PK_CODING_BLOCK];
};

/* Every row is written and only the kept ones advance, so the loop has no branch to mispredict. */
static void pick(struct picks *restrict picks, const uint8_t *restrict keep, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        picks->rows[kept] = (uint16_t)i;
        kept += keep[i] != 0;
    }
    picks->count = kept;
}

#define MOVE(size)                                           \
    for (size_t i = 0, count = picks->count; i < count; i++) \
    memmove(to + i * (size), from + picks->rows[i] * (size), size)

static void move_picks(char *to, const char *from, size_t size, const struct picks *restrict picks)
{
    if (size == sizeof(uint32_t))
        MOVE(sizeof(uint32_t));
    else if (size == sizeof(uint64_t))
        MOVE(sizeof(uint64_t));
    else
        MOVE(size);
}

/* The table's arrays in which dropping a row moves a value; there are at most PK_MOST_COLUMNS. */
static size_t find_varying(const struct pk_schema_table *schema, struct pk_slice slice,
                           struct pk_values *arrays)
{
    size_t found = 0;
    for (size_t column = 0; column < (schema->row_size ? 1 : schema->column_count); column++) {
        struct pk_values values =
            schema->row_size ? (struct pk_values){slice.rows, schema->row_size, slice.count}
                             : pk_slice_values(schema, slice, column);
        if (values.first && memcmp(values.first, values.first + values.stride,
                                   (slice.count - 1) * values.stride) != 0)
            arrays[found++] = values;
    }
    return found;
}

static void keep_rows(struct pk_batch *batch, enum pk_table_id table, const uint8_t *keep)
{
    struct pk_slice slice = pk_batch_slice(batch, table);
    if (!slice.count || !memchr(keep, false, slice.count))
        return;
    struct pk_values arrays[PK_MOST_COLUMNS];
    size_t array_count = find_varying(&pk_tables[table], slice, arrays);
    size_t kept = 0;
    struct picks picks;
    for (size_t start = 0; start < slice.count; start += PK_CODING_BLOCK, kept += picks.count) {
        pick(&picks, keep + start, PK_MIN(slice.count - start, (size_t)PK_CODING_BLOCK));
        for (const struct pk_values *array = arrays; array < arrays + array_count; array++)
            move_picks(array->first + kept * array->stride, array->first + start * array->stride,
                       array->stride, &picks);
    }
    *pk_batch_count(batch, table) = kept;
}

static void keep_branches(struct pk_batch *batch, const uint8_t *keep)
{
    struct pk_branches *branches = &batch->branches;
    uint32_t *columns[] = {branches->jump, branches->cycles, branches->flags};
    size_t kept = 0;
    for (size_t i = 0, from = 0; i < batch->samples.count; i++) {
        size_t count = batch->samples.branch_count[i];
        for (size_t column = 0; keep[i] && column < PK_COUNT(columns); column++)
            memmove(columns[column] + kept, columns[column] + from, count * sizeof(uint32_t));
        kept += keep[i] ? count : 0;
        from += count;
    }
    branches->count = kept;
}

PK_VECTORISED size_t pk_count_bytes(const uint8_t *bytes, size_t count, uint8_t value)
{
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += bytes[i] == value;
    return found;
}

static void keep_order(struct pk_batch *batch, const uint8_t *const keep[PK_RECORD_TYPES])
{
    size_t rows[PK_RECORD_TYPES] = {0};
    size_t kept = 0;
    uint8_t *order = batch->order;
    for (size_t i = 0, count = batch->order_count, end; i < count; i = end) {
        end = PK_MIN(i + ORDER_STRETCH, count);
        uint8_t type = order[i];
        if (PK_ALL_EQUAL(order + i, end - i)) {
            size_t dropped = keep[type] ? pk_count_bytes(keep[type] + rows[type], end - i, 0) : 0;
            memset(order + kept, type, end - i - dropped);
            rows[type] += end - i;
            kept += end - i - dropped;
            continue;
        }
        for (size_t at = i; at < end; at++) {
            type = order[kept] = order[at];
            kept += keep[type] ? keep[type][rows[type]++] != 0 : 1;
        }
    }
    batch->order_count = kept;
}

void pk_batch_keep(struct pk_batch *batch, const uint8_t *const keep[PK_RECORD_TYPES])
{
    keep_order(batch, keep);
    if (keep[PK_RECORD_SAMPLE] && batch->branches.count)
        keep_branches(batch, keep[PK_RECORD_SAMPLE]);
    for (unsigned type = 0; type < PK_RECORD_TYPES; type++)
        if (keep[type])
            keep_rows(batch, PK_FIRST_RECORDS + type, keep[type]);
}

/* From the back, so that no row is overwritten before it is read. */
static void repeat_values(struct pk_values values, const uint32_t *copies, size_t added)
{
    for (size_t from = values.count, to = from + added; from--;)
        for (uint32_t copy = 0; copy < copies[from]; copy++)
            memmove(values.first + --to * values.stride, values.first + from * values.stride,
                    values.stride);
}

static void repeat_order(struct pk_batch *batch, const uint32_t *copies, size_t added)
{
    size_t sample = batch->samples.count;
    for (size_t from = batch->order_count, to = from + added; from--;) {
        uint8_t type = batch->order[from];
        size_t count = type == PK_RECORD_SAMPLE ? copies[--sample] : 1;
        memset(batch->order + (to -= count), type, count);
    }
    batch->order_count += added;
}

bool pk_batch_store_repeat_samples(struct pk_batch_store *store, const uint32_t *copies)
{
    const struct pk_schema_table *schema = &pk_tables[PK_TABLE_SAMPLES];
    struct pk_batch *batch = &store->batch;
    struct pk_slice slice = pk_batch_slice(batch, PK_TABLE_SAMPLES);
    size_t added = 0;
    for (size_t row = 0; row < slice.count; row++)
        added += copies[row] - 1;
    for (size_t column = 0; column < schema->column_count; column++) {
        if (!pk_slice_values(schema, slice, column).first)
            continue;
        if (!pk_batch_store_reserve(store, PK_TABLE_SAMPLES, 1U << column, slice.count + added))
            return false;
        repeat_values(pk_slice_values(schema, slice, column), copies, added);
    }
    uint32_t *branch_counts = batch->samples.branch_count;
    for (size_t row = 0; branch_counts && row < slice.count; branch_counts += copies[row++])
        memset(branch_counts + 1, 0, (copies[row] - 1) * sizeof *branch_counts);
    if (batch->order) {
        if (!pk_batch_store_reserve(store, PK_TABLE_ORDER, 1, batch->order_count + added))
            return false;
        repeat_order(batch, copies, added);
    }
    batch->samples.count += added;
    return true;
}

struct pk_sample pk_batch_sample(const struct pk_batch *batch, size_t index)
{
    const struct pk_samples *samples = &batch->samples;
#define COLUMN(name, unknown) .name = samples->name ? samples->name[index] : (unknown)
    return (struct pk_sample){
        COLUMN(time_ns, PK_NO_TIME),
        COLUMN(period, 0),
        COLUMN(cpu, PK_NO_CPU),
        COLUMN(thread, 0),
        COLUMN(event, 0),
        COLUMN(stack, 0),
        COLUMN(flags, 0),
        COLUMN(branch_count, 0),
        COLUMN(data_address, 0),
        COLUMN(weight, 0),
        COLUMN(data_source, 0),
        COLUMN(payload, ((struct pk_bytes){"", 0})),
    };
#undef COLUMN
}
