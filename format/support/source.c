#include "format/support/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

enum {
    LEAST_READ_AHEAD = 4096,
    MOST_READ_AHEAD = 128 << 10
};

void pk_source_init(struct pk_source *source, int fd)
{
    *source = (struct pk_source){.fd = fd, .read_ahead = LEAST_READ_AHEAD};
    struct stat status;
    /* Files in /proc and tracefs claim to be regular and empty; they are streams. */
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return;
    off_t origin = lseek(fd, 0, SEEK_CUR);
    source->seekable = origin >= 0 && origin <= status.st_size;
    source->origin = (uint64_t)origin;
    source->size = source->seekable ? (uint64_t)(status.st_size - origin) : 0;
}

void pk_source_deinit(struct pk_source *source)
{
    pk_vec_free(&source->buffer);
}

static bool is_ready(int fd, short events, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = events};
    return poll(&watched, 1, timeout_ms) > 0;
}

static struct pk_error *read_some(struct pk_source *source, void *buffer, size_t capacity,
                                  size_t *got)
{
    if (source->read)
        return source->read(source->read_context, buffer, capacity, got);
    if (!source->seekable && source->on_idle && !is_ready(source->fd, POLLIN, 0))
        PK_TRY(source->on_idle(source->idle_context));
    uint64_t iter = pk_source_read_position(source);
    if (source->seekable && source->on_progress)
        source->on_progress(iter, source->size);
    for (;;) {
        ssize_t size = source->seekable
                           ? pread(source->fd, buffer, capacity, (off_t)(source->origin + iter))
                           : read(source->fd, buffer, capacity);
        if (size >= 0) {
            *got = (size_t)size;
            return NULL;
        }
        if (errno == EAGAIN)
            is_ready(source->fd, POLLIN, -1);
        else if (errno != EINTR)
            return pk_fail_errno(errno, "cannot read");
    }
}

static struct pk_error *fill(struct pk_source *source, size_t wanted)
{
    pk_u8_vec *buffer = &source->buffer;
    if (source->start) {
        buffer->count -= source->start;
        memmove(buffer->items, buffer->items + source->start, buffer->count);
        source->start = 0;
    }
    while (buffer->count < wanted && !source->ended) {
        /* Grow with the bytes that arrive, not with a size that the input claims. */
        size_t missing = PK_MIN(wanted - buffer->count, buffer->count + MOST_READ_AHEAD);
        size_t capacity = missing + source->read_ahead;
        size_t got = 0;
        bool grows = buffer->count + capacity > buffer->capacity;
        if (!pk_vec_try_reserve(buffer, buffer->count + capacity))
            return pk_error_no_memory();
        if (grows)
            pk_prefault(buffer->items + buffer->count, missing);
        PK_TRY(read_some(source, buffer->items + buffer->count, capacity, &got));
        buffer->count += got;
        source->ended = !got;
        source->read_ahead = PK_MIN(source->read_ahead * 2, (size_t)MOST_READ_AHEAD);
    }
    return NULL;
}

struct pk_error *pk_source_peek(struct pk_source *source, size_t wanted, struct pk_bytes *bytes)
{
    if (source->buffer.count - source->start < wanted && !source->ended)
        PK_TRY(fill(source, wanted));
    bytes->data = source->buffer.items ? (const char *)source->buffer.items + source->start : "";
    bytes->size = source->buffer.count - source->start;
    return NULL;
}

void pk_source_seek(struct pk_source *source, uint64_t offset)
{
    if (offset - source->offset <= source->buffer.count - source->start) {
        pk_source_consume(source, offset - source->offset);
        return;
    }
    source->offset = offset;
    source->buffer.count = source->start = 0;
    source->read_ahead = LEAST_READ_AHEAD;
    source->ended = false;
}

struct pk_error *pk_source_line(struct pk_source *source, size_t limit, struct pk_bytes *line)
{
    for (size_t searched = 0;; searched = line->size) {
        PK_TRY(pk_source_peek(source, searched + 1, line));
        const char *end = memchr(line->data + searched, '\n', line->size - searched);
        if (end)
            line->size = (size_t)(end - line->data) + 1;
        if (line->size > limit)
            return pk_fail("the line at byte %" PRIu64 " is longer than the limit of %zu bytes",
                           source->offset, limit);
        if (end || line->size == searched) {
            pk_source_consume(source, line->size);
            return NULL;
        }
    }
}

struct pk_error *pk_source_drain(struct pk_source *source, int fd)
{
    for (;;) {
        struct pk_bytes bytes;
        PK_TRY(pk_source_peek(source, 1, &bytes));
        if (!bytes.size)
            return NULL;
        int errnum = pk_write_all(fd, bytes.data, bytes.size);
        if (errnum)
            return pk_fail_errno(errnum, "cannot write a temporary file (TMPDIR chooses where)");
        pk_source_consume(source, bytes.size);
    }
}

struct pk_error *pk_temporary_file(int *fd)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char path[4096];
    if (strlen(folder) > sizeof path - 16)
        return pk_fail("TMPDIR is too long");
    stpcpy(stpcpy(path, folder), "/pk.XXXXXX");
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return pk_fail_errno(errno, "cannot make a file in %s (TMPDIR chooses where)", folder);
    unlink(path);
    return NULL;
}

int pk_write_all(int fd, const void *data, size_t size)
{
    for (const char *at = data; size;) {
        ssize_t written = write(fd, at, size);
        if (written >= 0) {
            at += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            is_ready(fd, POLLOUT, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}
