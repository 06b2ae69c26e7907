/* Tells the decoder of a full ring at once, since mapping records may have been lost. */
#pragma once

#include "recorder/rings/queue.h"
#include "recorder/rings/ring.h"

/* Call it before the ring is drained. Returns whether it was full. */
bool pk_report_if_full(const struct pk_ring *ring, struct pk_queue *queue);

/* Says that an unknown number of the ring's records up to now are missing. Safe on any thread. */
void pk_report_gap(const struct pk_ring *ring, struct pk_queue *queue);
