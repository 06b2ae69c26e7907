/* Software branch records, as samples: a coarse count of the time that a clock beside them counts.
 */
#pragma once

#include <linux/perf_event.h>

#include "filters/select/summary.h"
#include "format/command/facts.h"

static inline bool pk_event_is_bursts(const struct pk_event_summary *event)
{
    return strcmp(event->event.name, PK_BURST_EVENT) == 0;
}

/* Whether the event can tell where the time of bursts went. */
static inline bool pk_event_times_bursts(const struct pk_event_summary *event)
{
    return event->samples && !pk_event_is_bursts(event) && !event->is_wait &&
           event->event.type != PERF_TYPE_TRACEPOINT;
}

/* Whether a table of the event would only repeat another. */
static inline bool pk_event_is_redundant(const struct pk_summary *summary,
                                         const struct pk_event_summary *event)
{
    pk_vec_each(other, &summary->events)
        if (pk_event_is_bursts(event) && pk_event_times_bursts(other))
            return true;
    return false;
}
