#include "format/batch.h"

#include "format/coding.h"

void pk_batch_store_deinit(struct pk_batch_store *store)
{
    for (size_t table = 0; table < PK_COUNT(store->arrays); table++)
        for (size_t column = 0; column < PK_MOST_COLUMNS; column++)
            free(store->arrays[table][column].items);
    pk_arena_deinit(&store->arena);
}

static bool attach(struct pk_array *array, size_t rows, size_t size, void *pointer)
{
    if (rows > array->capacity && !pk_grow(&array->items, &array->capacity, rows, size))
        return false;
    memcpy(pointer, &array->items, sizeof array->items);
    return true;
}

bool pk_batch_store_reserve(struct pk_batch_store *store, enum pk_table_id table, uint32_t columns,
                            size_t rows)
{
    const struct pk_table *schema = &pk_tables[table];
    struct pk_array *arrays = store->arrays[table - PK_FIRST_RECORDS];
    char *owner = (char *)&store->batch + schema->rows_offset;
    if (schema->row_size)
        return attach(arrays, rows, schema->row_size, owner);
    for (size_t index = 0; index < schema->column_count; index++) {
        const struct pk_column *column = &schema->columns[index];
        if (columns >> index & 1 &&
            !attach(&arrays[index], rows, pk_column_size(column), owner + column->offset))
            return false;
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

bool pk_batch_measure(const struct pk_batch *batch, struct pk_chunk *chunk, pk_u8_vec *cpus)
{
    struct measure measure = measure_times(batch->samples.time_ns, batch->samples.count);
    cpus->count = 0;
    for (size_t i = 0; i < batch->samples.count; i++)
        if (!measure_cpu(&measure, cpus, batch->samples.cpu[i]))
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

/* Every row is written and only the kept ones advance, so the loop has no branch to mispredict. */
static inline __attribute__((always_inline)) void compact_rows(char *rows, size_t size,
                                                               size_t count, const uint8_t *keep)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        memmove(rows + kept * size, rows + i * size, size);
        kept += keep[i] != 0;
    }
}

static void compact(void *rows, size_t size, size_t count, const uint8_t *keep)
{
    if (!rows || !count || memcmp(rows, (char *)rows + size, (count - 1) * size) == 0)
        return;
    if (size == sizeof(uint32_t))
        compact_rows(rows, sizeof(uint32_t), count, keep);
    else if (size == sizeof(uint64_t))
        compact_rows(rows, sizeof(uint64_t), count, keep);
    else
        compact_rows(rows, size, count, keep);
}

PK_VECTORISED static size_t count_kept(const uint8_t *keep, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += keep[i] != 0;
    return kept;
}

static void keep_rows(struct pk_batch *batch, enum pk_table_id table, const uint8_t *keep)
{
    const struct pk_table *schema = &pk_tables[table];
    struct pk_slice slice = pk_batch_slice(batch, table);
    size_t kept = count_kept(keep, slice.count);
    *pk_batch_count(batch, table) = kept;
    if (!kept || kept == slice.count)
        return;
    if (schema->row_size)
        compact(slice.rows, schema->row_size, slice.count, keep);
    for (size_t column = 0; !schema->row_size && column < schema->column_count; column++) {
        struct pk_values values = pk_slice_values(schema, slice, column);
        compact(values.first, values.stride, slice.count, keep);
    }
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

static void keep_order(struct pk_batch *batch, const uint8_t *const keep[PK_RECORD_TYPES])
{
    size_t rows[PK_RECORD_TYPES] = {0};
    size_t sample = 0; /* the common type counts in a register */
    size_t kept = 0;
    uint8_t *order = batch->order;
    for (size_t i = 0, count = batch->order_count; i < count; i++) {
        uint8_t type = order[kept] = order[i];
        size_t row = __builtin_expect(type == PK_RECORD_SAMPLE, 1) ? sample++ : rows[type]++;
        kept += keep[type] ? keep[type][row] != 0 : 1;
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
