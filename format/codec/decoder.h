/* Decodes the columns of a chunk whose payload is loaded, and checks every value. */
#pragma once

#include "format/codec/unpacker.h"
#include "format/support/arena.h"

struct pk_decoder {
    struct ZSTD_DCtx_s *zstd;
    pk_u8_vec raw;
    struct pk_unpacker unpacker;
    struct pk_coder coder;
    uint32_t limits[PK_TABLES]; /* how many rows of each table an id may refer to */
};

void pk_decoder_deinit(struct pk_decoder *decoder);

/*
 * Fills the columns of `slice` whose bits are set in `columns`, as pk_decoder_columns()
 * gives them. Bytes and text go into `arena`. Bad content is PK_DAMAGED.
 */
struct pk_error *pk_decoder_read(struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                 enum pk_table_id table, uint32_t columns, struct pk_slice slice,
                                 struct pk_arena *arena);

/* The columns of `table` that `want` asks for, and those that their codings need. */
uint32_t pk_decoder_columns(const struct pk_chunk *chunk, enum pk_table_id table, uint32_t want);
