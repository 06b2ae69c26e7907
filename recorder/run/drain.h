/*
 * The thread that empties the rings into the queue, with more threads when that takes long. It
 * never waits for the decoder: what a full queue cannot take is counted, and queued later as a LOST
 * record.
 */
#pragma once

#include "readers/symbols/namer.h"
#include "recorder/cputime/meter.h"
#include "recorder/events/plan.h"
#include "recorder/python/interpreters.h"
#include "recorder/rings/dedup.h"
#include "recorder/rings/early.h"
#include "recorder/rings/queue.h"
#include "recorder/rings/ring.h"
#include "recorder/rings/syscalls.h"

/* All of it stays the caller's, and is the drain's to use until it has ended. */
struct pk_drain_setup {
    pk_ring_vec *rings;
    struct pk_queue *queue;
    struct pk_dedup *dedup;
    struct pk_early_unwinder *early;
    struct pk_namer *namer;               /* pins each mapped file; or NULL */
    struct pk_meter *meter;               /* judges the clock's samples; or NULL */
    struct pk_interpreters *interpreters; /* or NULL */
    struct pk_syscall_rings *syscalls;    /* or NULL */
    struct pk_stack_copies copies;        /* their unused part is not queued */
    uint64_t least_fill_ns; /* that a ring of samples takes to fill; 0 if that is not known */
};

struct pk_drain;

struct pk_error *pk_drain_start(const struct pk_drain_setup *setup, struct pk_drain **drain);

struct pk_drain_counts {
    uint64_t samples;     /* taken from the rings */
    uint64_t lost;        /* records that found a ring or the queue full */
    uint64_t lost_stacks; /* of traced events, which were themselves kept */
    uint64_t cut_stacks;  /* copies that a full queue took only the start of */
    uint64_t missed;      /* samples that were due and that the kernel never took */
};

/*
 * Once the events are off and the rings' kernel_lost are final: drains the rest, and frees the
 * drain. The queue stays open. Takes NULL.
 */
struct pk_drain_counts pk_drain_finish(struct pk_drain *drain);
