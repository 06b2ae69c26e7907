#include "format/codec/decoder.h"

#include <assert.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "format/support/cursor.h"

/* One column on its way into memory. */
struct job {
    const struct pk_chunk *chunk;
    const struct pk_schema_column *column;
    struct pk_entry entry;
    struct pk_slice slice;
    struct pk_values values;
};

void pk_decoder_deinit(struct pk_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    pk_vec_free(&decoder->raw);
}

static struct pk_error *malformed(const struct job *job, const char *fault)
{
    return pk_fail_damaged(job->chunk->offset, "column %u of %s %s in the chunk", job->entry.column,
                           pk_tables[job->entry.table].name, fault);
}

static struct pk_error *decompress(struct pk_decoder *decoder, const struct job *job, void *raw)
{
    if (!decoder->zstd)
        decoder->zstd = ZSTD_createDCtx();
    if (!decoder->zstd)
        return pk_error_no_memory();
    const uint8_t *stored = job->chunk->bytes + job->chunk->header_size + job->entry.payload_offset;
    size_t size = ZSTD_decompressDCtx(decoder->zstd, raw, job->entry.raw_size, stored,
                                      job->entry.stored_size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return pk_error_no_memory();
    return size == job->entry.raw_size ? NULL : malformed(job, "does not decompress");
}

static void store_bytes(const struct job *job, size_t row, struct pk_bytes bytes)
{
    void *value = job->values.first + row * job->values.stride;
    if (job->column->type == PK_COLUMN_BYTES)
        *(struct pk_bytes *)value = bytes;
    else
        *(const char **)value = bytes.data;
}

static struct pk_error *decode_bytes(struct pk_decoder *decoder, const struct job *job,
                                     struct pk_arena *arena)
{
    if (job->entry.coding != PK_CODING_BYTES)
        return malformed(job, "has the wrong coding");
    uint8_t *raw = pk_arena_try_alloc(arena, job->entry.raw_size + 1U);
    if (!raw)
        return pk_error_no_memory();
    PK_TRY(decompress(decoder, job, raw));
    struct pk_cursor cursor = pk_cursor_over(raw, job->entry.raw_size, 0);
    for (size_t row = 0; row < job->values.count; row++) {
        /* Once read, a length makes way for the NUL of the value before it. */
        uint8_t *length_at = raw + pk_cursor_offset(&cursor);
        uint64_t size = pk_cursor_varint(&cursor);
        const char *data = pk_cursor_take(&cursor, size);
        if (cursor.failed || size > PK_MAX_BYTES)
            return malformed(job, "has a bad length");
        *length_at = '\0';
        store_bytes(job, row, (struct pk_bytes){data, size});
    }
    raw[job->entry.raw_size] = '\0';
    return pk_cursor_left(&cursor) ? malformed(job, "has bytes to spare") : NULL;
}

/* Whether every value is from `least` to before `end`, which is at most 2^32. */
PK_VECTORISED static bool within(const uint64_t *block, size_t count, uint64_t least, uint64_t end)
{
    /* Subtracting is quicker than comparing: a value outside makes one of the two negative. */
    uint64_t signs = 0;
    for (size_t i = 0; i < count; i++)
        signs |= (block[i] - least) | (end - 1 - block[i]);
    return !(signs >> 63);
}

/* Whether the values of a column narrower than 64 bits are all valid. */
static bool in_range(const uint64_t *block, size_t count, const struct pk_schema_column *column,
                     const uint32_t *limits)
{
    uint64_t end = column->refers ? limits[column->refers]
                   : column->most ? column->most + 1ULL
                                  : 1ULL << 32;
    if (within(block, count, column->least, end))
        return true;
    for (size_t i = 0; column->optional && i < count; i++)
        if (block[i] != UINT32_MAX && (block[i] < column->least || block[i] >= end))
            return false;
    return column->optional;
}

/* Whether each value is below its own row's id, so that no chain loops. */
PK_VECTORISED static bool points_back(const uint64_t *block, size_t count, uint64_t first_id)
{
    uint64_t forward = 0;
    for (size_t i = 0; i < count; i++)
        forward |= block[i] >= first_id + i;
    return !forward;
}

static bool is_valid(const struct pk_decoder *decoder, const struct job *job, size_t start,
                     const uint64_t *block, size_t count)
{
    if (job->column->refers == job->entry.table)
        return points_back(block, count, job->slice.first_id + start);
    return job->column->type == PK_COLUMN_U64 ||
           in_range(block, count, job->column, decoder->limits);
}

#define STORE(type, stride)                                                      \
    do {                                                                         \
        for (size_t i = 0; repeats && i < count; i++)                            \
            memcpy(first + i * (stride), &(type){(type)block[0]}, sizeof(type)); \
        for (size_t i = 0; !repeats && i < count; i++)                           \
            memcpy(first + i * (stride), &(type){(type)block[i]}, sizeof(type)); \
    } while (0)

/* Fills `count` rows from `start` with the block, or with its first value if that `repeats`. */
PK_VECTORISED static void store(const struct job *job, size_t start, const uint64_t *restrict block,
                                size_t count, bool repeats)
{
    size_t stride = job->values.stride;
    char *restrict first = job->values.first + start * stride;
    if (job->column->type == PK_COLUMN_U8)
        STORE(uint8_t, 1);
    else if (stride == sizeof(uint32_t))
        STORE(uint32_t, sizeof(uint32_t));
    else if (job->column->type == PK_COLUMN_U32)
        STORE(uint32_t, stride);
    else if (stride == sizeof(uint64_t))
        STORE(uint64_t, sizeof(uint64_t));
    else
        STORE(uint64_t, stride);
}

static bool coding_fits(const struct pk_entry *entry)
{
    bool has_key =
        pk_tables[entry->table].has_lanes && entry->column > pk_coding_key_column(entry->coding);
    return entry->coding != PK_CODING_BYTES && (has_key || !pk_coding_has_lanes(entry->coding));
}

static struct pk_error *decode_block(struct pk_decoder *decoder, const struct job *job,
                                     size_t start, size_t count)
{
    uint64_t block[PK_CODING_BLOCK];
    /* Periods, events and flags seldom change, and then one value stands for the block. */
    bool repeats = pk_unpacker_repeats(&decoder->unpacker, count, block) &&
                   pk_coder_holds_still(&decoder->coder, block[0]);
    if (repeats)
        pk_unpacker_skip(&decoder->unpacker, count);
    else if (!pk_unpacker_take(&decoder->unpacker, block, count))
        return malformed(job, "has an index past its values");
    pk_coder_decode(&decoder->coder, block, repeats ? 1 : count);
    if (!is_valid(decoder, job, start, block, repeats ? 1 : count))
        return malformed(job, "has a value out of range");
    store(job, start, block, count, repeats);
    return NULL;
}

static struct pk_error *decode_integers(struct pk_decoder *decoder, const struct job *job)
{
    size_t rows = job->values.count;
    assert(job->values.first && job->column->type < PK_COLUMN_BYTES);
    if (!pk_vec_try_reserve(&decoder->raw, job->entry.raw_size + 1U))
        return pk_error_no_memory();
    if (job->entry.raw_size || job->entry.stored_size)
        PK_TRY(decompress(decoder, job, decoder->raw.items));
    if (!coding_fits(&job->entry) ||
        !pk_unpacker_init(&decoder->unpacker, &job->entry, decoder->raw.items, rows))
        return malformed(job, "has the wrong coding");
    pk_coder_init(&decoder->coder, &job->entry, job->slice);
    for (size_t start = 0; start < rows; start += PK_CODING_BLOCK)
        PK_TRY(decode_block(decoder, job, start, PK_MIN(rows - start, (size_t)PK_CODING_BLOCK)));
    return pk_unpacker_is_spent(&decoder->unpacker) ? NULL : malformed(job, "has values to spare");
}

struct pk_error *pk_decoder_read(struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                 enum pk_table_id table, uint32_t columns, struct pk_slice slice,
                                 struct pk_arena *arena)
{
    for (; slice.count && columns; columns &= columns - 1) {
        size_t index = (size_t)__builtin_ctz(columns);
        assert(index < pk_tables[table].column_count);
        const struct pk_entry *stored = pk_chunk_entry(chunk, table, index);
        struct job job = {
            .chunk = chunk,
            .column = &pk_tables[table].columns[index],
            .entry = stored ? *stored
                            : (struct pk_entry){.table = (uint8_t)table, .column = (uint8_t)index},
            .slice = slice,
            .values = pk_slice_values(&pk_tables[table], slice, index),
        };
        if (job.column->type < PK_COLUMN_BYTES)
            PK_TRY(decode_integers(decoder, &job));
        else if (stored)
            PK_TRY(decode_bytes(decoder, &job, arena));
        else
            for (size_t row = 0; row < slice.count; row++)
                store_bytes(&job, row, (struct pk_bytes){"", 0});
    }
    return NULL;
}

uint32_t pk_decoder_columns(const struct pk_chunk *chunk, enum pk_table_id table, uint32_t want)
{
    const struct pk_schema_table *schema = &pk_tables[table];
    uint32_t columns = 0;
    /* Downwards, since a key comes before the columns that it serves. */
    for (size_t index = schema->column_count; index--;) {
        uint32_t needed = schema->columns[index].want | schema->want;
        if ((want & needed) == needed)
            columns |= 1U << index;
        const struct pk_entry *entry = pk_chunk_entry(chunk, table, index);
        if (columns >> index & 1 && entry && schema->has_lanes &&
            pk_coding_has_lanes(entry->coding))
            columns |= 1U << pk_coding_key_column(entry->coding);
    }
    return columns;
}
