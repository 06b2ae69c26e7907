/* The writer's records: gathering them into a batch, and writing a batch as a chunk. */
#include "format/stream.h"
#include "format/writer/writer.h"

enum {
    FLUSH_BYTES = 1 << 20,
    SAMPLE_BYTES = 32,
    RECORDS_BETWEEN_MEASURES = 256,
};

static uint32_t columns_in_use(const struct pk_writer *writer, enum pk_table_id table)
{
    uint32_t columns = UINT32_MAX;
    if (table == PK_TABLE_SAMPLES && !writer->has_extras)
        for (size_t i = 0; i < pk_tables[table].column_count; i++)
            if (pk_tables[table].columns[i].want & PK_WANT_EXTRAS)
                columns &= ~(1U << i);
    return columns;
}

static bool grow(struct pk_writer *writer, enum pk_table_id table, size_t rows)
{
    rows = PK_MAX(2 * rows, 256U);
    if (table == PK_TABLE_SAMPLES)
        rows = PK_MIN(4 * rows, (size_t)FLUSH_BYTES / SAMPLE_BYTES);
    if (!pk_batch_store_reserve(&writer->records, table, columns_in_use(writer, table), rows))
        return false;
    writer->capacities[table] = rows;
    return true;
}

static inline bool make_room(struct pk_writer *writer, enum pk_table_id table, size_t rows)
{
    return rows <= writer->capacities[table] || grow(writer, table, rows);
}

/* Makes room for one more record, of which there are `count`, and notes its turn. */
static inline struct pk_error *admit(struct pk_writer *writer, enum pk_record_type type,
                                     size_t count, uint32_t event)
{
    struct pk_batch *batch = &writer->records.batch;
    if (event >= writer->run.events.count && (event != PK_NO_EVENT || type == PK_RECORD_SAMPLE))
        return pk_writer_check(writer, pk_fail("a record names an event that its run lacks"));
    if (!make_room(writer, PK_FIRST_RECORDS + type, count + 1) ||
        !make_room(writer, PK_TABLE_ORDER, batch->order_count + 1))
        return pk_writer_check(writer, pk_error_no_memory());
    batch->order[batch->order_count++] = (uint8_t)type;
    return NULL;
}

/* Follows the run's time, and returns the flag for a record that falls behind it. */
static inline uint32_t lateness(struct pk_writer *writer, uint64_t time_ns)
{
    if (time_ns == PK_NO_TIME)
        return 0;
    if (time_ns < writer->latest_ns)
        return PK_RECORD_LATE;
    /* Sideband that precedes a recording has time 0, which says nothing of a segment's span. */
    if (writer->segment_first_ns == PK_NO_TIME && time_ns)
        writer->segment_first_ns = time_ns;
    writer->latest_ns = time_ns;
    return 0;
}

static inline uint32_t valid_cpu(uint32_t cpu)
{
    return cpu < PK_MAX_CPUS ? cpu : PK_NO_CPU;
}

static struct pk_bytes own_payload(struct pk_writer *writer, struct pk_bytes payload)
{
    if (payload.size > PK_MAX_BYTES) {
        pk_writer_note(writer,
                       pk_fail("a record is longer than the limit of %u bytes", PK_MAX_BYTES));
        return (struct pk_bytes){0};
    }
    char *copy = pk_arena_try_copy(&writer->records.arena, payload.data, payload.size);
    if (!copy)
        pk_writer_note(writer, pk_error_no_memory());
    writer->record_bytes += payload.size;
    return (struct pk_bytes){copy, copy ? payload.size : 0};
}

static inline struct pk_error *finish_record(struct pk_writer *writer, size_t bytes)
{
    /* Deep new stacks can fill a segment long before the records fill a chunk. */
    if (++writer->segment_records % RECORDS_BETWEEN_MEASURES == 0)
        writer->definition_bytes = pk_writer_definition_bytes(writer);
    writer->record_bytes += bytes;
    bool due = writer->record_bytes >= FLUSH_BYTES || writer->failure;
    return due ? pk_writer_flush_full(writer) : NULL;
}

static void add_branches(struct pk_writer *writer, const struct pk_sample *sample)
{
    struct pk_branches *branches = &writer->records.batch.branches;
    if (sample->branch_count > PK_MAX_BRANCHES) {
        pk_writer_note(writer,
                       pk_fail("a sample has more than the limit of %u branches", PK_MAX_BRANCHES));
        return;
    }
    if (!make_room(writer, PK_TABLE_BRANCHES, branches->count + sample->branch_count)) {
        pk_writer_note(writer, pk_error_no_memory());
        return;
    }
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        size_t row = branches->count++;
        branches->jump[row] = sample->branches[i].jump;
        branches->cycles[row] = sample->branches[i].cycles;
        branches->flags[row] = sample->branches[i].flags;
    }
}

/* Few recordings have these columns, which take more room than all the others. */
static void add_extras(struct pk_writer *writer, size_t row, const struct pk_sample *sample)
{
    struct pk_samples *samples = &writer->records.batch.samples;
    if (!writer->has_extras) {
        if (!pk_batch_store_reserve(&writer->records, PK_TABLE_SAMPLES, UINT32_MAX,
                                    writer->capacities[PK_TABLE_SAMPLES])) {
            pk_writer_note(writer, pk_error_no_memory());
            return;
        }
        memset(samples->data_address, 0, row * sizeof *samples->data_address);
        memset(samples->weight, 0, row * sizeof *samples->weight);
        memset(samples->data_source, 0, row * sizeof *samples->data_source);
        memset(samples->payload, 0, row * sizeof *samples->payload);
    }
    writer->has_extras = true;
    samples->data_address[row] = sample->data_address;
    samples->weight[row] = sample->weight;
    samples->data_source[row] = sample->data_source;
    samples->payload[row] =
        sample->payload.size ? own_payload(writer, sample->payload) : (struct pk_bytes){0};
}

struct pk_error *pk_writer_sample(struct pk_writer *writer, const struct pk_sample *sample)
{
    struct pk_samples *samples = &writer->records.batch.samples;
    PK_TRY(admit(writer, PK_RECORD_SAMPLE, samples->count, sample->event));
    size_t row = samples->count++;
    samples->time_ns[row] = sample->time_ns;
    samples->period[row] = sample->period;
    samples->cpu[row] = valid_cpu(sample->cpu);
    samples->thread[row] = sample->thread;
    samples->event[row] = sample->event;
    samples->stack[row] = sample->stack;
    samples->flags[row] = sample->flags | lateness(writer, sample->time_ns);
    samples->branch_count[row] = sample->branch_count;
    if (writer->has_extras ||
        (sample->data_address | sample->weight | sample->data_source | sample->payload.size))
        add_extras(writer, row, sample);
    if (sample->branch_count)
        add_branches(writer, sample);
    return finish_record(writer, SAMPLE_BYTES + sample->branch_count * sizeof(struct pk_branch));
}

struct pk_error *pk_writer_sideband(struct pk_writer *writer, const struct pk_sideband *sideband)
{
    struct pk_batch *batch = &writer->records.batch;
    PK_TRY(admit(writer, PK_RECORD_SIDEBAND, batch->sideband_count, sideband->event));
    struct pk_sideband *row = &batch->sideband[batch->sideband_count++];
    *row = *sideband;
    row->cpu = valid_cpu(row->cpu);
    row->flags |= lateness(writer, row->time_ns);
    return finish_record(writer, SAMPLE_BYTES);
}

struct pk_error *pk_writer_trace(struct pk_writer *writer, const struct pk_trace *trace)
{
    struct pk_batch *batch = &writer->records.batch;
    PK_TRY(admit(writer, PK_RECORD_TRACE, batch->trace_count, trace->event));
    struct pk_trace *row = &batch->traces[batch->trace_count++];
    *row = *trace;
    row->cpu = valid_cpu(row->cpu);
    row->flags |= row->flags & PK_TRACE_COMMENT ? 0 : lateness(writer, row->time_ns);
    row->payload = own_payload(writer, trace->payload);
    return finish_record(writer, SAMPLE_BYTES);
}

struct pk_error *pk_writer_loss(struct pk_writer *writer, const struct pk_loss *loss)
{
    struct pk_batch *batch = &writer->records.batch;
    PK_TRY(admit(writer, PK_RECORD_LOSS, batch->loss_count, loss->event));
    struct pk_loss *row = &batch->losses[batch->loss_count++];
    *row = *loss;
    row->cpu = valid_cpu(row->cpu);
    if (loss->what)
        row->what = own_payload(writer, (struct pk_bytes){loss->what, strlen(loss->what)}).data;
    return finish_record(writer, sizeof *loss);
}

void pk_writer_omit(struct pk_writer *writer, uint32_t unwanted)
{
    writer->omitted = unwanted;
}

static struct pk_batch without_columns(struct pk_batch batch, uint32_t unwanted)
{
    const struct pk_schema_table *samples = &pk_tables[PK_TABLE_SAMPLES];
    for (size_t i = 0; i < samples->column_count; i++)
        if (samples->columns[i].want & unwanted)
            memset((char *)&batch.samples + samples->columns[i].offset, 0, sizeof(void *));
    return batch;
}

struct pk_error *pk_records_encode(struct pk_encoder *encoder, const struct pk_batch *whole,
                                   uint32_t unwanted)
{
    pk_encoder_begin(encoder, PK_CHUNK_RECORDS);
    if (!pk_batch_measure(whole, &encoder->chunk, &encoder->cpus))
        return pk_error_no_memory();
    struct pk_batch batch = without_columns(*whole, unwanted);
    for (unsigned table = PK_FIRST_RECORDS; table < PK_TABLE_ORDER; table++)
        PK_TRY(pk_encoder_add(encoder, table, pk_batch_slice(&batch, table)));
    /* Records of one type need no order. */
    if (encoder->chunk.rows[PK_FIRST_RECORDS + batch.order[0]] != batch.order_count)
        PK_TRY(pk_encoder_add(encoder, PK_TABLE_ORDER, pk_batch_slice(&batch, PK_TABLE_ORDER)));
    return NULL;
}

static struct pk_error *write_batch(struct pk_writer *writer, const struct pk_batch *batch,
                                    uint32_t unwanted)
{
    if (!batch->order_count)
        return NULL;
    PK_TRY(pk_writer_begin_chunk(writer, PK_CHUNK_RECORDS));
    PK_TRY(pk_records_encode(&writer->encoder, batch, unwanted));
    return pk_writer_end_chunk(writer);
}

struct pk_error *pk_writer_write_records(struct pk_writer *writer, const struct pk_batch *batch)
{
    return write_batch(writer, batch, 0);
}

struct pk_error *pk_writer_write_own_records(struct pk_writer *writer)
{
    return write_batch(writer, &writer->records.batch,
                       writer->omitted | (writer->has_extras ? 0U : PK_WANT_EXTRAS));
}

void pk_writer_forget_records(struct pk_writer *writer)
{
    for (unsigned table = PK_FIRST_RECORDS; table < PK_TABLES; table++)
        *pk_batch_count(&writer->records.batch, table) = 0;
    pk_arena_clear(&writer->records.arena);
    writer->record_bytes = 0;
    writer->has_extras = false;
}
