#include "readers/foreign/packed.h"

#include <zstd.h>

void pk_packed_deinit(struct pk_packed *packed)
{
    for (size_t i = 0; i < packed->pieces.count; i++)
        pk_packed_drop(packed, i);
    pk_vec_free(&packed->pieces);
}

void pk_packed_add(struct pk_packed *packed, struct pk_bytes bytes)
{
    size_t room = ZSTD_compressBound(bytes.size);
    PK_AUTO_FREE char *scratch = malloc(room);
    pk_must(scratch);
    size_t size = ZSTD_compress(scratch, room, bytes.data, bytes.size, 1);
    pk_must(!ZSTD_isError(size));
    pk_vec_push(&packed->pieces, {memcpy(pk_alloc(size, 1), scratch, size), size});
}

size_t pk_packed_get(const struct pk_packed *packed, size_t piece, void *buffer)
{
    struct pk_bytes frame = packed->pieces.items[piece];
    size_t size = ZSTD_decompress(buffer, PK_PIECE_SIZE, frame.data, frame.size);
    pk_must(!ZSTD_isError(size));
    return size;
}

void pk_packed_drop(struct pk_packed *packed, size_t piece)
{
    free((void *)PK_TAKE(packed->pieces.items[piece].data));
}
