/*
 * A thread born while its process is being attached may both inherit an event and get its own, and
 * nothing tells which. The two then write every record twice. This keeps one of each pair.
 */
#pragma once

#include <linux/perf_event.h>

#include "format/command/thread.h"
#include "format/support/map.h"

/* Zeroed, it keeps everything. */
struct pk_dedup {
    pthread_mutex_t lock;     /* its users take it: events are added while records are drained */
    struct pk_map role_of_id; /* equal for the events that do the same job on the same CPU */
    struct pk_map speakers;   /* for a role and a thread, the id whose records are kept */
    struct pk_map earlier; /* the speakers before the last ageing, which may fall inside a pair */
    uint64_t forgotten_ns;
};

void pk_dedup_deinit(struct pk_dedup *dedup);

/* `role` is not 0. */
void pk_dedup_add_event(struct pk_dedup *dedup, uint64_t id, uint32_t role);

bool pk_dedup_keep(struct pk_dedup *dedup, const struct perf_event_header *record);

/* Call it now and then, so that threads that have ended are forgotten. */
void pk_dedup_age(struct pk_dedup *dedup, uint64_t now_ns);
