/*
 * Deferred call chains, from Linux 6.19. A sample's chain ends in a cookie, and the user part comes
 * in a record of its own once the thread returns to user mode. Both are noted as they are queued,
 * so that a sample is whole when its turn comes.
 */
#pragma once

#include "format/support/map.h"
#include "format/support/vec.h"
#include "readers/perf/records/record.h"

/* Zeroed, it is empty. */
struct pk_perf_deferred {
    pk_u64_vec words;      /* of each chain: its cookie, its length, its addresses */
    size_t words_released; /* of those, the ones that are of no more use */
    struct pk_map chains;  /* by cookie, the index of its addresses */
    struct pk_map awaited; /* by cookie, the time of the first sample that lacks its chain */
    pk_u64_vec joined;
};

void pk_perf_deferred_deinit(struct pk_perf_deferred *deferred);

/* Whether the event asks for such chains, or for their records. */
bool pk_perf_defers(const struct perf_event_attr *attr);

/* Takes note of any record of such an event. */
void pk_perf_deferred_notice(struct pk_perf_deferred *deferred, struct pk_perf_record record,
                             const struct perf_event_attr *attr);

/* `until_ns`, or less if that would pass a sample whose chain may yet come. */
uint64_t pk_perf_deferred_hold(struct pk_perf_deferred *deferred, uint64_t until_ns);

/* Completes the sample's chain, if its user part has come. It lasts until the next call. */
void pk_perf_deferred_join(struct pk_perf_deferred *deferred, struct pk_perf_sample *sample);

/* Forgets the chain in `body`, whose turn has come after all of its samples. */
void pk_perf_deferred_release(struct pk_perf_deferred *deferred, struct pk_cursor body);
