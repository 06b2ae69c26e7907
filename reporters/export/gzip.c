/* The header and the checksum are made here, which leaves the job only what cannot be shared. */
#include "reporters/export/gzip.h"

#include <endian.h>

enum {
    WINDOW_BITS = -15, /* and no header */
    MEMORY_LEVEL = 8,
    BLOCK_SIZE = 64 << 10,
    JOB_SIZE = 256 << 10,
};

static void compress_plain(struct pk_job *job, size_t core)
{
    (void)core;
    struct pk_gzip *gzip = (struct pk_gzip *)job;
    z_stream *stream = &gzip->stream;
    stream->next_in = (const Bytef *)gzip->plain.text.items;
    stream->avail_in = (uInt)gzip->plain.text.count;
    do {
        stream->next_out = (Bytef *)pk_output_claim(&gzip->packed, BLOCK_SIZE);
        stream->avail_out = BLOCK_SIZE;
        deflate(stream, gzip->flush);
        gzip->packed.text.count -= stream->avail_out;
    } while (!stream->avail_out);
    gzip->plain.text.count = 0;
}

void pk_gzip_init(struct pk_gzip *gzip)
{
    /* RFC 1952: the magic, deflate, no flags, no time, the fastest level, Unix. */
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 3};
    *gzip = (struct pk_gzip){.job.run = compress_plain,
                             .flush = Z_NO_FLUSH,
                             .plain = PK_OUTPUT_IN_MEMORY,
                             .packed = PK_OUTPUT_IN_MEMORY};
    pk_output_bytes(&gzip->packed, header, sizeof header);
    pk_must(deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                         Z_DEFAULT_STRATEGY) == Z_OK);
}

void pk_gzip_deinit(struct pk_gzip *gzip)
{
    pk_job_cancel(&gzip->job);
    deflateEnd(&gzip->stream);
    pk_output_deinit(&gzip->plain);
    pk_output_deinit(&gzip->packed);
}

/* Leaves the job idle, with the text to compress. */
static void hand_over(struct pk_gzip *gzip, struct pk_output *plain, struct pk_output *out)
{
    if (plain->text.count)
        gzip->crc =
            (uint32_t)crc32_z(gzip->crc, (const Bytef *)plain->text.items, plain->text.count);
    gzip->size += (uint32_t)plain->text.count;
    pk_job_wait(&gzip->job);
    pk_output_take(out, &gzip->packed);
    struct pk_output empty = gzip->plain;
    gzip->plain = *plain;
    *plain = empty;
}

void pk_gzip_add(struct pk_gzip *gzip, struct pk_output *plain, struct pk_output *out)
{
    if (plain->text.count < JOB_SIZE)
        return;
    hand_over(gzip, plain, out);
    pk_job_submit(&gzip->job);
}

void pk_gzip_finish(struct pk_gzip *gzip, struct pk_output *plain, struct pk_output *out)
{
    hand_over(gzip, plain, out);
    gzip->flush = Z_FINISH;
    compress_plain(&gzip->job, 0);
    const uint32_t trailer[] = {htole32(gzip->crc), htole32(gzip->size)};
    pk_output_bytes(&gzip->packed, trailer, sizeof trailer);
    pk_output_take(out, &gzip->packed);
}
