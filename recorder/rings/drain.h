/*
 * The thread that empties the rings into the queue. It never waits for the decoder: what a full
 * queue cannot take is counted, and queued later as a LOST record.
 */
#pragma once

#include "readers/elf/namer.h"
#include "recorder/events/plan.h"
#include "recorder/rings/queue.h"
#include "recorder/rings/ring.h"
#include "recorder/rings/twins.h"

/* All of it stays the caller's, and is the drain's to use until it has ended. */
struct pk_drain_setup {
    pk_ring_vec *rings;
    struct pk_queue *queue;
    struct pk_twins *twins;
    struct pk_namer *namer;        /* pins each mapped file; or NULL */
    struct pk_stack_copies copies; /* their unused part is not queued */
};

struct pk_drain;

struct pk_error *pk_drain_start(const struct pk_drain_setup *setup, struct pk_drain **drain);

/*
 * Once the events are off and the rings' kernel_lost are final: queues the rest as the last load,
 * and frees the drain. Returns how many records were lost in all. Takes NULL.
 */
uint64_t pk_drain_finish(struct pk_drain *drain);
