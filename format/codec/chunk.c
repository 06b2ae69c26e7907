#include "format/codec/chunk.h"

#include <inttypes.h>

#include "format/support/cursor.h"
#include "format/support/hash.h"

enum {
    CHECKSUM_SIZE = 4,
    LONGEST_VARINT = 10,
    WITH_PALETTE = 8, /* added to a coding's number */
};

/* A fuzzer cannot forge checksums, so its builds pass them. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define FUZZING true
#else
#define FUZZING false
#endif

#define UPGRADE "; a newer pk reads it"

size_t pk_chunk_header_size(const uint8_t *prefix)
{
    uint32_t frame_size;
    memcpy(&frame_size, prefix + 4, sizeof frame_size);
    bool plausible = memcmp(prefix, PK_CHUNK_MAGIC, 4) == 0 &&
                     memcmp(prefix + 8, PK_CHUNK_SIGNATURE, 3) == 0 && frame_size >= 8 &&
                     frame_size <= PK_MAX_HEADER_SIZE - 8;
    return plausible ? frame_size + 8 : 0;
}

bool pk_chunk_checksum_holds(const uint8_t *header, size_t size)
{
    uint32_t checksum = XXH32(header, size - CHECKSUM_SIZE, 0);
    return memcmp(header + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE) == 0 || FUZZING;
}

uint64_t pk_chunk_hash(const void *payload, size_t size)
{
    return XXH3_64bits(payload, size);
}

bool pk_chunk_hash_holds(const struct pk_chunk *chunk)
{
    return pk_chunk_hash(chunk->bytes + chunk->header_size, chunk->stored_size) == chunk->hash ||
           FUZZING;
}

static bool holds_table(uint64_t kind, uint64_t table)
{
    uint64_t home = table < PK_FIRST_DEFINITION ? PK_CHUNK_RUN
                    : table < PK_FIRST_RECORDS  ? PK_CHUNK_DEFINITIONS
                                                : PK_CHUNK_RECORDS;
    return table > PK_TABLE_NONE && table < PK_TABLES && kind == home;
}

static struct pk_error *over_limit(const struct pk_chunk *chunk, const char *what, unsigned limit)
{
    return pk_fail("the chunk at byte %" PRIu64 " declares more than the limit of %u %s",
                   chunk->offset, limit, what);
}

struct directory {
    struct pk_cursor *cursor;
    uint64_t table, next_column; /* numbers rise */
    uint64_t stored_size;
};

static struct pk_error *parse_entry(struct pk_chunk *chunk, struct directory *directory)
{
    struct pk_cursor *cursor = directory->cursor;
    uint64_t label = pk_cursor_varint(cursor);
    uint64_t coding = pk_cursor_varint(cursor);
    struct pk_entry entry = {.base = pk_cursor_varint(cursor)};
    entry.step = pk_cursor_varint(cursor);
    uint64_t raw_size = pk_cursor_varint(cursor);
    uint64_t stored_size = pk_cursor_varint(cursor);
    uint64_t column = label >> 1;
    if (column < directory->next_column ||
        stored_size > chunk->stored_size - directory->stored_size)
        pk_cursor_fail(cursor);
    if (cursor->failed)
        return NULL;
    if (raw_size > PK_MAX_CHUNK_SIZE - chunk->raw_size)
        return over_limit(chunk, "raw bytes", PK_MAX_CHUNK_SIZE);

    entry.table = (uint8_t)directory->table;
    entry.column = (uint8_t)column;
    entry.has_palette = coding >= WITH_PALETTE && coding < WITH_PALETTE + PK_CODING_BYTES;
    coding -= entry.has_palette ? WITH_PALETTE : 0;
    entry.coding = (enum pk_coding)coding;
    entry.raw_size = (uint32_t)raw_size;
    entry.stored_size = (uint32_t)stored_size;
    entry.payload_offset = (uint32_t)directory->stored_size;
    directory->next_column = column + 1;
    directory->stored_size += stored_size;
    chunk->raw_size += raw_size;

    bool known = holds_table(chunk->kind, directory->table) &&
                 column < pk_tables[directory->table].column_count;
    if (known && coding < PK_CODINGS)
        chunk->entries[chunk->entry_count++] = entry;
    else if (known || label & 1)
        return pk_fail("the chunk at byte %" PRIu64 " has a required column (table %" PRIu64
                       ", column %" PRIu64 ") that this version cannot read" UPGRADE,
                       chunk->offset, directory->table, column);
    else
        chunk->has_unknown_columns = true;
    return NULL;
}

static struct pk_error *parse_directory(struct pk_chunk *chunk, struct pk_cursor *cursor)
{
    struct directory directory = {.cursor = cursor};
    for (uint64_t tables = pk_cursor_varint(cursor); tables && !cursor->failed; tables--) {
        uint64_t table = pk_cursor_varint(cursor);
        uint64_t rows = pk_cursor_varint(cursor);
        if (table <= directory.table || !rows)
            pk_cursor_fail(cursor);
        else if (rows > PK_MAX_CHUNK_ROWS)
            return over_limit(chunk, "rows in a table", PK_MAX_CHUNK_ROWS);
        else if (holds_table(chunk->kind, table))
            chunk->rows[table] = (uint32_t)rows;
        directory.table = table;
        directory.next_column = 0;
        for (uint64_t columns = pk_cursor_varint(cursor); columns && !cursor->failed; columns--)
            PK_TRY(parse_entry(chunk, &directory));
    }
    if (directory.stored_size != chunk->stored_size)
        pk_cursor_fail(cursor);
    return NULL;
}

static void parse_fields(struct pk_chunk *chunk, struct pk_cursor *cursor)
{
    uint64_t *leading[] = {&chunk->minor,
                           &chunk->kind,
                           &chunk->flags,
                           &chunk->numbers.run_tag,
                           &chunk->numbers.sequence,
                           &chunk->numbers.segment,
                           &chunk->numbers.definitions};
    for (size_t i = 0; i < PK_COUNT(leading); i++)
        *leading[i] = pk_cursor_varint(cursor);
    chunk->tail_start = (size_t)(cursor->at - chunk->bytes);
    chunk->stored_size = pk_cursor_varint(cursor);
    chunk->hash = pk_cursor_u64(cursor);
    chunk->first_ns = pk_cursor_varint(cursor) - 1;
    if (__builtin_add_overflow(chunk->first_ns, pk_cursor_varint(cursor), &chunk->last_ns))
        pk_cursor_fail(cursor);
    chunk->cpu_bytes = pk_cursor_varint(cursor);
    chunk->cpus_start = (size_t)(cursor->at - chunk->bytes);
    pk_cursor_take(cursor, chunk->cpu_bytes);
}

struct pk_error *pk_chunk_parse(struct pk_chunk *chunk, const uint8_t *header, uint64_t offset)
{
    *chunk = (struct pk_chunk){
        .offset = offset, .bytes = header, .header_size = pk_chunk_header_size(header)};
    unsigned major = header[PK_CHUNK_PREFIX_SIZE - 1];
    if (major != PK_FORMAT_MAJOR)
        return pk_fail(
            "the recording is in .pkd format %u, and this version reads format %d" UPGRADE, major,
            PK_FORMAT_MAJOR);
    struct pk_cursor cursor = pk_cursor_over(header, chunk->header_size - CHECKSUM_SIZE, offset);
    pk_cursor_take(&cursor, PK_CHUNK_PREFIX_SIZE);
    parse_fields(chunk, &cursor);
    if (!cursor.failed && chunk->stored_size > PK_MAX_CHUNK_SIZE)
        return over_limit(chunk, "stored bytes", PK_MAX_CHUNK_SIZE);
    if (chunk->kind >= PK_CHUNK_RUN && chunk->kind <= PK_CHUNK_END)
        PK_TRY(parse_directory(chunk, &cursor));
    else if (!cursor.failed && chunk->flags & PK_CHUNK_REQUIRED)
        return pk_fail("the chunk at byte %" PRIu64 " is of a required kind (%" PRIu64
                       ") that this version cannot read" UPGRADE,
                       offset, chunk->kind);
    return pk_cursor_check(&cursor, "a chunk's header");
}

const struct pk_entry *pk_chunk_entry(const struct pk_chunk *chunk, enum pk_table_id table,
                                      size_t column)
{
    for (size_t i = 0; i < chunk->entry_count; i++)
        if (chunk->entries[i].table == table && chunk->entries[i].column == column)
            return &chunk->entries[i];
    return NULL;
}

struct pk_extent pk_chunk_extent(const struct pk_chunk *chunk)
{
    struct pk_extent extent = {
        .first_ns = chunk->first_ns,
        .last_ns = chunk->last_ns,
        .cpus = chunk->bytes + chunk->cpus_start,
        .cpu_bytes = chunk->cpu_bytes,
        .some_lack_time = chunk->flags & PK_CHUNK_LACKS_TIME,
        .some_lack_cpu = chunk->flags & PK_CHUNK_LACKS_CPU,
        .has_comments = chunk->flags & PK_CHUNK_HAS_COMMENTS,
        .branch_count = chunk->rows[PK_TABLE_BRANCHES],
    };
    memcpy(extent.counts, &chunk->rows[PK_FIRST_RECORDS], sizeof extent.counts);
    return extent;
}

static uint8_t *put_varints(uint8_t *at, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at = pk_put_varint(at, values[i]);
    return at;
}

#define PUT_VARINTS(at, ...) \
    put_varints(at, (uint64_t[]){__VA_ARGS__}, PK_COUNT(((uint64_t[]){__VA_ARGS__})))

/* Writes up to the tail, with room for `tail_size` more bytes. NULL without memory. */
static uint8_t *begin_header(const struct pk_chunk *chunk, const struct pk_chunk_numbers *numbers,
                             size_t tail_size, pk_u8_vec *header)
{
    if (!pk_vec_try_reserve(header,
                            PK_CHUNK_PREFIX_SIZE + 7 * LONGEST_VARINT + tail_size + CHECKSUM_SIZE))
        return NULL;
    uint8_t *at = mempcpy(header->items, PK_CHUNK_MAGIC "size" PK_CHUNK_SIGNATURE, 11);
    *at++ = PK_FORMAT_MAJOR;
    return PUT_VARINTS(at, chunk->minor, chunk->kind, chunk->flags, numbers->run_tag,
                       numbers->sequence, numbers->segment, numbers->definitions);
}

static void end_header(uint8_t *end, pk_u8_vec *header)
{
    header->count = (size_t)(end - header->items) + CHECKSUM_SIZE;
    uint32_t frame_size = (uint32_t)header->count - 8;
    memcpy(header->items + 4, &frame_size, sizeof frame_size);
    uint32_t checksum = XXH32(header->items, header->count - CHECKSUM_SIZE, 0);
    memcpy(end, &checksum, CHECKSUM_SIZE);
}

static uint8_t *put_directory(uint8_t *at, const struct pk_chunk *chunk)
{
    uint8_t *table_count = at++;
    *table_count = 0;
    const struct pk_entry *entry = chunk->entries;
    for (unsigned table = 0; table < PK_TABLES; table++) {
        if (!chunk->rows[table])
            continue;
        ++*table_count;
        at = PUT_VARINTS(at, table, chunk->rows[table], 0);
        uint8_t *column_count = at - 1;
        for (; entry < chunk->entries + chunk->entry_count && entry->table == table; entry++) {
            ++*column_count;
            at = PUT_VARINTS(at, entry->column * 2U + 1,
                             entry->coding + (entry->has_palette ? WITH_PALETTE : 0U), entry->base,
                             entry->step, entry->raw_size, entry->stored_size);
        }
    }
    return at;
}

bool pk_chunk_format(const struct pk_chunk *chunk, const pk_u8_vec *cpus, pk_u8_vec *header)
{
    size_t varints = 6 + 3 * PK_TABLES + 6 * chunk->entry_count;
    uint8_t *at =
        begin_header(chunk, &chunk->numbers, varints * LONGEST_VARINT + cpus->count, header);
    if (!at)
        return false;
    at = pk_put_varint(at, chunk->stored_size);
    at = mempcpy(at, &chunk->hash, sizeof chunk->hash);
    at = PUT_VARINTS(at, chunk->first_ns + 1, chunk->last_ns - chunk->first_ns, cpus->count);
    if (cpus->count)
        at = mempcpy(at, cpus->items, cpus->count);
    end_header(put_directory(at, chunk), header);
    return true;
}

bool pk_chunk_renumber(const struct pk_chunk *chunk, const struct pk_chunk_numbers *numbers,
                       pk_u8_vec *header)
{
    size_t tail_size = chunk->header_size - CHECKSUM_SIZE - chunk->tail_start;
    uint8_t *at = begin_header(chunk, numbers, tail_size, header);
    if (at)
        end_header(mempcpy(at, chunk->bytes + chunk->tail_start, tail_size), header);
    return at;
}

uint64_t pk_chunk_fingerprint(const struct pk_chunk *chunk, uint64_t seed)
{
    return XXH3_64bits_withSeed(chunk->bytes + chunk->tail_start,
                                chunk->header_size - CHECKSUM_SIZE - chunk->tail_start, seed);
}

bool pk_chunk_hold(const struct pk_chunk *chunk, pk_held_chunks *held)
{
    size_t size = chunk->header_size + chunk->stored_size;
    uint8_t *copy = pk_vec_try_reserve(held, held->count + 1) ? malloc(size) : NULL;
    if (!copy)
        return false;
    pk_prefault(copy, size);
    held->items[held->count++] =
        (struct pk_held_chunk){memcpy(copy, chunk->bytes, size), chunk->offset};
    return true;
}

void pk_held_chunks_clear(pk_held_chunks *held)
{
    pk_vec_each(chunk, held)
        free(chunk->bytes);
    pk_vec_free(held);
}
