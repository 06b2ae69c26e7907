#include "readers/foreign/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    XZ_MEMORY_LIMIT = 1 << 30,
    FREE_BYTES = 128 << 20, /* these may come from any number of stored bytes */
    RATIO_LIMIT = 1000,     /* just under the most that gzip can do */
};

/* One call of a library: how much it took and gave, and whether a member ended there. */
struct step {
    struct pk_bytes in;
    void *out;
    size_t capacity, taken, given;
    bool at_boundary;
    bool window_too_large;
};

struct codec {
    const char *name, *magic;
    size_t magic_size;
    bool (*run)(struct pk_decompressor *decompressor, struct step *step);
};

struct pk_decompressor {
    const struct codec *codec;
    struct pk_source *packed;
    struct pk_source plain;
    uint64_t given_bytes;
    bool at_boundary, damaged;
    ZSTD_DCtx *zstd;
    z_stream gzip;
    lzma_stream xz;
};

static bool run_zstd(struct pk_decompressor *decompressor, struct step *step)
{
    if (!decompressor->zstd)
        pk_must((decompressor->zstd = ZSTD_createDCtx()));
    ZSTD_inBuffer in = {step->in.data, step->in.size, 0};
    ZSTD_outBuffer out = {step->out, step->capacity, 0};
    size_t hint = ZSTD_decompressStream(decompressor->zstd, &out, &in);
    pk_must(ZSTD_getErrorCode(hint) != ZSTD_error_memory_allocation);
    step->taken = in.pos;
    step->given = out.pos;
    step->at_boundary = !hint;
    step->window_too_large = ZSTD_getErrorCode(hint) == ZSTD_error_frameParameter_windowTooLarge;
    return !ZSTD_isError(hint);
}

static bool run_gzip(struct pk_decompressor *decompressor, struct step *step)
{
    z_stream *stream = &decompressor->gzip;
    if (!stream->state)
        pk_must(inflateInit2(stream, MAX_WBITS + 16) == Z_OK);
    stream->next_in = (Bytef *)step->in.data;
    stream->avail_in = (uInt)PK_MIN(step->in.size, UINT32_MAX);
    stream->next_out = step->out;
    stream->avail_out = (uInt)PK_MIN(step->capacity, UINT32_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    pk_must(status != Z_MEM_ERROR);
    step->taken = (size_t)((const char *)stream->next_in - step->in.data);
    step->given = (size_t)(stream->next_out - (Bytef *)step->out);
    step->at_boundary = status == Z_STREAM_END;
    return (step->at_boundary ? inflateReset(stream) : status) == Z_OK || status == Z_BUF_ERROR;
}

static bool run_xz(struct pk_decompressor *decompressor, struct step *step)
{
    lzma_stream *stream = &decompressor->xz;
    if (!stream->internal)
        pk_must(lzma_stream_decoder(stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) == LZMA_OK);
    stream->next_in = (const uint8_t *)step->in.data;
    stream->avail_in = step->in.size;
    stream->next_out = step->out;
    stream->avail_out = step->capacity;
    lzma_ret status = lzma_code(stream, step->in.size ? LZMA_RUN : LZMA_FINISH);
    pk_must(status != LZMA_MEM_ERROR);
    step->taken = step->in.size - stream->avail_in;
    step->given = step->capacity - stream->avail_out;
    step->at_boundary = status == LZMA_STREAM_END;
    step->window_too_large = status == LZMA_MEMLIMIT_ERROR;
    return status == LZMA_OK || step->at_boundary;
}

/* A bomb would otherwise be searched for records, or spooled in TMPDIR, to its end. */
static struct pk_error *check_limits(const struct pk_decompressor *decompressor,
                                     const struct step *step)
{
    const char *name = decompressor->codec->name;
    if (step->window_too_large)
        return pk_fail("the %s stream's window is past the limit; if you trust it, decompress it "
                       "first",
                       name);
    if (decompressor->given_bytes > FREE_BYTES &&
        decompressor->given_bytes / RATIO_LIMIT > decompressor->packed->offset)
        return pk_fail("the %s stream grows past the limit of %d times its size; if you trust it, "
                       "pipe it through `%s -dc`",
                       name, RATIO_LIMIT, name);
    return NULL;
}

static struct pk_error *read_plain(void *context, void *buffer, size_t capacity, size_t *got)
{
    struct pk_decompressor *decompressor = context;
    for (*got = 0; !*got && !decompressor->damaged;) {
        struct step step = {.out = buffer, .capacity = capacity};
        PK_TRY(pk_source_peek(decompressor->packed, 1, &step.in));
        if (!step.in.size && decompressor->at_boundary)
            break;
        bool good = decompressor->codec->run(decompressor, &step);
        pk_source_consume(decompressor->packed, step.taken);
        decompressor->given_bytes += step.given;
        PK_TRY(check_limits(decompressor, &step));
        *got = step.given;
        decompressor->at_boundary = step.at_boundary;
        decompressor->damaged = !good || (!step.in.size && !step.given && !step.at_boundary);
    }
    return NULL;
}

struct pk_decompressor *pk_decompressor_create(struct pk_source *packed, struct pk_bytes head)
{
    static const struct codec codecs[] = {
        {"zstd", "\x28\xb5\x2f\xfd", 4, run_zstd},
        {"zstd", "\x50\x2a\x4d\x18", 4, run_zstd}, /* pzstd begins with a skippable frame */
        {"gzip", "\x1f\x8b\x08", 3, run_gzip},
        {"xz", "\xfd\x37zXZ", 6, run_xz},
    };
    for (const struct codec *codec = codecs; codec < codecs + PK_COUNT(codecs); codec++) {
        if (head.size < codec->magic_size ||
            memcmp(head.data, codec->magic, codec->magic_size) != 0)
            continue;
        struct pk_decompressor *decompressor = PK_NEW(struct pk_decompressor);
        decompressor->codec = codec;
        decompressor->packed = packed;
        pk_source_init(&decompressor->plain, -1);
        decompressor->plain.read = read_plain;
        decompressor->plain.read_context = decompressor;
        return decompressor;
    }
    return NULL;
}

void pk_decompressor_destroy(struct pk_decompressor *decompressor)
{
    if (!decompressor)
        return;
    ZSTD_freeDCtx(decompressor->zstd);
    inflateEnd(&decompressor->gzip);
    lzma_end(&decompressor->xz);
    pk_source_deinit(&decompressor->plain);
    free(decompressor);
}

struct pk_source *pk_decompressor_source(struct pk_decompressor *decompressor)
{
    return &decompressor->plain;
}

struct pk_error *pk_decompressor_damage(const struct pk_decompressor *decompressor)
{
    if (!decompressor || !decompressor->damaged)
        return NULL;
    return pk_fail_damaged(decompressor->packed->offset, "the %s stream is cut or damaged",
                           decompressor->codec->name);
}
