/* Works out the next branches that a stopped thread will take. */
#pragma once

#include <linux/perf_event.h>

#include "format/support/error.h"
#include "recorder/branches/memory/burst_end.h"
#include "recorder/stops/stop.h"

struct pk_burst {
    /* The caller's. */
    struct perf_branch_entry *branches;
    uint32_t capacity;
    uint64_t filter; /* PERF_SAMPLE_BRANCH_*: which to keep, and whether with their types */

    uint32_t count;        /* oldest first */
    uint32_t instructions; /* that were run to their end */
    uint64_t address;      /* of the instruction after those */
    enum pk_burst_end end;
    const char *unhandled; /* that instruction's name if it was the end, for as long as we run */
};

/* Takes bursts on `lane_count` threads at once. */
struct pk_burst_taker;

struct pk_error *pk_burst_taker_create(size_t lane_count, struct pk_burst_taker **taker);
void pk_burst_taker_destroy(struct pk_burst_taker *taker);

/* For a 64-bit thread, which stays as it is. False if it has been killed. */
bool pk_burst_take(struct pk_burst_taker *taker, const struct pk_stop *stop,
                   struct pk_burst *burst);
