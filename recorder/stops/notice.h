/* Tells the decoder of a stop, which the kernel's records would show as a sleep of the program's.
 */
#pragma once

#include "recorder/rings/queue.h"
#include "recorder/stops/stop.h"

/* For a client's visit. `event_id` is that of any event which the decoder knows. */
void pk_stop_notice_queue(struct pk_queue *queue, const struct pk_stop *stop, uint64_t event_id);
