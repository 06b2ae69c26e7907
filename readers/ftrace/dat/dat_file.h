/* The layout of a trace.dat of version 6 or 7, as trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5) give
 * it. */
#pragma once

#include <zstd.h>

#include "format/support/source.h"
#include "readers/ftrace/dat/tracing_data.h"

#define PK_DAT_MAX_SECTION_BYTES (256U << 20)

/* One CPU's pages in one buffer, or a latency tracer's text. */
struct pk_dat_stream {
    uint32_t cpu;
    uint32_t page_size;
    uint64_t offset, size;
    bool compressed; /* it is a count of chunks, and the chunks */
};

enum pk_dat_compression {
    PK_DAT_UNCOMPRESSED,
    PK_DAT_ZSTD,
    PK_DAT_ZLIB,
};

/* Its texts last until pk_dat_file_deinit(), and are NULL when the file has none. */
struct pk_dat_file {
    struct pk_source *source; /* seekable */
    struct pk_tracing_data data;
    PK_VEC(struct pk_dat_stream) streams;
    bool holds_text; /* the one stream is text */

    const char *uname, *clock;
    uint32_t cpu_count;
    uint64_t time_offset_ns;
    uint32_t tsc_multiplier, tsc_shift; /* 0 unless the times are cycles to convert */
    uint64_t dropped;                   /* events that found the buffer full */

    enum pk_dat_compression compression;
    ZSTD_DCtx *zstd;
    pk_u8_vec packed, head, sections[PK_TRACING_SECTIONS];
    struct pk_arena arena;
};

/* `file` is zeroed but for its source. */
struct pk_error *pk_dat_file_read(struct pk_dat_file *file);
void pk_dat_file_deinit(struct pk_dat_file *file);

/* Fills `bytes` with `size` bytes, or as many as the file has there. */
struct pk_error *pk_dat_read_some(const struct pk_dat_file *file, uint64_t offset, uint64_t size,
                                  pk_u8_vec *bytes);

/* The same as a cursor, but fewer bytes are damage. */
struct pk_error *pk_dat_read(const struct pk_dat_file *file, uint64_t offset, uint64_t size,
                             pk_u8_vec *bytes, struct pk_cursor *cursor);

/* Decompresses the chunk at `*offset`, which may hold `limit` bytes, and moves past it. */
struct pk_error *pk_dat_read_chunk(struct pk_dat_file *file, uint64_t *offset, size_t limit,
                                   pk_u8_vec *bytes);

/* A place in a stream. Zeroed but for the stream, it is the start. */
struct pk_dat_reader {
    struct pk_dat_stream stream;
    bool begun;
    uint32_t chunks_left;
    pk_u8_vec block;
    uint64_t block_offset;
};

/* Reads the next block, of at most `limit` bytes and whole pages. It is empty at the end. */
struct pk_error *pk_dat_read_block(struct pk_dat_file *file, struct pk_dat_reader *reader,
                                   size_t limit);
