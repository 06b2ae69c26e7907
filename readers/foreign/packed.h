/* Bytes that wait in memory, compressed, because they may hold stack copies and no disk must. */
#pragma once

#include "format/support/vec.h"

enum {
    PK_PIECE_SIZE = 256 << 10
};

/* A row of pieces, each a zstd frame of up to PK_PIECE_SIZE bytes. A zeroed one is empty. */
struct pk_packed {
    PK_VEC(struct pk_bytes) pieces;
};

void pk_packed_deinit(struct pk_packed *packed);
void pk_packed_add(struct pk_packed *packed, struct pk_bytes bytes);

/* `buffer` has PK_PIECE_SIZE bytes. Returns how many the piece filled. */
size_t pk_packed_get(const struct pk_packed *packed, size_t piece, void *buffer);

/* Frees a piece that will not be read again. */
void pk_packed_drop(struct pk_packed *packed, size_t piece);
