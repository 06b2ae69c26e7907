/*
 * A run's branch records in software. Each stop gives a burst, which is queued as the sample that
 * the kernel would have written at its end. `bursts` may be NULL, for a run without them.
 */
#pragma once

#include "format/command/facts.h"
#include "readers/perf/decode/decoder.h"
#include "recorder/branches/options.h"
#include "recorder/rings/queue.h"
#include "recorder/target/target.h"

/* What describes that event, though the kernel never sees it. */
struct perf_event_attr pk_bursts_attr(const struct pk_branch_options *options);

struct pk_bursts_setup {
    const struct pk_branch_options *options;
    const struct pk_target *target;
    struct pk_queue *queue;
    int32_t command_pid;
    bool no_inherit;
};

struct pk_bursts;

/* They start off. `*bursts` stays NULL unless the options ask for software. */
struct pk_error *pk_bursts_create(const struct pk_bursts_setup *setup, struct pk_bursts **bursts);
void pk_bursts_destroy(struct pk_bursts *bursts);

/* Adds their event, after all others. */
void pk_bursts_describe(const struct pk_bursts *bursts, struct pk_perf_decoder *decoder);

void pk_bursts_turn(struct pk_bursts *bursts, bool on);

/* Ends them for good. Returns how many found the queue full. */
uint64_t pk_bursts_stop(struct pk_bursts *bursts);

/* After that: why they ended, and whose threads could not be stopped. */
void pk_bursts_write_facts(const struct pk_bursts *bursts, struct pk_writer *writer);
