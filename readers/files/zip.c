#include "readers/files/zip.h"

#include <sys/stat.h>

#include "format/support/cursor.h"
#include "format/support/scanner.h"
#include "format/support/vec.h"

enum {
    END_BYTES = 22,
    MAX_COMMENT_BYTES = 0xffff,
    LOCAL_HEADER_BYTES = 30,
    MAX_DIRECTORY_BYTES = 64 << 20,
    LOCAL_SIGNATURE = 0x04034b50,
    CENTRAL_SIGNATURE = 0x02014b50,
    METHOD_STORED = 0,
};

struct directory {
    pk_u8_vec bytes;
    struct pk_cursor rest;
    uint64_t shift; /* the size of what precedes the archive, such as a script that starts it */
};

struct listed {
    struct pk_bytes name;
    uint64_t header_offset, size;
};

static void directory_deinit(struct directory *directory)
{
    pk_vec_free(&directory->bytes);
}

static struct pk_cursor read_range(int fd, pk_u8_vec *bytes, uint64_t offset, size_t size)
{
    pk_vec_reserve(bytes, size + 1);
    ssize_t got = pread(fd, bytes->items, size, (off_t)offset);
    return pk_cursor_over(bytes->items, (size_t)PK_MAX(got, 0), offset);
}

/* It is empty unless the file is a zip archive. Those that need the 64-bit records are not read. */
static void read_directory(struct directory *directory, int fd)
{
    struct stat status;
    uint64_t size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    size_t tail_size = PK_MIN(size, (uint64_t)END_BYTES + MAX_COMMENT_BYTES);
    struct pk_cursor tail = read_range(fd, &directory->bytes, size - tail_size, tail_size);
    const uint8_t *bytes = directory->bytes.items;
    size_t end = pk_cursor_left(&tail);
    while (end >= END_BYTES && memcmp(bytes + end - END_BYTES, "PK\5\6", 4) != 0)
        end--;
    if (end < END_BYTES)
        return;
    pk_cursor_take(&tail, end - END_BYTES);
    uint64_t end_offset = pk_cursor_offset(&tail);
    pk_cursor_take(&tail, 12); /* signature, disks, counts */
    uint32_t directory_size = pk_cursor_u32(&tail);
    uint64_t stated_offset = pk_cursor_u32(&tail);
    if (directory_size > MAX_DIRECTORY_BYTES || stated_offset + directory_size > end_offset)
        return;
    directory->shift = end_offset - directory_size - stated_offset;
    directory->rest =
        read_range(fd, &directory->bytes, end_offset - directory_size, directory_size);
}

static bool next_stored(struct directory *directory, struct listed *listed)
{
    struct pk_cursor *rest = &directory->rest;
    while (pk_cursor_left(rest) && pk_cursor_u32(rest) == CENTRAL_SIGNATURE) {
        pk_cursor_take(rest, 6); /* versions, flags */
        uint16_t method = pk_cursor_u16(rest);
        pk_cursor_take(rest, 12); /* time, checksum, compressed size */
        listed->size = pk_cursor_u32(rest);
        listed->name.size = pk_cursor_u16(rest);
        size_t trailer_size = pk_cursor_u16(rest);
        trailer_size += pk_cursor_u16(rest);
        pk_cursor_take(rest, 8); /* disk, attributes */
        listed->header_offset = pk_cursor_u32(rest) + directory->shift;
        listed->name.data = pk_cursor_take(rest, listed->name.size);
        pk_cursor_take(rest, trailer_size);
        if (!rest->failed && method == METHOD_STORED)
            return true;
    }
    return false;
}

/* The padding that aligns the contents is known only to the header before them. */
static struct pk_zip_entry locate(int fd, const struct listed *listed)
{
    PK_CLEANUP(pk_vec_free) pk_u8_vec bytes = {0};
    struct pk_cursor header = read_range(fd, &bytes, listed->header_offset, LOCAL_HEADER_BYTES);
    bool is_header = pk_cursor_u32(&header) == LOCAL_SIGNATURE;
    pk_cursor_take(&header, 22);
    uint64_t offset = listed->header_offset + LOCAL_HEADER_BYTES + pk_cursor_u16(&header);
    offset += pk_cursor_u16(&header);
    if (!is_header || header.failed || !listed->name.size)
        return (struct pk_zip_entry){0};
    return (struct pk_zip_entry){pk_format("%.*s", (int)listed->name.size, listed->name.data),
                                 offset, listed->size};
}

struct pk_zip_entry pk_zip_entry_at(int fd, uint64_t offset)
{
    PK_CLEANUP(directory_deinit) struct directory directory = {0};
    read_directory(&directory, fd);
    struct listed nearest = {0};
    for (struct listed listed; next_stored(&directory, &listed);)
        if (listed.header_offset < offset && listed.header_offset >= nearest.header_offset)
            nearest = listed;
    struct pk_zip_entry entry = locate(fd, &nearest);
    if (offset - entry.offset < entry.size)
        return entry;
    free(entry.name);
    return (struct pk_zip_entry){0};
}

struct pk_zip_entry pk_zip_entry_named(int fd, const char *name)
{
    PK_CLEANUP(directory_deinit) struct directory directory = {0};
    read_directory(&directory, fd);
    for (struct listed listed; next_stored(&directory, &listed);)
        if (pk_text_is(listed.name, name))
            return locate(fd, &listed);
    return (struct pk_zip_entry){0};
}
