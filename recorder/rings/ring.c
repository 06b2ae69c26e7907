#include "recorder/rings/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "recorder/events/kernel.h"

/*
 * The ring belongs to an idle event on our main thread. One that belonged to any other thread would
 * hang up when that thread ended, while others still wrote to it.
 */
int pk_rings_add(pk_ring_vec *rings, uint32_t cpu, size_t size, uint32_t wake_bytes)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.watermark = 1;
    attr.wakeup_watermark = wake_bytes;
    int fd = pk_event_open(&attr, (struct pk_scope){.pid = getpid(), .cpu = (int)cpu}, -1);
    if (fd < 0)
        return errno;
    size_t page_size = (size_t)getpagesize();
    void *pages = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED) {
        int errnum = errno;
        close(fd);
        /* EPERM is how mmap says that the memory cannot be locked. */
        return errnum == EPERM ? ENOMEM : errnum;
    }
    pk_vec_push(rings, {.fd = fd,
                        .cpu = cpu,
                        .control = pages,
                        .data = (const uint8_t *)pages + page_size,
                        .size = size,
                        .wake_bytes = wake_bytes});
    return 0;
}

void pk_rings_deinit(pk_ring_vec *rings)
{
    pk_vec_each(ring, rings) {
        munmap(ring->control, (size_t)getpagesize() + ring->size);
        close(ring->fd);
    }
    pk_vec_free(rings);
}

static uint64_t used_bytes(const struct pk_ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - tail;
}

bool pk_ring_is_crowded(const struct pk_ring *ring)
{
    return used_bytes(ring) > ring->size / 2;
}

bool pk_ring_wants_draining(const struct pk_ring *ring)
{
    return used_bytes(ring) > ring->wake_bytes / 2;
}

const struct perf_event_header *pk_ring_next(const struct pk_ring *ring, uint64_t *position,
                                             struct pk_record_buffer *scratch)
{
    /* Sizes are multiples of 8, so a header never wraps. */
    size_t offset = *position & (ring->size - 1), before_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    size_t size = record->size;
    *position += size;
    if (size <= before_end)
        return record;
    memcpy(scratch->bytes, record, before_end);
    memcpy(scratch->bytes + before_end, ring->data, size - before_end);
    return (const void *)scratch->bytes;
}

void pk_ring_drain(struct pk_ring *ring, struct pk_record_buffer *scratch, pk_record_visitor *visit,
                   void *context)
{
    pk_ring_mark(ring);
    for (uint64_t tail = ring->control->data_tail; tail != ring->mark; pk_ring_release(ring, tail))
        visit(context, ring, pk_ring_next(ring, &tail, scratch));
}
