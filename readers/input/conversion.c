#include "readers/input/conversion.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "format/command/command.h"

enum {
    PAUSE_MS = 100, /* an input quiet for this long is live, and what is held goes on */
    LONGEST_HOLD_NS = 1000000000,
    PIPE_SIZE = 1 << 20,
};

bool pk_conversion_renames(const struct pk_naming_options *naming)
{
    return naming->rename || naming->symfs || naming->kallsyms || naming->code || naming->code_for;
}

/* Returns once the input has bytes, or with EPIPE once nobody reads the output. */
static struct pk_error *wait_for_input(void *context)
{
    struct pk_converter *converter = context;
    struct pollfd watched[] = {{converter->raw->fd, POLLIN, 0}, {converter->fd, 0, 0}};
    bool overdue = pk_monotonic_ns() - converter->flushed_ns > LONGEST_HOLD_NS;
    if (overdue || poll(watched, PK_COUNT(watched), PAUSE_MS) == 0) {
        if (pk_writer_can_tell_run(converter->writer))
            PK_TRY(pk_writer_flush(converter->writer));
        converter->flushed_ns = pk_monotonic_ns();
        poll(watched, PK_COUNT(watched), -1);
    }
    return watched[1].revents & POLLERR ? pk_fail_errno(EPIPE, "cannot write the recording") : NULL;
}

static struct pk_error *relay(const struct pk_conversion *conversion)
{
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    PK_TRY(pk_reader_create_on(conversion->source, 0, &reader));
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_reader_next(reader, &item));
        PK_TRY(pk_writer_relay(conversion->writer, reader, &item));
    }
    return pk_reader_damage(reader);
}

/* The decompressor's damage, where there is any, is the cause of the format's. */
static struct pk_error *convert(struct pk_converter *converter)
{
    const struct pk_format *format = converter->input->format;
    struct pk_conversion conversion = {converter->path, converter->input->source, converter->writer,
                                       converter->naming};
    struct pk_error *outcome = format ? format->convert(&conversion)
                               : pk_conversion_renames(&converter->naming)
                                   ? pk_rename_recording(&conversion)
                                   : relay(&conversion);
    return pk_error_worst(pk_decompressor_damage(converter->input->decompressor), outcome);
}

static void say_warnings(const struct pk_run *run)
{
    for (size_t i = 0; i < run->fact_count; i++)
        if (strcmp(run->facts[i].key, PK_FACT_WARNING) == 0)
            pk_note("warning: %s", run->facts[i].value);
}

struct pk_error *pk_converter_run(struct pk_converter *converter, int fd)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    struct pk_writer_options options = {sizeof options, .fast = converter->fast};
    PK_TRY(pk_writer_create(fd, &options, &writer));
    pk_writer_omit(writer, converter->unused);
    converter->fd = fd;
    converter->writer = writer;
    converter->flushed_ns = pk_monotonic_ns();
    converter->raw->on_idle = wait_for_input;
    converter->raw->idle_context = converter;

    struct pk_error *outcome =
        converter->stage ? converter->stage(converter->stage_context, writer) : convert(converter);
    if (outcome && outcome->status != PK_DAMAGED)
        return outcome;
    if (!converter->threaded && pk_writer_run(writer))
        say_warnings(pk_writer_run(writer));
    return pk_writer_pass_end(writer, outcome);
}

static struct pk_error *run_on_thread(void *context)
{
    struct pk_converter *converter = context;
    converter->outcome = pk_converter_run(converter, converter->fd);
    close(converter->fd);
    return NULL;
}

struct pk_error *pk_converter_start(struct pk_converter *converter, int *read_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pk_fail_errno(errno, "cannot make a pipe");
    fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *read_fd = ends[0];
    converter->fd = ends[1];
    converter->threaded = true;
    converter->worker = (struct pk_worker){0};

    int errnum = pk_worker_start(&converter->worker, run_on_thread, converter);
    if (!errnum)
        return NULL;
    converter->threaded = false;
    close(ends[1]);
    return pk_fail_errno(errnum, "cannot start a thread");
}

void pk_converter_join(struct pk_converter *converter)
{
    pk_worker_stop(&converter->worker);
    converter->threaded = false;
}
