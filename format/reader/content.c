/* Decodes what RUN and RECORDS chunks hold, and checks that their tables agree. */
#include "format/reader/reader.h"
#include "format/stream.h"

static struct pk_error *decode_all(struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                   enum pk_table_id table, void *rows, struct pk_arena *arena)
{
    return pk_decoder_read(decoder, chunk, table, pk_decoder_columns(chunk, table, 0),
                           (struct pk_slice){rows, chunk->rows[table], 0}, arena);
}

struct pk_error *pk_reader_decode_run(struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                      struct pk_run_store *store)
{
    if (chunk->rows[PK_TABLE_RUN] != 1 || chunk->rows[PK_TABLE_EVENTS] > PK_MAX_EVENTS ||
        chunk->rows[PK_TABLE_FACTS] > PK_MAX_FACTS)
        return pk_fail_damaged(chunk->offset, "a run's description has the wrong number of rows");
    if (!pk_vec_try_extend(&store->events, chunk->rows[PK_TABLE_EVENTS]) ||
        !pk_vec_try_extend(&store->facts, chunk->rows[PK_TABLE_FACTS]))
        return pk_error_no_memory();
    pk_run_store_publish(store);
    PK_TRY(decode_all(decoder, chunk, PK_TABLE_RUN, &store->run, &store->arena));
    PK_TRY(decode_all(decoder, chunk, PK_TABLE_EVENTS, store->events.items, &store->arena));
    return decode_all(decoder, chunk, PK_TABLE_FACTS, store->facts.items, &store->arena);
}

static uint32_t columns_to_decode(const struct pk_chunk *chunk, enum pk_table_id table,
                                  uint32_t want)
{
    uint32_t columns = pk_decoder_columns(chunk, table, want);
    for (size_t i = 0; want & PK_WANT_SPARSE && i < pk_tables[table].column_count; i++)
        if (pk_tables[table].columns[i].want & (PK_WANT_EXTRAS | PK_WANT_BRANCHES) &&
            !pk_chunk_entry(chunk, table, i))
            columns &= ~(1U << i);
    return columns;
}

static struct pk_error *decode_table(struct pk_batch_store *store, struct pk_decoder *decoder,
                                     const struct pk_chunk *chunk, enum pk_table_id table,
                                     uint32_t want)
{
    uint32_t columns = columns_to_decode(chunk, table, want);
    if (!columns && table != PK_TABLE_SAMPLES)
        return NULL;
    /* One row at least, so that a wanted array is never NULL. */
    if (!pk_batch_store_reserve(store, table, columns, PK_MAX(chunk->rows[table], 1U)))
        return pk_error_no_memory();
    *pk_batch_count(&store->batch, table) = chunk->rows[table];
    return pk_decoder_read(decoder, chunk, table, columns, pk_batch_slice(&store->batch, table),
                           &store->arena);
}

/* Without an order table the records follow one another by type. */
static struct pk_error *imply_order(struct pk_batch_store *store, const struct pk_chunk *chunk)
{
    struct pk_batch *batch = &store->batch;
    if (!pk_batch_store_reserve(store, PK_TABLE_ORDER, 1, pk_chunk_record_count(chunk)))
        return pk_error_no_memory();
    for (unsigned type = 0; type < PK_RECORD_TYPES; type++) {
        memset(batch->order + batch->order_count, (int)type, chunk->rows[PK_FIRST_RECORDS + type]);
        batch->order_count += chunk->rows[PK_FIRST_RECORDS + type];
    }
    return NULL;
}

static bool order_agrees(const struct pk_batch *batch, const struct pk_chunk *chunk)
{
    for (unsigned type = 0; type < PK_RECORD_TYPES; type++)
        if (pk_count_bytes(batch->order, batch->order_count, (uint8_t)type) !=
            chunk->rows[PK_FIRST_RECORDS + type])
            return false;
    return true;
}

static bool branches_agree(const struct pk_batch *batch)
{
    uint64_t total = 0;
    for (size_t i = 0; batch->samples.branch_count && i < batch->samples.count; i++)
        total += batch->samples.branch_count[i];
    return total == batch->branches.count;
}

static struct pk_error *check_extent(const struct pk_batch *batch, const struct pk_chunk *chunk)
{
    PK_CLEANUP(pk_vec_free) pk_u8_vec cpus = {0};
    struct pk_chunk found = {0};
    if (!pk_batch_measure(batch, &found, &cpus))
        return pk_error_no_memory();
    bool agrees =
        found.first_ns == chunk->first_ns && found.last_ns == chunk->last_ns &&
        found.flags == (chunk->flags & PK_CHUNK_EXTENT_FLAGS) && cpus.count == chunk->cpu_bytes &&
        (!cpus.count || memcmp(cpus.items, chunk->bytes + chunk->cpus_start, cpus.count) == 0);
    return agrees ? NULL
                  : pk_fail_damaged(chunk->offset,
                                    "the times or CPUs differ from those in the header");
}

struct pk_error *pk_records_decode(struct pk_batch_store *store, uint32_t want,
                                   const uint32_t limits[PK_FIRST_RECORDS],
                                   struct pk_decoder *decoder, const struct pk_chunk *chunk)
{
    const struct pk_batch *batch = &store->batch;
    store->batch = (struct pk_batch){0};
    pk_arena_clear(&store->arena);
    memcpy(decoder->limits, limits, PK_FIRST_RECORDS * sizeof *limits);
    for (unsigned table = PK_FIRST_RECORDS; table < PK_TABLES; table++)
        PK_TRY(decode_table(store, decoder, chunk, table, want));
    if (want & PK_WANT_ORDER && !chunk->rows[PK_TABLE_ORDER])
        PK_TRY(imply_order(store, chunk));
    else if (want & PK_WANT_ORDER && !order_agrees(batch, chunk))
        return pk_fail_damaged(chunk->offset, "the order disagrees with the records in the chunk");
    if (want & PK_WANT_BRANCHES && !branches_agree(batch))
        return pk_fail_damaged(chunk->offset,
                               "the branches disagree with the samples in the chunk");
    return want & PK_WANT_VERIFIED ? check_extent(batch, chunk) : NULL;
}

void pk_reader_trade_batch(struct pk_reader *reader, struct pk_batch_store *store)
{
    struct pk_batch_store spare = *store;
    *store = reader->records;
    reader->records = spare;
}

bool pk_reader_repeat_samples(struct pk_reader *reader, const uint32_t *copies)
{
    return pk_batch_store_repeat_samples(&reader->records, copies);
}

/* `checked` is NULL, or the limits under which the store has the chunk already. */
static struct pk_error *decode_records(struct pk_reader *reader, uint32_t want,
                                       const uint32_t *checked)
{
    const struct pk_chunk *chunk = reader->chunk;
    if (chunk->numbers.definitions > pk_segment_accepted(&reader->segment))
        return pk_fail_damaged(chunk->offset, "definitions are missing for the chunk");
    uint32_t limits[PK_FIRST_RECORDS];
    memcpy(limits, reader->segment.rows, sizeof limits);
    limits[PK_TABLE_EVENTS] = (uint32_t)reader->run.events.count;
    for (size_t table = 0; checked && table < PK_COUNT(limits); table++)
        checked = checked[table] <= limits[table] ? checked : NULL;
    if (checked)
        return NULL;
    reader->records.batch = (struct pk_batch){0};
    PK_TRY(pk_reader_load(reader, &chunk));
    return chunk ? pk_records_decode(&reader->records, want, limits, &reader->decoder, chunk)
                 : NULL;
}

struct pk_error *pk_reader_batch(struct pk_reader *reader, uint32_t want, struct pk_batch **batch)
{
    *batch = &reader->records.batch;
    **batch = (struct pk_batch){0};
    if (reader->want & PK_WANT_VERIFIED)
        want = PK_WANT_RECORDS | PK_WANT_VERIFIED;

    const struct pk_chunk *chunk = reader->chunk;
    bool has_records = chunk && !reader->chunk_is_new && chunk->kind == PK_CHUNK_RECORDS;
    struct pk_decoded_ahead *ahead = reader->segment.ahead;
    const uint32_t *checked = has_records && ahead ? ahead->take_records(ahead, want) : NULL;
    if (!checked)
        PK_TRY(pk_reader_load(reader, &chunk));
    if (!chunk || !has_records)
        return NULL;
    PK_TRY(pk_reader_absorb(reader, pk_segment_decode(&reader->segment, &reader->decoder), NULL));
    if (reader->want & PK_WANT_SETTLED)
        PK_TRY(pk_reader_settle(reader));
    struct pk_error *error = reader->chunk ? decode_records(reader, want, checked) : NULL;
    if (error || !reader->chunk)
        **batch = (struct pk_batch){0};
    return error ? pk_reader_absorb(reader, error, PK_TAKE(reader->chunk)) : NULL;
}
