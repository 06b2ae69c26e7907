/* Builds one chunk at a time: picks each column's coding, and compresses it. */
#pragma once

#include "format/codec/coding.h"
#include "format/codec/palette.h"

struct pk_encoder {
    struct pk_chunk chunk;
    pk_u8_vec payload, cpus;
    bool fast;

    struct ZSTD_CCtx_s *zstd;
    pk_u8_vec raw;
    pk_u64_vec coded;
    struct pk_coder coder;
    struct pk_palette palette;
};

void pk_encoder_deinit(struct pk_encoder *encoder);

void pk_encoder_begin(struct pk_encoder *encoder, enum pk_chunk_kind kind);

/* Adds a table. Tables come in the order of their numbers. */
struct pk_error *pk_encoder_add(struct pk_encoder *encoder, enum pk_table_id table,
                                struct pk_slice slice);
