#include "format/reader/segment.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

enum {
    FEW_ROWS = 1 << 11,
    USUAL_ROWS = 1 << 19, /* of stacks in a busy segment */
};

/* ---- Tables ---- */

void pk_definitions_deinit(struct pk_definition_tables *tables)
{
    for (size_t table = 0; table < PK_COUNT(tables->arrays); table++)
        free(tables->arrays[table].items);
    *tables = (struct pk_definition_tables){0};
}

/* Growing a table copies it, while room that is never used costs nothing. */
static size_t rows_to_reserve(enum pk_table_id table, size_t needed)
{
    bool is_bulk =
        table == PK_TABLE_FRAMES || table == PK_TABLE_STACKS || table == PK_TABLE_DETAILS;
    return is_bulk && needed > FEW_ROWS ? PK_MAX(needed, (size_t)USUAL_ROWS) : needed;
}

bool pk_definitions_reserve(struct pk_definition_tables *tables, uint32_t want,
                            const uint32_t rows[PK_FIRST_RECORDS])
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        struct pk_array *array = &tables->arrays[table];
        if (rows[table] <= PK_MAX(array->capacity, 1U) || !(want & pk_tables[table].want))
            continue;
        size_t row_size = pk_tables[table].row_size;
        if (!pk_grow(&array->items, &array->capacity, rows_to_reserve(table, rows[table]),
                     row_size))
            return false;
        memset(array->items, 0, row_size);
        if (table == PK_TABLE_STRINGS)
            ((struct pk_bytes *)array->items)->data = "";
    }
    return true;
}

struct pk_error *pk_definitions_decode(const struct pk_definition_tables *tables, uint32_t want,
                                       uint32_t which, const uint32_t first[PK_FIRST_RECORDS],
                                       struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                       struct pk_arena *strings)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        size_t end = decoder->limits[table] = first[table] + chunk->rows[table];
        uint32_t columns = pk_decoder_columns(chunk, table, want);
        if (!columns || !chunk->rows[table] || !(which >> table & 1))
            continue;
        assert(first[table] >= 1 && end <= tables->arrays[table].capacity);
        char *rows = tables->arrays[table].items;
        size_t row_size = pk_tables[table].row_size;
        size_t fresh = PK_MIN(PK_MAX(first[table], tables->used[table]), end);
        pk_prefault(rows + fresh * row_size, (end - fresh) * row_size);
        if (columns != (1U << pk_tables[table].column_count) - 1)
            memset(rows + fresh * row_size, 0, (end - fresh) * row_size);
        struct pk_slice slice = {rows + first[table] * row_size, chunk->rows[table], first[table]};
        PK_TRY(pk_decoder_read(decoder, chunk, table, columns, slice, strings));
    }
    return NULL;
}

/* ---- The segment ---- */

static void publish(struct pk_segment *segment)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        const void *rows = segment->tables.arrays[table].items;
        pk_dictionary_set(&segment->dictionary, table, rows,
                          rows ? segment->rows_decoded[table] : 0);
    }
    segment->dictionary.placement_index = &segment->biases;
}

void pk_segment_reset(struct pk_segment *segment)
{
    if (segment->ahead)
        segment->ahead->end_segment(segment->ahead);
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        uint32_t *used = &segment->tables.used[table];
        *used = PK_MAX(*used, segment->rows_decoded[table]);
        segment->rows[table] = segment->rows_decoded[table] = 1;
    }
    segment->row_total = segment->byte_total = segment->frames_after.count = 0;
    segment->broken = segment->decoding = false;
    pk_held_chunks_clear(&segment->waiting);
    pk_arena_clear(&segment->strings);
    pk_map_clear(&segment->biases);
    pk_chains_forget(&segment->depths);
    publish(segment);
}

void pk_segment_deinit(struct pk_segment *segment)
{
    pk_vec_free(&segment->frames_after);
    pk_held_chunks_clear(&segment->waiting);
    pk_definitions_deinit(&segment->tables);
    pk_arena_deinit(&segment->strings);
    pk_map_deinit(&segment->biases);
    pk_chains_deinit(&segment->depths);
    *segment = (struct pk_segment){.want = segment->want, .ahead = segment->ahead};
}

static struct pk_error *index_placements(struct pk_segment *segment, uint32_t first)
{
    const struct pk_dictionary *dictionary = &segment->dictionary;
    for (uint32_t id = first; id < dictionary->placement_count; id++) {
        const struct pk_placement *placement = &dictionary->placements[id];
        uint64_t key = pk_pair(placement->space, placement->object);
        if (placement->bias && !pk_map_try_put(&segment->biases, key, placement->bias))
            return pk_error_no_memory();
    }
    return NULL;
}

/* Goes back to how things stood before the chunk, and returns `error`. */
static struct pk_error *break_at(struct pk_segment *segment, const struct pk_chunk *chunk,
                                 struct pk_error *error)
{
    memcpy(segment->rows, segment->rows_decoded, sizeof segment->rows);
    segment->frames_after.count = chunk->numbers.definitions;
    segment->broken = true;
    return error;
}

static struct pk_error *decode_rows(struct pk_segment *segment, struct pk_decoder *decoder,
                                    const struct pk_chunk *chunk)
{
    if (pk_segment_has_ahead(segment, chunk))
        return NULL;
    uint32_t ends[PK_FIRST_RECORDS] = {0};
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        ends[table] = segment->rows_decoded[table] + chunk->rows[table];
    if (!pk_definitions_reserve(&segment->tables, segment->want, ends))
        return pk_error_no_memory();
    return pk_definitions_decode(&segment->tables, segment->want, UINT32_MAX, segment->rows_decoded,
                                 decoder, chunk, &segment->strings);
}

static struct pk_error *decode_chunk(struct pk_segment *segment, struct pk_decoder *decoder,
                                     const struct pk_chunk *chunk)
{
    uint32_t first_placement = segment->dictionary.placement_count;
    struct pk_error *error = decode_rows(segment, decoder, chunk);
    for (unsigned table = PK_FIRST_DEFINITION; !error && table < PK_FIRST_RECORDS; table++)
        segment->rows_decoded[table] += chunk->rows[table];
    publish(segment);
    if (error)
        return break_at(segment, chunk, error);
    PK_TRY(pk_chains_check(&segment->depths, &segment->dictionary));
    return index_placements(segment, first_placement);
}

struct pk_error *pk_segment_accept(struct pk_segment *segment, struct pk_decoder *decoder,
                                   const struct pk_chunk *chunk)
{
    assert(!segment->broken && chunk->numbers.definitions == pk_segment_accepted(segment));
    if (segment->rows[PK_TABLE_DETAILS] + chunk->rows[PK_TABLE_DETAILS] >
        segment->rows[PK_TABLE_FRAMES] + chunk->rows[PK_TABLE_FRAMES]) {
        segment->broken = true;
        return pk_fail_damaged(chunk->offset, "there are more details than frames in the chunk");
    }
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        segment->rows[table] += chunk->rows[table];
        segment->row_total += chunk->rows[table];
    }
    segment->byte_total += PK_MAX(chunk->raw_size, chunk->header_size + chunk->stored_size);
    if (segment->row_total > PK_MAX_SEGMENT_ROWS || segment->byte_total > PK_MAX_SEGMENT_SIZE)
        return pk_fail("at byte %" PRIu64
                       " a segment's definitions pass the limit of %d rows or %d bytes",
                       chunk->offset, PK_MAX_SEGMENT_ROWS, PK_MAX_SEGMENT_SIZE);
    if (!pk_vec_try_push(&segment->frames_after, segment->rows[PK_TABLE_FRAMES]))
        return pk_error_no_memory();
    if (!(segment->want & PK_WANT_DICTIONARY))
        return NULL;
    if (segment->decoding)
        return decode_chunk(segment, decoder, chunk);
    struct pk_chunk held = *chunk;
    held.stored_size = segment->skimmed ? 0 : chunk->stored_size;
    return pk_chunk_hold(&held, &segment->waiting) ? NULL : pk_error_no_memory();
}

static struct pk_error *fetch_payload(const struct pk_source *file, struct pk_held_chunk *held,
                                      struct pk_chunk *chunk)
{
    uint8_t *bytes = reallocarray(held->bytes, chunk->header_size + chunk->stored_size, 1);
    if (!bytes)
        return pk_error_no_memory();
    chunk->bytes = held->bytes = bytes;
    ssize_t size = pread(file->fd, bytes + chunk->header_size, chunk->stored_size,
                         (off_t)(file->origin + chunk->offset + chunk->header_size));
    if (size < 0)
        return pk_fail_errno(errno, "cannot read");
    if ((size_t)size < chunk->stored_size || !pk_chunk_hash_holds(chunk))
        return pk_fail_damaged(chunk->offset, "a chunk's content is damaged");
    return NULL;
}

static struct pk_error *decode_held(struct pk_segment *segment, struct pk_decoder *decoder,
                                    struct pk_held_chunk *held)
{
    struct pk_chunk chunk;
    PK_TRY(pk_chunk_parse(&chunk, held->bytes, held->offset));
    struct pk_error *error = segment->skimmed && !pk_segment_has_ahead(segment, &chunk)
                                 ? fetch_payload(segment->skimmed, held, &chunk)
                                 : NULL;
    return error ? break_at(segment, &chunk, error) : decode_chunk(segment, decoder, &chunk);
}

struct pk_error *pk_segment_decode(struct pk_segment *segment, struct pk_decoder *decoder)
{
    struct pk_error *error = NULL;
    for (size_t i = 0; !error && i < segment->waiting.count; i++)
        error = decode_held(segment, decoder, &segment->waiting.items[i]);
    pk_held_chunks_clear(&segment->waiting);
    segment->decoding = true;
    return error;
}

bool pk_segment_is_settled(const struct pk_segment *segment, uint64_t definitions)
{
    return !definitions || definitions > pk_segment_accepted(segment) ||
           segment->rows[PK_TABLE_DETAILS] >= segment->frames_after.items[definitions - 1];
}
