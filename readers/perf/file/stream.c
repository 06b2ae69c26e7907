#include "readers/perf/file/stream.h"

#include <ctype.h>
#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "readers/perf/file/own_records.h"
#include "readers/perf/file/simpleperf.h"

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    LONG_HEADER_SIZE = HEADER_SIZE + 8, /* as much as any record needs to state its extent */
    TYPE_LIMIT = 1 << 16,
    STRAY_LIMIT = 64 << 10,
    INFLATE_STEP = 128 << 10,
    FULL_PAYLOAD_SIZE = UINT16_MAX - 32, /* or a little more, by perf's version */
    ZSTD_BLOCK_HEADER_SIZE = 3,
    RECORDS_TO_BE_SURE = 4,
    SEARCH_SPAN = RECORDS_TO_BE_SURE << 16, /* holds that many of any size */
};

/* How far a sequence of records has been read. */
struct walk {
    size_t wanted;    /* bytes that it takes to go on */
    uint64_t to_skip; /* of a payload that is not decoded */
    bool lost;        /* the next bytes are no record */
    bool nested;      /* inside other records, which have the offsets */
};

struct stream {
    struct pk_perf_session *session;
    ZSTD_DCtx *zstd; /* one compression stream runs through all the compressed records */
    pk_u8_vec inflated;
    struct walk inner;
    bool inside_block; /* zstd awaits the rest of one */
    bool last_full;    /* the last compressed record had room for no more */
    bool inside_round; /* no round has ended since that record */
    pk_u8_vec joined;  /* the pieces so far of a record that simpleperf split */
};

static struct pk_error *walk_records(struct stream *stream, struct walk *walk,
                                     struct pk_cursor *input);

static void stream_deinit(struct stream *stream)
{
    ZSTD_freeDCtx(stream->zstd);
    pk_vec_free(&stream->inflated);
    pk_vec_free(&stream->joined);
}

/* Walks the whole records in `buffer`, and leaves it what remains. */
static struct pk_error *walk_nested(struct stream *stream, struct walk *walk, pk_u8_vec *buffer,
                                    uint64_t offset)
{
    struct pk_cursor input = pk_cursor_over(buffer->items, buffer->count, offset);
    input.swap = stream->session->header.swap;
    walk->nested = true;
    PK_TRY(walk_records(stream, walk, &input));
    if (walk->lost)
        return pk_fail_damaged(offset, "a compressed or split record holds something else");
    buffer->count = pk_cursor_left(&input);
    if (buffer->count)
        memmove(buffer->items, input.at, buffer->count);
    return NULL;
}

static struct pk_error *inflate(struct stream *stream, struct pk_perf_record *record)
{
    uint64_t offset = pk_cursor_offset(&record->body) - HEADER_SIZE;
    struct pk_cursor data = record->body;
    if (record->type == PK_PERF_COMPRESSED_2)
        data = pk_cursor_split(&record->body, pk_cursor_u64(&record->body));
    PK_TRY(pk_cursor_check(&data, "a compressed record"));
    if (!stream->zstd)
        pk_must((stream->zstd = ZSTD_createDCtx()));
    ZSTD_inBuffer in = {data.at, pk_cursor_left(&data), 0};
    stream->last_full = in.size >= FULL_PAYLOAD_SIZE;
    stream->inside_round = true;
    for (bool full = true; full || in.pos < in.size;) {
        pk_u8_vec *buffer = &stream->inflated;
        pk_vec_reserve(buffer, buffer->count + INFLATE_STEP);
        ZSTD_outBuffer out = {buffer->items + buffer->count, INFLATE_STEP, 0};
        size_t status = ZSTD_decompressStream(stream->zstd, &out, &in);
        pk_must(ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation);
        if (ZSTD_isError(status))
            return pk_fail_damaged(offset, "a compressed record is corrupt (%s)",
                                   ZSTD_getErrorName(status));
        stream->inside_block = status && status != ZSTD_BLOCK_HEADER_SIZE;
        buffer->count += out.pos;
        full = out.pos == out.size;
        PK_TRY(walk_nested(stream, &stream->inner, buffer, offset));
    }
    return NULL;
}

static struct pk_error *join(struct stream *stream, const struct pk_perf_record *piece)
{
    uint64_t offset = pk_cursor_offset(&piece->body) - HEADER_SIZE;
    if (piece->type == PK_SIMPLEPERF_SPLIT) {
        pk_vec_append(&stream->joined, piece->body.at, pk_cursor_left(&piece->body));
        return stream->joined.count > PK_PERF_SECTION_LIMIT
                   ? pk_fail_damaged(offset, "a split record is larger than the limit of %d bytes",
                                     PK_PERF_SECTION_LIMIT)
                   : NULL;
    }
    PK_TRY(walk_nested(stream, &(struct walk){0}, &stream->joined, offset));
    return stream->joined.count ? pk_fail_damaged(offset, "a split record lacks a piece") : NULL;
}

static struct pk_error *take_own_record(struct stream *stream, struct walk *walk,
                                        struct pk_perf_record *record)
{
    bool compressed = record->type == PK_PERF_COMPRESSED || record->type == PK_PERF_COMPRESSED_2;
    bool piece = record->type == PK_SIMPLEPERF_SPLIT || record->type == PK_SIMPLEPERF_SPLIT_END;
    if ((compressed && walk->nested) || (piece && walk->nested && walk != &stream->inner))
        return pk_fail_damaged(pk_cursor_offset(&record->body), "records are nested too deeply");
    if (compressed)
        return inflate(stream, record);
    if (piece)
        return join(stream, record);
    stream->inside_round &= record->type != PK_PERF_ROUND_END;
    if (record->type == PK_PERF_AUXTRACE) {
        struct pk_cursor body = record->body;
        walk->to_skip = pk_cursor_u64(&body);
    }
    return pk_perf_read_own_record(stream->session, record);
}

/*
 * Reads the header at `input`, and returns the size of the record with any payload that must be
 * read with it; 0 if it is no record. Asks for more when the header is not all there.
 */
static uint64_t measure(struct pk_cursor input, struct pk_perf_record *record)
{
    record->type = pk_cursor_u32(&input);
    record->misc = pk_cursor_u16(&input);
    uint64_t size = pk_cursor_u16(&input);
    if (input.failed)
        return HEADER_SIZE;
    if (record->type >= PK_SIMPLEPERF_FIRST)
        size |= (uint64_t)record->misc << 16;
    if (!record->type || record->type >= TYPE_LIMIT || size < HEADER_SIZE)
        return 0;
    /* perf's tracing data follows its record; old simpleperf's is inside. */
    if (record->type == PK_PERF_TRACING_DATA && size <= LONG_HEADER_SIZE)
        size += pk_cursor_u32(&input);
    return size <= PK_PERF_SECTION_LIMIT ? size : 0;
}

/* Gives the decoder all the whole kernel records in a row at `input`, if there are any. */
static struct pk_error *push_kernel_records(struct stream *stream, struct pk_cursor *input)
{
    struct pk_cursor ahead = *input;
    struct pk_perf_record first = pk_perf_record_take(&ahead);
    return pk_perf_is_kernel_record(&first)
               ? pk_perf_decoder_push_leading(pk_perf_session_decoder(stream->session), input)
               : NULL;
}

/* Reads every whole record, and stops `input` before the first that is not. */
static struct pk_error *walk_records(struct stream *stream, struct walk *walk,
                                     struct pk_cursor *input)
{
    for (;;) {
        uint64_t skipped = PK_MIN(walk->to_skip, pk_cursor_left(input));
        pk_cursor_take(input, skipped);
        walk->to_skip -= skipped;
        PK_TRY(push_kernel_records(stream, input));
        struct pk_perf_record record;
        walk->wanted = measure(*input, &record);
        walk->lost = !walk->wanted;
        if (walk->lost || walk->wanted > pk_cursor_left(input))
            return NULL;
        record.body = pk_cursor_split(input, walk->wanted);
        pk_cursor_take(&record.body, HEADER_SIZE);
        PK_TRY(take_own_record(stream, walk, &record));
    }
}

/* Text that shared the pipe, or padding. A record's header always has both zeros and others. */
static bool is_stray(struct pk_bytes bytes)
{
    size_t zeros = 0;
    size_t text = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        zeros += !byte;
        text += byte >= ' ' || isspace(byte) || byte == '\033';
    }
    return zeros == bytes.size || (text == bytes.size && (text > 1 || bytes.data[0] == '\n'));
}

/* What the source holds before `end`: `wanted` bytes or more, if there are as many. */
static struct pk_error *look_ahead(const struct stream *stream, struct pk_source *source,
                                   size_t wanted, uint64_t end, struct pk_cursor *input)
{
    struct pk_bytes bytes = pk_perf_file_map_peek(&stream->session->map, source, wanted);
    if (!bytes.size)
        PK_TRY(pk_source_peek(source, wanted, &bytes));
    *input = pk_cursor_over(bytes.data, PK_MIN(bytes.size, end - source->offset), source->offset);
    input->swap = stream->session->header.swap;
    return NULL;
}

/* Reads records until the input or `end` is reached, or what comes next is not a whole record. */
static struct pk_error *read_records(struct stream *stream, struct walk *walk,
                                     struct pk_source *source, uint64_t end)
{
    *walk = (struct walk){.wanted = HEADER_SIZE};
    for (bool more = true; more && !walk->lost;) {
        size_t wanted = walk->to_skip ? 1 : walk->wanted;
        struct pk_cursor input;
        PK_TRY(look_ahead(stream, source, wanted, end, &input));
        more = pk_cursor_left(&input) >= wanted;
        PK_TRY(walk_records(stream, walk, &input));
        pk_source_seek(source, pk_cursor_offset(&input));
    }
    return NULL;
}

/* Whether kernel records follow one another here, for long enough to rule out chance. */
static bool looks_like_records(struct pk_cursor input, bool at_end)
{
    for (unsigned count = 0; count < RECORDS_TO_BE_SURE; count++) {
        if (at_end && count && !pk_cursor_left(&input))
            break;
        struct pk_perf_record record = pk_perf_record_take(&input);
        size_t size = pk_cursor_left(&record.body);
        bool from_kernel = record.type && record.type < PERF_RECORD_MAX && size;
        if (input.failed || size % sizeof(uint64_t) ||
            !(from_kernel || (record.type == PK_PERF_ROUND_END && !size)))
            return false;
    }
    return true;
}

/* Moves the source past damage, to the next records or else to the end. */
static struct pk_error *find_records(const struct stream *stream, struct pk_source *source,
                                     uint64_t end)
{
    for (;;) {
        struct pk_cursor input;
        PK_TRY(look_ahead(stream, source, 2 * SEARCH_SPAN, end, &input));
        bool at_end = pk_cursor_left(&input) < 2 * SEARCH_SPAN;
        size_t kept = at_end ? 0 : SEARCH_SPAN;
        while (pk_cursor_left(&input) > kept && !looks_like_records(input, at_end))
            pk_cursor_u8(&input);
        pk_source_seek(source, pk_cursor_offset(&input));
        if (at_end || pk_cursor_left(&input) > kept)
            return NULL;
    }
}

static void warn_of_stray_bytes(struct pk_perf_header *header, size_t count)
{
    PK_AUTO_FREE char *warning =
        pk_format("ignored %zu stray byte%s after the last record", count, count == 1 ? "" : "s");
    pk_perf_header_add_fact(header, PK_FACT_WARNING, warning);
}

/*
 * What does not fit a compressed record stays in perf's compressor until more records come, and
 * perf ends without asking for it.
 */
static struct pk_error *end_compressed(struct stream *stream, uint64_t offset)
{
    if (!stream->inflated.count && !stream->inside_block)
        return NULL;
    if (!stream->last_full || (stream->session->header.pipe && stream->inside_round))
        return pk_fail_damaged(offset, "the compressed perf data is cut short");
    stream->session->unflushed = true;
    return NULL;
}

/* Deals with bytes that are no whole record. `done` says that no more can be read. */
static struct pk_error *pass_leftover(struct stream *stream, const struct walk *walk,
                                      struct pk_source *source, uint64_t end, bool *done)
{
    struct pk_perf_header *header = &stream->session->header;
    uint64_t offset = source->offset;
    struct pk_cursor rest;
    PK_TRY(look_ahead(stream, source, STRAY_LIMIT, end, &rest));
    size_t size = pk_cursor_left(&rest);
    *done = true;
    if (!size) {
        bool cut = walk->to_skip || (end != UINT64_MAX && offset < end);
        return cut ? pk_fail_damaged(offset, "the perf data is cut short")
                   : end_compressed(stream, offset);
    }
    if (header->pipe && size < STRAY_LIMIT &&
        is_stray((struct pk_bytes){(const char *)rest.at, size})) {
        warn_of_stray_bytes(header, size);
        return end_compressed(stream, offset);
    }
    if (!walk->lost)
        return pk_fail_damaged(offset, "the perf data is cut inside a record");
    if (stream->zstd)
        return pk_fail_damaged(offset, "the compressed perf data is lost from the damage");
    pk_source_seek(source, offset + 1);
    PK_TRY(find_records(stream, source, end));
    pk_perf_header_add_damage(
        header, pk_fail_damaged(offset, "skipped %" PRIu64 " bytes of damaged perf data",
                                source->offset - offset));
    *done = false;
    return NULL;
}

struct pk_error *pk_perf_stream_read(struct pk_perf_session *session, struct pk_source *source,
                                     uint64_t size)
{
    PK_CLEANUP(stream_deinit) struct stream stream = {.session = session};
    uint64_t end = source->offset + PK_MIN(size, UINT64_MAX - source->offset);
    for (bool done = false; !done;) {
        struct walk walk;
        PK_TRY(read_records(&stream, &walk, source, end));
        PK_TRY(pass_leftover(&stream, &walk, source, end, &done));
    }
    return NULL;
}
