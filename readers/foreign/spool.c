#include "readers/foreign/spool.h"

#include <errno.h>
#include <sys/mman.h>

static struct pk_error *hand_over(int *spool, int *fd)
{
    if (lseek(*spool, 0, SEEK_SET) < 0)
        return pk_fail_errno(errno, "cannot rewind a temporary file");
    *fd = *spool;
    *spool = -1;
    return NULL;
}

struct pk_error *pk_spool(struct pk_source *source, int *fd)
{
    PK_AUTO_CLOSE int spool = -1;
    PK_TRY(pk_temporary_file(&spool));
    PK_TRY(pk_source_drain(source, spool));
    return hand_over(&spool, fd);
}

/* Empty at the end of the source. */
static struct pk_error *take_piece(struct pk_source *source, struct pk_bytes *piece)
{
    PK_TRY(pk_source_peek(source, PK_PIECE_SIZE, piece));
    piece->size = PK_MIN(piece->size, (size_t)PK_PIECE_SIZE);
    pk_source_consume(source, piece->size);
    return NULL;
}

struct pk_error *pk_spool_in_memory(struct pk_source *source, bool compress, int *fd)
{
    PK_AUTO_CLOSE int spool = memfd_create("pk-spool", MFD_CLOEXEC);
    for (int errnum = spool < 0 ? errno : 0;;) {
        if (errnum)
            return pk_fail_errno(errnum, "cannot hold the input in memory");
        struct pk_bytes piece;
        PK_TRY(take_piece(source, &piece));
        if (!piece.size)
            return hand_over(&spool, fd);
        PK_CLEANUP(pk_packed_deinit) struct pk_packed packed = {0};
        if (compress) {
            pk_packed_add(&packed, piece);
            piece = packed.pieces.items[0];
        }
        errnum = pk_write_all(spool, piece.data, piece.size);
    }
}

static struct pk_error *read_spool(void *context, void *buffer, size_t capacity, size_t *got)
{
    struct pk_memory_spool *spool = context;
    uint64_t position = pk_source_read_position(&spool->source);
    *got = 0;
    if (position >= spool->source.size)
        return NULL;
    size_t piece = position / PK_PIECE_SIZE, start = position % PK_PIECE_SIZE;
    if (spool->piece_number != piece + 1)
        pk_packed_get(&spool->packed, piece, spool->piece);
    spool->piece_number = piece + 1;
    size_t left = PK_MIN(PK_PIECE_SIZE - start, spool->source.size - position);
    *got = PK_MIN(capacity, left);
    memcpy(buffer, spool->piece + start, *got);
    return NULL;
}

struct pk_error *pk_memory_spool_fill(struct pk_memory_spool *spool, struct pk_source *stream)
{
    pk_source_init(&spool->source, -1);
    spool->source.seekable = true;
    spool->source.read = read_spool;
    spool->source.read_context = spool;
    spool->piece = pk_alloc(PK_PIECE_SIZE, 1);
    for (;;) {
        struct pk_bytes piece;
        PK_TRY(take_piece(stream, &piece));
        if (!piece.size)
            return NULL;
        pk_packed_add(&spool->packed, piece);
        spool->source.size += piece.size;
    }
}

void pk_memory_spool_deinit(struct pk_memory_spool *spool)
{
    pk_source_deinit(&spool->source);
    pk_packed_deinit(&spool->packed);
    free(spool->piece);
}
