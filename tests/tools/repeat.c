/* repeat FILE TIMES: a .pkd whose samples come again and again, later each time. For timing only.
 */
#include <fcntl.h>

#include "format/command/command.h"
#include "format/stream.h"

struct turn {
    uint64_t shift_ns;
    uint64_t span_ns; /* of the input, as far as it has been read */
};

static struct pk_error *pass_samples(struct pk_writer *writer, struct pk_reader *reader,
                                     uint64_t shift_ns)
{
    struct pk_batch *batch;
    PK_TRY(pk_reader_batch(reader, PK_WANT_RECORDS, &batch));
    for (size_t i = 0; i < batch->samples.count; i++)
        batch->samples.time_ns[i] += shift_ns;
    batch->sideband_count = batch->trace_count = batch->loss_count = 0;
    batch->order_count = batch->samples.count;
    memset(batch->order, PK_RECORD_SAMPLE, batch->order_count);
    return pk_writer_batch(writer, batch);
}

static struct pk_error *take_turn(struct pk_writer *writer, const char *path, struct turn *turn)
{
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY);
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    PK_TRY(pk_reader_create(fd, 0, &reader));
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_reader_next(reader, &item));
        if (item.kind == PK_ITEM_RECORDS && item.extent.last_ns != PK_NO_TIME)
            turn->span_ns = item.extent.last_ns + 1 - item.run->start_ns;
        if (item.kind == PK_ITEM_RECORDS)
            PK_TRY(pass_samples(writer, reader, turn->shift_ns));
        else if (item.kind != PK_ITEM_RUN_END)
            PK_TRY(pk_writer_relay(writer, reader, &item));
    }
    return NULL;
}

static struct pk_error *repeat(const char *path, unsigned long times)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_writer_create(STDOUT_FILENO, NULL, &writer));
    for (struct turn turn = {0}; times--; turn.shift_ns += turn.span_ns)
        PK_TRY(take_turn(writer, path, &turn));
    return pk_writer_end_run(writer, NULL);
}

int main(int argc, char **argv)
{
    return pk_command_status(argc == 3 ? repeat(argv[1], strtoul(argv[2], NULL, 10))
                                       : pk_fail_usage("give a .pkd and a count"));
}
