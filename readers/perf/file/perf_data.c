/* perf.data as a file, a pipe stream or a folder. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "readers/files/proc.h"
#include "readers/foreign/spool.h"
#include "readers/perf/file/own_records.h"
#include "readers/perf/file/stream.h"

static bool matches(struct pk_bytes head, bool whole)
{
    (void)whole;
    return pk_perf_header_identify(&(struct pk_perf_header){0}, head);
}

static bool is_fatal(const struct pk_error *error)
{
    return error && error->status != PK_DAMAGED;
}

/* `absent` is set when there is no such part. */
static struct pk_error *read_part(struct pk_perf_session *session, const char *path, bool *absent)
{
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    *absent = fd < 0 && errno == ENOENT;
    if (*absent)
        return NULL;
    if (fd < 0 || fstat(fd, &status) < 0)
        return pk_fail_errno(errno, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return pk_fail("it is not a regular file");
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, fd);
    return pk_perf_stream_read(session, &source, PK_PERF_TO_THE_END);
}

/* `perf record --threads` writes the header to FOLDER/data, and each ring to FOLDER/data.N. */
static struct pk_error *read_parts(struct pk_perf_session *session)
{
    const char *path = session->conversion->path;
    if (!path)
        return pk_fail(
            "this is only the header of a perf record --threads folder; name the folder");
    struct stat status;
    PK_AUTO_FREE char *copy = pk_strdup(path);
    const char *folder = !stat(path, &status) && S_ISDIR(status.st_mode) ? path : dirname(copy);
    struct pk_error *outcome = NULL;
    for (unsigned number = 0; !is_fatal(outcome); number++) {
        PK_AUTO_FREE char *part = pk_format("%s/data.%u", folder, number);
        PK_AUTO_FREE char *next = pk_format("%s/data.%u", folder, number + 1);
        bool absent = false;
        struct pk_error *error = read_part(session, part, &absent);
        if (absent && number && access(next, F_OK))
            break;
        if (absent)
            error = pk_fail_damaged(PK_NO_OFFSET, "this part of the recording is missing");
        outcome = pk_error_worst(outcome, pk_error_wrap(error, "%s", part));
    }
    return outcome;
}

static struct pk_error *read_data(struct pk_perf_session *session, struct pk_source *source)
{
    const struct pk_perf_header *header = &session->header;
    pk_source_seek(source, PK_MIN(header->data_offset, source->size));
    if (!header->unfinished)
        return pk_perf_stream_read(session, source, header->data_size);
    struct pk_error *error = pk_perf_stream_read(session, source, PK_PERF_TO_THE_END);
    return pk_error_worst(pk_fail_damaged(source->offset,
                                          "perf record did not finish this file, so it lacks "
                                          "build IDs and its last records; it ends"),
                          error);
}

static struct pk_error *read_file(struct pk_perf_session *session, struct pk_source *source)
{
    PK_TRY(pk_perf_header_read(&session->header, source));
    struct pk_error *error = read_data(session, source);
    if (session->header.has_parts && !is_fatal(error))
        error = pk_error_worst(error, read_parts(session));
    return error;
}

/* Whether the attributes that `input` is at ask for stack copies, or cannot be read. */
static bool attr_copies_stacks(struct pk_cursor input)
{
    pk_cursor_take(&input, offsetof(struct perf_event_attr, sample_type));
    bool whole = pk_cursor_left(&input) >= sizeof(uint64_t);
    return !whole || pk_cursor_u64(&input) & PERF_SAMPLE_STACK_USER;
}

/* A pipe describes its events first, each in a record. */
static bool pipe_copies_stacks(struct pk_cursor input)
{
    bool described = false;
    for (; pk_cursor_left(&input); described = true) {
        struct pk_perf_record record = pk_perf_record_take(&input);
        if (record.type != PK_PERF_ATTR)
            return !described;
        if (attr_copies_stacks(record.body))
            break;
    }
    return true;
}

struct pk_error *pk_perf_data_may_copy_stacks(struct pk_source *source, bool *may)
{
    struct pk_bytes head;
    struct pk_perf_header header = {0};
    PK_TRY(pk_source_peek(source, PK_SNIFF_SIZE, &head));
    pk_perf_header_identify(&header, head);
    struct pk_cursor whole = pk_cursor_over(head.data, head.size, 0);
    whole.swap = header.swap;
    struct pk_cursor fields = whole;
    pk_cursor_take(&fields, PK_PERF_PIPE_HEADER_SIZE);
    if (header.pipe) {
        *may = pipe_copies_stacks(fields);
        return NULL;
    }
    uint64_t attr_size = pk_cursor_u64(&fields);
    pk_cursor_take(&whole, pk_cursor_u64(&fields));
    struct pk_cursor attrs = pk_cursor_split(&whole, pk_cursor_u64(&fields));
    for (*may = !pk_cursor_left(&attrs); !*may && pk_cursor_left(&attrs);)
        *may = attr_copies_stacks(pk_cursor_split(&attrs, attr_size));
    return NULL;
}

/* The build IDs and event names are at the end, and are needed first. */
static struct pk_error *spool_and_read_file(struct pk_perf_session *session,
                                            struct pk_source *source)
{
    bool has_copies;
    PK_TRY(pk_perf_data_may_copy_stacks(source, &has_copies));
    if (has_copies) {
        PK_CLEANUP(pk_memory_spool_deinit) struct pk_memory_spool spool = {0};
        PK_TRY(pk_memory_spool_fill(&spool, source));
        return read_file(session, &spool.source);
    }
    PK_AUTO_CLOSE int fd = -1;
    PK_TRY(pk_spool(source, &fd));
    PK_CLEANUP(pk_source_deinit) struct pk_source spooled;
    pk_source_init(&spooled, fd);
    return read_file(session, &spooled);
}

static struct pk_error *read_pipe(struct pk_perf_session *session, struct pk_source *source)
{
    pk_source_consume(source, PK_PERF_PIPE_HEADER_SIZE);
    PK_TRY(pk_perf_stream_read(session, source, PK_PERF_TO_THE_END));
    return session->header.events.count
               ? NULL
               : pk_fail_damaged(source->offset, "the perf data ends before it describes an event");
}

static uint64_t unix_ns(struct statx_timestamp stamp)
{
    return pk_timespec_ns((struct timespec){stamp.tv_sec, stamp.tv_nsec});
}

static void read_file_times(struct pk_perf_session *session)
{
    const char *path = session->conversion->path;
    struct statx status;
    if (statx(path ? AT_FDCWD : session->conversion->source->fd, path ?: "", AT_EMPTY_PATH,
              STATX_TYPE | STATX_MTIME | STATX_BTIME, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return;
    session->written_unix_ns = unix_ns(status.stx_mtime);
    session->created_unix_ns = status.stx_mask & STATX_BTIME ? unix_ns(status.stx_btime) : 0;
}

static struct pk_error *convert(const struct pk_conversion *conversion)
{
    struct pk_source *source = conversion->source;
    PK_CLEANUP(pk_perf_session_deinit)
    struct pk_perf_session session = {
        .conversion = conversion,
        .header.catalog = pk_trace_catalog_create(),
    };
    read_file_times(&session);
    pk_perf_file_map_init(&session.map, source);
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, PK_PERF_PIPE_HEADER_SIZE, &head));
    pk_perf_header_identify(&session.header, head);
    pk_perf_header_add_fact(&session.header, PK_FACT_SOURCE, "perf.data");

    struct pk_error *error = session.header.pipe ? read_pipe(&session, source)
                             : source->seekable  ? read_file(&session, source)
                                                 : spool_and_read_file(&session, source);
    if (is_fatal(error))
        return error;
    error = pk_error_worst(error, pk_perf_session_finish(&session));
    error = pk_error_worst(error, PK_TAKE(session.header.damage));
    /* The reader goes on with the last records while the binaries are closed. */
    return error ?: pk_writer_flush(conversion->writer);
}

const struct pk_format pk_perf_data_format = {"perf.data", matches, convert};
