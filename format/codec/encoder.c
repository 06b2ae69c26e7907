#include "format/codec/encoder.h"

#include <assert.h>
#include <zstd.h>

enum {
    TEXT_LEVEL = 6,
    PAYLOAD_LEVEL = 1,
    PLANE_LEVEL = 1,
    PLANE_LEAST_MATCH = 7,
    NOISE_HASH_LOG = 6,
    FAST_LEVEL = -200,
    LEAST_PLANE_BLOCK = 256, /* a shorter plane does not repay a Huffman table of its own */

    /* Estimates often miss on definitions, and trials on so many first rows cost little. */
    FEWEST_TRIAL_ROWS = 256,
    MOST_TRIAL_ROWS = 8192,
};

void pk_encoder_deinit(struct pk_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    pk_vec_free(&encoder->payload);
    pk_vec_free(&encoder->cpus);
    pk_vec_free(&encoder->raw);
    pk_vec_free(&encoder->coded);
}

void pk_encoder_begin(struct pk_encoder *encoder, enum pk_chunk_kind kind)
{
    encoder->chunk = (struct pk_chunk){.minor = PK_FORMAT_MINOR,
                                       .kind = kind,
                                       .flags = PK_CHUNK_REQUIRED,
                                       .first_ns = PK_NO_TIME,
                                       .last_ns = PK_NO_TIME};
    encoder->payload.count = encoder->cpus.count = 0;
}

/* How to compress a column. A block ends after `head` bytes, then every `plane` bytes. */
struct recipe {
    int level;
    size_t head, plane;
    bool is_noise; /* entropy coding does nearly all, so little is spent on finding matches */
};

/* Appends `raw` as one zstd frame. */
static struct pk_error *compress(struct pk_encoder *encoder, struct recipe recipe)
{
    size_t head = recipe.head, plane = recipe.plane;
    size_t size = encoder->raw.count;
    size_t bound = ZSTD_compressBound(size) + 64;
    if (!encoder->zstd)
        encoder->zstd = ZSTD_createCCtx();
    ZSTD_CCtx *zstd = encoder->zstd;
    if (!zstd || !pk_vec_try_reserve(&encoder->payload, encoder->payload.count + bound))
        return pk_error_no_memory();
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel,
                           encoder->fast ? FAST_LEVEL : recipe.level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, !encoder->fast);
    /* Short matches in a plane are chance, and cost more than the bytes that they replace. */
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, plane ? PLANE_LEAST_MATCH : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, recipe.is_noise ? NOISE_HASH_LOG : 0);
    ZSTD_CCtx_setPledgedSrcSize(zstd, size);

    ZSTD_outBuffer out = {encoder->payload.items + encoder->payload.count, bound, 0};
    ZSTD_inBuffer in = {encoder->raw.items, 0, 0};
    while (in.size < size) {
        in.size += !in.size && head ? head : plane < LEAST_PLANE_BLOCK ? size - in.size : plane;
        if (ZSTD_compressStream2(zstd, &out, &in, in.size < size ? ZSTD_e_flush : ZSTD_e_end))
            return pk_error_no_memory();
    }
    assert(in.pos == size);
    encoder->payload.count += out.pos;
    return NULL;
}

static struct pk_bytes bytes_at(const struct pk_schema_column *column, struct pk_values values,
                                size_t row)
{
    const void *value = values.first + row * values.stride;
    if (column->type == PK_COLUMN_BYTES)
        return *(const struct pk_bytes *)value;
    const char *text = *(const char *const *)value;
    return (struct pk_bytes){text, text ? strlen(text) : 0};
}

static struct pk_error *encode_bytes(struct pk_encoder *encoder, struct pk_entry *entry,
                                     const struct pk_schema_column *column, struct pk_values values)
{
    size_t total = 0;
    for (size_t row = 0; row < values.count; row++)
        total += bytes_at(column, values, row).size;
    if (!total)
        return NULL;
    if (!pk_vec_try_reserve(&encoder->raw, total + 5 * values.count))
        return pk_error_no_memory();
    uint8_t *at = encoder->raw.items;
    for (size_t row = 0; row < values.count; row++) {
        struct pk_bytes bytes = bytes_at(column, values, row);
        at = pk_put_varint(at, bytes.size);
        if (bytes.size)
            at = mempcpy(at, bytes.data, bytes.size);
    }
    assert(at <= encoder->raw.items + encoder->raw.capacity);
    entry->coding = PK_CODING_BYTES;
    encoder->raw.count = (size_t)(at - encoder->raw.items);
    return compress(
        encoder,
        (struct recipe){.level = entry->table < PK_FIRST_RECORDS ? TEXT_LEVEL : PAYLOAD_LEVEL});
}

#define GATHER(type, stride)           \
    for (size_t i = 0; i < count; i++) \
    block[i] = *(const type *)(values.first + (start + i) * (stride))

/* Widens the rows from `start` into `block`, and returns how many. */
PK_VECTORISED static size_t gather(uint64_t *restrict block, enum pk_column_type type,
                                   struct pk_values values, size_t start)
{
    size_t count = PK_MIN(values.count - start, (size_t)PK_CODING_BLOCK);
    if (type == PK_COLUMN_U8)
        GATHER(uint8_t, values.stride);
    else if (type == PK_COLUMN_U64)
        GATHER(uint64_t, values.stride);
    else if (values.stride == sizeof(uint32_t))
        GATHER(uint32_t, sizeof(uint32_t));
    else
        GATHER(uint32_t, values.stride);
    return count;
}

static bool is_constant(const struct pk_schema_column *column, struct pk_values values)
{
    size_t size = pk_column_size(column);
    if (values.stride == size)
        return memcmp(values.first, values.first + size, (values.count - 1) * size) == 0;
    for (size_t row = 1; row < values.count; row++)
        if (memcmp(values.first, values.first + row * values.stride, size) != 0)
            return false;
    return true;
}

/* Fills in the parameters that suit a column which starts with `head`. */
static void fit(struct pk_encoder *encoder, struct pk_entry *entry, struct pk_slice slice,
                const uint64_t *head, size_t count)
{
    entry->base = entry->coding == PK_CODING_PLAIN  ? 0
                  : entry->coding == PK_CODING_BACK ? slice.first_id
                                                    : head[0];
    entry->step = 0;
    if (pk_coding_has_lanes(entry->coding)) {
        pk_coder_init(&encoder->coder, entry, slice);
        entry->step = pk_coder_usual_step(&encoder->coder, head, count);
    }
}

/* Picks the coding under which the column's first values have the fewest significant bits. */
static void choose_coding(struct pk_encoder *encoder, struct pk_entry *entry, struct pk_slice slice,
                          const struct pk_schema_column *column, struct pk_values values)
{
    uint64_t head[PK_CODING_BLOCK] = {0};
    uint64_t trial[PK_CODING_BLOCK];
    size_t count = gather(head, column->type, values, 0);
    size_t fewest_bits = SIZE_MAX;
    struct pk_entry candidate = *entry;
    for (unsigned codings = column->codings | 1U << PK_CODING_PLAIN; codings;
         codings &= codings - 1) {
        candidate.coding = (enum pk_coding)__builtin_ctz(codings);
        fit(encoder, &candidate, slice, head, count);
        pk_coder_init(&encoder->coder, &candidate, slice);
        pk_coder_encode(&encoder->coder, memcpy(trial, head, count * sizeof *head), count);
        size_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits += trial[i] ? 64 - (size_t)__builtin_clzll(trial[i]) : 0;
        /* Later codings cost more to decode, so they must earn their place. */
        if (bits + bits / 32 < fewest_bits) {
            fewest_bits = bits;
            *entry = candidate;
        }
    }
}

PK_VECTORISED static size_t width_of(const uint64_t *values, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= values[i];
    return bits ? (71U - (size_t)__builtin_clzll(bits)) / 8 : 0;
}

/* Spreads values over `width` planes that begin `stride` bytes apart. */
PK_VECTORISED static void scatter(uint8_t *restrict planes, size_t stride, size_t width,
                                  const uint64_t *restrict values, size_t count)
{
    for (size_t start = 0; start < count; start += PK_CODING_BLOCK) {
        size_t end = PK_MIN(start + PK_CODING_BLOCK, count);
        for (size_t plane = 0; plane < width; plane++)
            for (size_t i = start; i < end; i++)
                planes[plane * stride + i] = (uint8_t)(values[i] >> 8 * plane);
    }
}

static struct pk_error *pack_with_palette(struct pk_encoder *encoder, enum pk_table_id table,
                                          size_t rows, size_t width)
{
    const struct pk_palette *palette = &encoder->palette;
    uint8_t *raw = encoder->raw.items;
    raw[0] = (uint8_t)width;
    raw[1] = (uint8_t)palette->size;
    size_t escaped = pk_palette_apply(palette, encoder->coded.items, rows, raw + 2);
    size_t listed = palette->size + escaped;
    assert(2 + rows + width * listed <= encoder->raw.capacity);
    scatter(raw + 2 + rows, listed, width, palette->values, palette->size);
    scatter(raw + 2 + rows + palette->size, listed, width, encoder->coded.items, escaped);
    encoder->raw.count = 2 + rows + width * listed;
    return compress(encoder,
                    (struct recipe){PLANE_LEVEL, 2 + rows, listed,
                                    .is_noise = table == PK_TABLE_SAMPLES && escaped > rows / 16});
}

static struct pk_error *pack_in_planes(struct pk_encoder *encoder, size_t rows, size_t width)
{
    scatter(encoder->raw.items, rows, width, encoder->coded.items, rows);
    encoder->raw.count = width * rows;
    return width ? compress(encoder, (struct recipe){.level = PLANE_LEVEL, .plane = rows}) : NULL;
}

/* With a palette if the entry asks for one and it may pay. */
static struct pk_error *pack(struct pk_encoder *encoder, struct pk_entry *entry, size_t rows)
{
    size_t width = width_of(encoder->coded.items, rows);
    if (!pk_vec_try_reserve(&encoder->raw, 2 + rows + width * (rows + PK_PALETTE_ESCAPE)))
        return pk_error_no_memory();
    /* Planes that are nearly all zeros compress to nothing, and sooner. */
    bool is_still = !width_of(encoder->coded.items + rows / 2, PK_MIN(rows - rows / 2, 256U));
    entry->has_palette = entry->has_palette && width > 1 && !is_still &&
                         pk_palette_choose(&encoder->palette, encoder->coded.items, rows);
    return entry->has_palette ? pack_with_palette(encoder, entry->table, rows, width)
                              : pack_in_planes(encoder, rows, width);
}

static struct pk_error *encode_as(struct pk_encoder *encoder, struct pk_entry *entry,
                                  struct pk_slice slice, enum pk_column_type type,
                                  struct pk_values values)
{
    pk_coder_init(&encoder->coder, entry, slice);
    for (size_t start = 0, count; start < values.count; start += count) {
        count = gather(encoder->coded.items + start, type, values, start);
        pk_coder_encode(&encoder->coder, encoder->coded.items + start, count);
    }
    return pack(encoder, entry, values.count);
}

/* Picks the coding, with or without a palette, under which the first rows really are smallest. */
static struct pk_error *choose_by_trial(struct pk_encoder *encoder, struct pk_entry *entry,
                                        struct pk_slice slice,
                                        const struct pk_schema_column *column,
                                        struct pk_values values)
{
    uint64_t head[PK_CODING_BLOCK] = {0};
    size_t count = gather(head, column->type, values, 0);
    values.count = PK_MIN(values.count, (size_t)MOST_TRIAL_ROWS);
    size_t start = encoder->payload.count, smallest = SIZE_MAX;
    struct pk_entry candidate = *entry;
    for (unsigned codings = column->codings | 1U << PK_CODING_PLAIN; codings;) {
        candidate.coding = (enum pk_coding)__builtin_ctz(codings);
        candidate.has_palette = !candidate.has_palette;
        fit(encoder, &candidate, slice, head, count);
        PK_TRY(encode_as(encoder, &candidate, slice, column->type, values));
        if (encoder->payload.count < smallest) {
            smallest = encoder->payload.count;
            *entry = candidate;
        }
        encoder->payload.count = start;
        if (!candidate.has_palette)
            codings &= codings - 1;
    }
    return NULL;
}

static struct pk_error *encode_integers(struct pk_encoder *encoder, struct pk_entry *entry,
                                        struct pk_slice slice,
                                        const struct pk_schema_column *column,
                                        struct pk_values values)
{
    if (is_constant(column, values)) {
        memcpy(&entry->base, values.first, pk_column_size(column));
        return NULL;
    }
    if (!pk_vec_try_reserve(&encoder->coded, values.count))
        return pk_error_no_memory();
    bool repays_trials = entry->table < PK_FIRST_RECORDS && values.count >= FEWEST_TRIAL_ROWS;
    if (!encoder->fast && repays_trials) {
        PK_TRY(choose_by_trial(encoder, entry, slice, column, values));
    } else if (!encoder->fast) {
        entry->has_palette = true;
        if (column->codings)
            choose_coding(encoder, entry, slice, column, values);
    }
    return encode_as(encoder, entry, slice, column->type, values);
}

struct pk_error *pk_encoder_add(struct pk_encoder *encoder, enum pk_table_id table,
                                struct pk_slice slice)
{
    struct pk_chunk *chunk = &encoder->chunk;
    assert(!chunk->rows[table]);
    assert(chunk->stored_size == encoder->payload.count);
    chunk->rows[table] = (uint32_t)slice.count;
    for (size_t index = 0; slice.count && index < pk_tables[table].column_count; index++) {
        const struct pk_schema_column *column = &pk_tables[table].columns[index];
        struct pk_values values = pk_slice_values(&pk_tables[table], slice, index);
        struct pk_entry entry = {.table = (uint8_t)table, .column = (uint8_t)index};
        if (!values.first)
            continue;
        encoder->raw.count = 0;
        PK_TRY(column->type >= PK_COLUMN_BYTES
                   ? encode_bytes(encoder, &entry, column, values)
                   : encode_integers(encoder, &entry, slice, column, values));
        entry.raw_size = (uint32_t)encoder->raw.count;
        entry.stored_size = (uint32_t)(encoder->payload.count - chunk->stored_size);
        chunk->stored_size = encoder->payload.count;
        chunk->raw_size += encoder->raw.count;
        assert(chunk->entry_count < PK_COUNT(chunk->entries));
        /* A column of zeros is left out. */
        if (entry.raw_size || entry.base || entry.coding != PK_CODING_PLAIN)
            chunk->entries[chunk->entry_count++] = entry;
    }
    if (PK_MAX(chunk->raw_size, chunk->stored_size) > PK_MAX_CHUNK_SIZE)
        return pk_fail("a chunk would pass the limit of %d bytes", PK_MAX_CHUNK_SIZE);
    return NULL;
}
