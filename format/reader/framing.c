#include "format/reader/framing.h"

#include <inttypes.h>

#include "format/stream.h"

enum {
    MAGIC_SIZE = 4,
    SIGNATURE_AT = 8
};

bool pk_looks_like_pkd(struct pk_bytes head)
{
    /* Either mark will do, so that one flipped bit does not make a recording foreign. */
    if (head.size >= PK_CHUNK_PREFIX_SIZE && head.data[SIGNATURE_AT + 3] == PK_FORMAT_MAJOR &&
        memcmp(head.data + SIGNATURE_AT, PK_CHUNK_SIGNATURE, 3) == 0)
        return true;
    return head.size &&
           memcmp(head.data, PK_CHUNK_MAGIC, PK_MIN(head.size, (size_t)MAGIC_SIZE)) == 0;
}

bool pk_holds_pkd_chunk(struct pk_bytes head)
{
    const char *end = head.data + head.size;
    for (const char *at = head.data;
         (at = memmem(at, (size_t)(end - at), PK_CHUNK_MAGIC, MAGIC_SIZE)); at++)
        if (end - at >= PK_CHUNK_PREFIX_SIZE && pk_chunk_header_size((const uint8_t *)at))
            return true;
    return false;
}

uint64_t pk_chunk_record_count(const struct pk_chunk *chunk)
{
    uint64_t count = 0;
    for (unsigned type = 0; type < PK_RECORD_TYPES; type++)
        count += chunk->rows[PK_FIRST_RECORDS + type];
    return count;
}

static void skip_damaged(struct pk_framing *framing, struct pk_error *cause, size_t size,
                         uint64_t records)
{
    if (framing->recovering)
        pk_error_free(cause);
    pk_damage_add(framing->damage, framing->recovering ? NULL : cause, size, records);
    pk_source_consume(framing->source, size);
    framing->recovering = true;
    framing->state = PK_FRAMING_NO_CHUNK;
}

static struct pk_error *cut_short(struct pk_framing *framing, struct pk_bytes bytes)
{
    framing->cut = true;
    return pk_fail_damaged(framing->source->offset + bytes.size, "the recording is cut short");
}

struct pk_error *pk_framing_load(struct pk_framing *framing)
{
    if (framing->state != PK_FRAMING_HEADER)
        return NULL;
    struct pk_chunk *chunk = &framing->chunk;
    struct pk_bytes bytes;
    PK_TRY(pk_source_peek(framing->source, chunk->header_size + chunk->stored_size, &bytes));
    chunk->bytes = (const uint8_t *)bytes.data;
    bool whole = bytes.size >= chunk->header_size + chunk->stored_size;
    if (whole && pk_chunk_hash_holds(chunk)) {
        framing->state = PK_FRAMING_LOADED;
        return NULL;
    }
    if (!whole && framing->source->is_growing) {
        pk_source_consume(framing->source, bytes.size);
        framing->state = PK_FRAMING_NO_CHUNK;
        return NULL;
    }
    framing->bytes_rejected += PK_MIN(bytes.size, chunk->stored_size);
    /* The search resumes inside the payload: a cut chunk may have another run appended to it. */
    struct pk_error *cause = whole ? pk_fail_damaged(chunk->offset, "a chunk's content is damaged")
                                   : cut_short(framing, bytes);
    skip_damaged(framing, cause, chunk->header_size, pk_chunk_record_count(chunk));
    return NULL;
}

/* In a file, an unwanted payload is passed unread when a chunk follows it. */
static struct pk_error *jump_over_payload(struct pk_framing *framing)
{
    struct pk_source *source = framing->source;
    const struct pk_chunk *chunk = &framing->chunk;
    struct pk_bytes next;
    pk_source_seek(source, chunk->offset + chunk->header_size + chunk->stored_size);
    PK_TRY(pk_source_peek(source, PK_CHUNK_PREFIX_SIZE, &next));
    if (next.size >= PK_CHUNK_PREFIX_SIZE && pk_chunk_header_size((const uint8_t *)next.data))
        framing->state = PK_FRAMING_NO_CHUNK;
    else
        pk_source_seek(source, chunk->offset);
    return NULL;
}

static struct pk_error *leave_chunk(struct pk_framing *framing)
{
    if (framing->state == PK_FRAMING_HEADER && framing->source->seekable && !framing->verify_all)
        PK_TRY(jump_over_payload(framing));
    PK_TRY(pk_framing_load(framing));
    if (framing->state == PK_FRAMING_LOADED)
        pk_source_consume(framing->source, framing->chunk.header_size + framing->chunk.stored_size);
    framing->state = PK_FRAMING_NO_CHUNK;
    return NULL;
}

/* How many of these bytes, which begin no good header, come before one that might. */
static size_t distance_to_candidate(struct pk_bytes bytes)
{
    const char *found = memmem(bytes.data + 1, bytes.size - 1, PK_CHUNK_MAGIC, MAGIC_SIZE);
    if (found)
        return (size_t)(found - bytes.data);
    return bytes.size > MAGIC_SIZE ? bytes.size - (MAGIC_SIZE - 1) : 1;
}

/* Parses a header here, or returns the PK_DAMAGED reason why there is none. */
static struct pk_error *try_header(struct pk_framing *framing, struct pk_bytes *bytes)
{
    uint64_t offset = framing->source->offset;
    if (bytes->size < PK_CHUNK_PREFIX_SIZE && pk_looks_like_pkd(*bytes))
        return cut_short(framing, *bytes);
    size_t size =
        bytes->size < PK_CHUNK_PREFIX_SIZE ? 0 : pk_chunk_header_size((const uint8_t *)bytes->data);
    if (!size)
        return pk_fail_damaged(offset, "no chunk begins where one should");
    PK_TRY(pk_source_peek(framing->source, size, bytes));
    if (bytes->size < size && distance_to_candidate(*bytes) + MAGIC_SIZE > bytes->size)
        return cut_short(framing, *bytes);
    if (bytes->size < size || !pk_chunk_checksum_holds((const uint8_t *)bytes->data, size)) {
        framing->bytes_rejected += size;
        return pk_fail_damaged(offset, "a chunk's header is damaged");
    }
    return pk_chunk_parse(&framing->chunk, (const uint8_t *)bytes->data, offset);
}

/* Whether the chunk here, of which this much is known, was not all written when reading began. */
static bool is_unwritten(const struct pk_source *source, uint64_t size)
{
    return source->is_growing && source->seekable && source->offset + size > source->size;
}

struct pk_error *pk_framing_next(struct pk_framing *framing)
{
    PK_TRY(leave_chunk(framing));
    for (;;) {
        struct pk_bytes bytes;
        PK_TRY(pk_source_peek(framing->source, PK_CHUNK_PREFIX_SIZE, &bytes));
        if (!bytes.size || is_unwritten(framing->source, PK_CHUNK_PREFIX_SIZE))
            return NULL;
        /* False chunks that overlap would make the search quadratic. */
        if (framing->bytes_rejected > 4 * (framing->source->offset + PK_MAX_CHUNK_SIZE))
            return pk_fail("by byte %" PRIu64 " there are too many false chunks to search through",
                           framing->source->offset);
        struct pk_error *error = try_header(framing, &bytes);
        if (!error)
            break;
        if (error->status != PK_DAMAGED)
            return error;
        if (framing->cut && framing->source->is_growing) {
            pk_error_free(error);
            return NULL;
        }
        skip_damaged(framing, error, distance_to_candidate(bytes), 0);
    }
    if (is_unwritten(framing->source, framing->chunk.header_size + framing->chunk.stored_size))
        return NULL;
    framing->state = PK_FRAMING_HEADER;
    framing->recovering = framing->cut = false;
    return NULL;
}
