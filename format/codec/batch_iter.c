#include "format/codec/batch_iter.h"

#include <assert.h>

#include "format/codec/schema.h"

uint64_t pk_batch_iter_time(const struct pk_batch_iter *at, const struct pk_batch *batch)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    size_t row = at->rows[type];
    return type == PK_RECORD_SAMPLE     ? batch->samples.time_ns[row]
           : type == PK_RECORD_SIDEBAND ? batch->sideband[row].time_ns
           : type == PK_RECORD_TRACE    ? batch->traces[row].time_ns
                                        : batch->losses[row].time_ns;
}

static void advance_pointer(void *variable, size_t bytes)
{
    char *pointer;
    memcpy(&pointer, variable, sizeof pointer);
    pointer = pointer ? pointer + bytes : NULL;
    memcpy(variable, &pointer, sizeof pointer);
}

static void narrow(struct pk_batch *batch, enum pk_table_id table, size_t from, size_t to)
{
    const struct pk_schema_table *schema = &pk_tables[table];
    char *owner = (char *)batch + schema->rows_offset;
    if (schema->row_size)
        advance_pointer(owner, from * schema->row_size);
    for (size_t i = 0; !schema->row_size && i < schema->column_count; i++)
        advance_pointer(owner + schema->columns[i].offset,
                        from * pk_column_size(&schema->columns[i]));
    *pk_batch_count(batch, table) = to - from;
}

struct pk_batch pk_batch_between(const struct pk_batch *batch, const struct pk_batch_iter *from,
                                 const struct pk_batch_iter *to)
{
    assert(from->order <= to->order && to->order <= batch->order_count);
    struct pk_batch part = *batch;
    for (unsigned type = 0; type < PK_RECORD_TYPES; type++)
        narrow(&part, PK_FIRST_RECORDS + type, from->rows[type], to->rows[type]);
    narrow(&part, PK_TABLE_BRANCHES, from->branch, to->branch);
    narrow(&part, PK_TABLE_ORDER, from->order, to->order);
    return part;
}
