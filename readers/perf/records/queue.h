/*
 * Puts records in time order. Rings deliver long ascending stretches, so it merges stretches and
 * never sorts records. Past a memory limit it spools what it holds to TMPDIR, or compresses it.
 */
#pragma once

#include "format/support/vec.h"

struct pk_perf_queued {
    uint64_t time_ns;
    uint64_t offset; /* in the input */
    uint32_t event;
    uint16_t size; /* of the record */
    bool is_sample;
    bool is_in_input; /* its bytes stay there; otherwise they follow */
};

struct pk_perf_queue;

enum {
    PK_PERF_QUEUE_MEMORY = 32 << 20,
    PK_PERF_BATCH = 64,
};

struct pk_perf_queue *pk_perf_queue_create(size_t memory_limit);
void pk_perf_queue_destroy(struct pk_perf_queue *queue);
PK_DEFINE_CLEANUP(struct pk_perf_queue, pk_perf_queue_destroy)

/* From now on, what is past the limit stays in memory, compressed. */
void pk_perf_queue_avoid_disk(struct pk_perf_queue *queue);

/* Whether it holds more than half of its limit. */
bool pk_perf_queue_is_crowded(const struct pk_perf_queue *queue);

/* Makes room for a record and `size` bytes after it. The caller fills in all but the time. */
struct pk_error *pk_perf_queue_add(struct pk_perf_queue *queue, uint64_t time_ns, size_t size,
                                   struct pk_perf_queued **record);

/* Gets up to PK_PERF_BATCH records, which last for the call. It must not touch the queue. */
typedef struct pk_error *pk_perf_visitor(void *context, const struct pk_perf_queued *const *records,
                                         size_t count);

/* Takes out the records up to and including `until_ns`. Equal times keep their order of arrival. */
struct pk_error *pk_perf_queue_drain(struct pk_perf_queue *queue, uint64_t until_ns,
                                     pk_perf_visitor *visit, void *context);
