/* Getting at the bytes of a trace.dat, compressed or not. */
#include <errno.h>
#include <zlib.h>

#include "format/command/library.h"
#include "readers/ftrace/dat/dat_file.h"

enum {
    PLAIN_BLOCK_BYTES = 64 << 10
};

struct pk_error *pk_dat_read_some(const struct pk_dat_file *file, uint64_t offset, uint64_t size,
                                  pk_u8_vec *bytes)
{
    const struct pk_source *source = file->source;
    size = offset < source->size ? PK_MIN(size, source->size - offset) : 0;
    pk_vec_reserve(bytes, size + 1);
    for (bytes->count = 0; bytes->count < size;) {
        ssize_t got = pread(source->fd, bytes->items + bytes->count, size - bytes->count,
                            (off_t)(source->origin + offset + bytes->count));
        if (got < 0)
            return pk_fail_errno(errno, "cannot read");
        if (!got)
            break;
        bytes->count += (size_t)got;
    }
    return NULL;
}

static struct pk_error *fail_cut(const struct pk_dat_file *file)
{
    return pk_fail_damaged(file->source->size, "the trace.dat is cut: it ends");
}

struct pk_error *pk_dat_read(const struct pk_dat_file *file, uint64_t offset, uint64_t size,
                             pk_u8_vec *bytes, struct pk_cursor *cursor)
{
    if (size > PK_DAT_MAX_SECTION_BYTES)
        return pk_fail_damaged(offset, "a section is larger than the limit of %u bytes",
                               PK_DAT_MAX_SECTION_BYTES);
    PK_TRY(pk_dat_read_some(file, offset, size, bytes));
    *cursor = pk_cursor_over(bytes->items, bytes->count, offset);
    cursor->swap = file->data.abi.big_endian;
    return bytes->count < size ? fail_cut(file) : NULL;
}

static bool decompress(struct pk_dat_file *file, void *bytes, size_t size)
{
    if (file->compression == PK_DAT_ZLIB) {
        uLongf got = size;
        return PK_CHECK_MEMORY(uncompress(bytes, &got, file->packed.items, file->packed.count) ==
                               Z_OK) &&
               got == size;
    }
    if (!file->zstd)
        file->zstd = ZSTD_createDCtx();
    pk_must(file->zstd);
    return ZSTD_decompressDCtx(file->zstd, bytes, size, file->packed.items, file->packed.count) ==
           size;
}

struct pk_error *pk_dat_read_chunk(struct pk_dat_file *file, uint64_t *offset, size_t limit,
                                   pk_u8_vec *bytes)
{
    uint64_t start = *offset;
    struct pk_cursor cursor;
    bytes->count = 0;
    PK_TRY(pk_dat_read(file, start, 8, &file->packed, &cursor));
    uint32_t packed_size = pk_cursor_u32(&cursor), size = pk_cursor_u32(&cursor);
    if (size > limit)
        return pk_fail_damaged(start, "a chunk is larger than the limit of %zu bytes", limit);
    PK_TRY(pk_dat_read(file, start + 8, packed_size, &file->packed, &cursor));
    pk_vec_reserve(bytes, (size_t)size + 1);
    if (!decompress(file, bytes->items, size))
        return pk_fail_damaged(start, "a chunk cannot be decompressed");
    bytes->count = size;
    *offset = start + 8 + packed_size;
    return NULL;
}

static struct pk_error *read_compressed_block(struct pk_dat_file *file,
                                              struct pk_dat_reader *reader, size_t limit)
{
    if (!reader->begun) {
        struct pk_cursor count;
        PK_TRY(pk_dat_read(file, reader->stream.offset, 4, &file->packed, &count));
        reader->chunks_left = pk_cursor_u32(&count);
        reader->stream.offset += 4;
        reader->begun = true;
    }
    for (; reader->chunks_left && !reader->block.count; reader->chunks_left--)
        PK_TRY(pk_dat_read_chunk(file, &reader->stream.offset, limit, &reader->block));
    return NULL;
}

struct pk_error *pk_dat_read_block(struct pk_dat_file *file, struct pk_dat_reader *reader,
                                   size_t limit)
{
    struct pk_dat_stream *stream = &reader->stream;
    reader->block.count = 0;
    reader->block_offset = stream->offset;
    if (stream->compressed)
        return read_compressed_block(file, reader, limit);
    size_t pages = PK_MAX(PK_MIN(limit, (size_t)PLAIN_BLOCK_BYTES) / stream->page_size, 1U);
    PK_TRY(pk_dat_read_some(file, stream->offset, PK_MIN(pages * stream->page_size, stream->size),
                            &reader->block));
    stream->offset += reader->block.count;
    stream->size -= reader->block.count;
    return stream->size && !reader->block.count ? fail_cut(file) : NULL;
}
