#include "recorder/rings/overflow.h"

#include "format/command/command.h"
#include "readers/perf/decode/decoder.h"
#include "recorder/rings/layout.h"

enum {
    LARGEST_MAPPING_BYTES = 4352, /* a path, the other fields, and a LOST record before them */
};

/* A word never wraps. */
static const void *word_at(const struct pk_ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

/* The time of the last record, or 0 if that is a sample. */
static uint64_t last_sideband_ns(const struct pk_ring *ring, uint64_t head)
{
    uint64_t position = ring->control->data_tail;
    const struct perf_event_header *record = word_at(ring, position);
    for (; position + record->size != head; record = word_at(ring, position))
        position += record->size;
    position =
        head - sizeof(struct pk_record_trailer) + offsetof(struct pk_record_trailer, time_ns);
    return record->type == PERF_RECORD_SAMPLE ? 0 : *(const uint64_t *)word_at(ring, position);
}

static void report(const struct pk_ring *ring, struct pk_queue *queue, uint16_t what,
                   uint64_t time_ns)
{
    struct pk_lost_record record = {
        .header = {PERF_RECORD_LOST, what, sizeof record},
        .id = ring->event_id,
        .trailer = {.time_ns = time_ns, .cpu = ring->cpu, .id = ring->event_id},
    };
    pk_queue_add(queue, PK_PRIORITY_FINAL, &(struct pk_bytes){(const char *)&record, sizeof record},
                 1);
}

bool pk_report_if_full(const struct pk_ring *ring, struct pk_queue *queue)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t used = head - ring->control->data_tail;
    if (ring->size - used > PK_MIN((size_t)LARGEST_MAPPING_BYTES, ring->size / 8))
        return false;
    uint64_t filled_ns = last_sideband_ns(ring, head);
    if (!filled_ns) /* samples have rings of their own */
        return false;
    report(ring, queue, PK_PERF_MISC_RING_FILLED, filled_ns);
    report(ring, queue, PK_PERF_MISC_RING_EMPTIED, pk_monotonic_ns());
    return true;
}

void pk_report_gap(const struct pk_ring *ring, struct pk_queue *queue)
{
    report(ring, queue, 0, pk_monotonic_ns());
}
