/* Buffered input from a file, a pipe or a decompressor, with look-ahead. */
#pragma once

#include "format/support/vec.h"

struct pk_source {
    int fd;        /* the caller's; -1 when `read` supplies the bytes */
    bool seekable; /* fd is a regular file, and the input begins at its byte `origin` */
    uint64_t origin;
    uint64_t size;   /* of a seekable input when it was opened */
    uint64_t offset; /* of the next byte */
    /* A recording that is still being written: it has no end yet, and is read up to `size`. */
    bool is_growing;

    /* Replaces read(2). Gives at least one byte, or none at the end. */
    struct pk_error *(*read)(void *context, void *buffer, size_t capacity, size_t *got);
    /* Called before a read of `fd` that would block, so that a stage can pass on what it holds. */
    struct pk_error *(*on_idle)(void *context);
    /* Called as a seekable input is read. */
    void (*on_progress)(uint64_t done, uint64_t total);
    void *read_context, *idle_context;

    pk_u8_vec buffer;
    size_t start, read_ahead;
    bool ended;
};

void pk_source_init(struct pk_source *source, int fd);
void pk_source_deinit(struct pk_source *source);

/*
 * Shows all that is buffered, after reading until that is `wanted` bytes or the input ends. The
 * bytes last until the next peek.
 */
struct pk_error *pk_source_peek(struct pk_source *source, size_t wanted, struct pk_bytes *bytes);

/* Passes bytes that a peek has shown. */
static inline void pk_source_consume(struct pk_source *source, size_t size)
{
    source->start += size;
    source->offset += size;
}

/* The offset of the first byte that has not been read into the buffer. */
static inline uint64_t pk_source_read_position(const struct pk_source *source)
{
    return source->offset + source->buffer.count - source->start;
}

/* Moves a seekable source anywhere, and any other within what a peek has shown. */
void pk_source_seek(struct pk_source *source, uint64_t offset);

/* The next line with its ending; empty at the end. A line over `limit` bytes is an error. */
struct pk_error *pk_source_line(struct pk_source *source, size_t limit, struct pk_bytes *line);

/* Copies the rest of the input to `fd`. */
struct pk_error *pk_source_drain(struct pk_source *source, int fd);

/* An unnamed private file in TMPDIR. */
struct pk_error *pk_temporary_file(int *fd);

/* Returns 0 or an errno. */
int pk_write_all(int fd, const void *data, size_t size);
