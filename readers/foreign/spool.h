/* Keeping a stream's bytes, to read them again or out of order. */
#pragma once

#include "format/support/source.h"
#include "readers/foreign/packed.h"

/* Each copies the rest of `source` to a file, and gives that at its start. This one is in TMPDIR.
 */
struct pk_error *pk_spool(struct pk_source *source, int *fd);

/* The file is in memory. With `compress`, it is a zstd stream of the bytes. */
struct pk_error *pk_spool_in_memory(struct pk_source *source, bool compress, int *fd);

/* A seekable copy of a stream, compressed in memory. It starts zeroed, and must not move. */
struct pk_memory_spool {
    struct pk_source source;
    struct pk_packed packed;
    char *piece;
    size_t piece_number; /* of the one in `piece`, from 1 */
};

struct pk_error *pk_memory_spool_fill(struct pk_memory_spool *spool, struct pk_source *stream);
void pk_memory_spool_deinit(struct pk_memory_spool *spool);
