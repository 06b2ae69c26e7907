/*
 * Writes a synthetic recording to standard output: main calls parse for 30 ms and render for 10.
 *
 *     cc write.c $(pkg-config --cflags --libs pkd) -o write && ./write | pkreport
 */
#include <pkd.h>
#include <stdio.h>
#include <unistd.h>

static uint32_t call(struct pk_writer *writer, uint32_t caller, const char *function)
{
    struct pk_object object = {.path = pk_writer_string(writer, "/bin/example"),
                               .kind = PK_OBJECT_FILE,
                               .naming = PK_NAMING_VERIFIED};
    struct pk_symbol symbol = {.object = pk_writer_object(writer, &object),
                               .name = pk_writer_string(writer, function)};
    struct pk_frame frame = {.symbol = pk_writer_symbol(writer, &symbol)};
    return pk_writer_stack(writer, pk_writer_frame(writer, &frame), caller);
}

static struct pk_error *write_run(struct pk_writer *writer)
{
    pk_writer_describe(writer, &(struct pk_run){.host = "example", .clock = "mono"});
    uint32_t event = pk_writer_event(
        writer, &(struct pk_event){.name = "cpu-clock", .unit = "ns", .flags = PK_EVENT_STACKS});
    for (uint64_t millisecond = 1; millisecond <= 40; millisecond++) {
        struct pk_thread thread = {.pid = 1, .tid = 1, .comm = pk_writer_string(writer, "example")};
        struct pk_sample sample = {
            .time_ns = millisecond * 1000000,
            .period = 1000000,
            .event = event,
            .thread = pk_writer_thread(writer, &thread),
            .stack = call(writer, call(writer, 0, "main"), millisecond % 4 ? "parse" : "render"),
        };
        struct pk_error *error = pk_writer_sample(writer, &sample);
        if (!error && pk_writer_segment_due(writer))
            error = pk_writer_end_segment(writer);
        if (error)
            return error;
    }
    return pk_writer_end_run(writer, NULL);
}

int main(void)
{
    struct pk_writer *writer;
    struct pk_error *error = pk_writer_create(STDOUT_FILENO, NULL, &writer);
    if (!error)
        error = write_run(writer);
    int status = error ? (int)error->status : 0;
    if (error)
        fprintf(stderr, "%s\n", error->message);
    pk_error_free(error);
    pk_writer_destroy(writer);
    return status;
}
