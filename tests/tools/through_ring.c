/*
 * through_ring RING_BYTES QUEUE_BYTES [STACK_COPY_BYTES] < records > records
 *
 * Plays the kernel: writes perf records into a ring, which the recorder's own drain empties into
 * its queue. Prints what the queue holds at the end, and on standard error how many records
 * wrapped and how many the drain lost.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/support/source.h"
#include "recorder/run/drain.h"

static uint64_t room_in(const struct pk_ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return ring->size - (ring->control->data_head - tail);
}

/* Returns whether the record wrapped. */
static bool write_record(const struct pk_ring *ring, const char *record, size_t size)
{
    while (room_in(ring) < size) {
        eventfd_write(ring->fd, 1);
        usleep(50);
    }
    uint64_t head = ring->control->data_head;
    for (size_t i = 0; i < size; i++)
        ((char *)ring->data)[(head + i) % ring->size] = record[i];
    __atomic_store_n(&ring->control->data_head, head + size, __ATOMIC_RELEASE);
    return head % ring->size + size > ring->size;
}

static struct pk_error *write_input(const struct pk_ring *ring, uint64_t *wrapped)
{
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, STDIN_FILENO);
    for (;;) {
        struct pk_bytes bytes;
        struct perf_event_header header;
        PK_TRY(pk_source_peek(&source, UINT16_MAX, &bytes));
        if (bytes.size < sizeof header)
            return NULL;
        memcpy(&header, bytes.data, sizeof header);
        if (header.size > PK_MIN(bytes.size, ring->size) || header.size % 8 || !header.size)
            return pk_fail("no ring could hold a record of %u bytes", header.size);
        *wrapped += write_record(ring, bytes.data, header.size);
        pk_source_consume(&source, header.size);
    }
}

static struct pk_error *run(size_t ring_bytes, size_t queue_bytes, uint32_t copy_bytes)
{
    struct perf_event_mmap_page control = {0};
    PK_AUTO_FREE uint8_t *data = pk_alloc(ring_bytes, 1);
    PK_AUTO_CLOSE int wake_fd = eventfd(0, 0);
    struct pk_ring ring = {.fd = wake_fd, .control = &control, .data = data, .size = ring_bytes};
    PK_CLEANUP(pk_queue_deinit) struct pk_queue queue;
    pk_queue_init(&queue, queue_bytes);
    struct pk_dedup dedup = {0};
    pk_ring_vec rings = {&ring, 1, 1};
    struct pk_drain_setup setup = {&rings, &queue, &dedup, pk_early_create(),
                                   .copies.size = copy_bytes};
    struct pk_drain *drain;
    PK_TRY(pk_drain_start(&setup, &drain));
    uint64_t wrapped = 0;
    struct pk_error *error = write_input(&ring, &wrapped);
    fprintf(stderr, "%" PRIu64 " %" PRIu64 "\n", wrapped, pk_drain_finish(drain).lost);
    pk_early_destroy(setup.early);
    PK_TRY(error);

    PK_CLEANUP(pk_load_deinit) struct pk_load load = {0};
    pk_queue_close(&queue);
    pk_queue_take(&queue, &load);
    int errnum = pk_write_all(STDOUT_FILENO, load.records.items, load.records.count);
    return errnum ? pk_fail_errno(errnum, "cannot write") : NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return pk_command_status(pk_fail_usage("give the sizes of the ring and the queue"));
    uint32_t copy_bytes = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;
    return pk_command_status(
        run(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10), copy_bytes));
}
