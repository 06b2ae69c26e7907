/* What a summary's events mean to a reader. */
#pragma once

#include "filters/select/summary.h"

/* An event that only tracks is of no interest as an event. */
static inline bool pk_event_is_listed(const struct pk_event_summary *event)
{
    return event->samples || !(event->event.flags & PK_EVENT_DUMMY);
}

/*
 * Whether a table by the default keys leaves it out. It is there to be paired, others have samples,
 * and no option picks events or fields.
 */
bool pk_event_is_left_to_spans(const struct pk_summary *summary,
                               const struct pk_event_summary *event);

/* Whether two events' names are equal but for modifiers, as in cycles:u or cpu/cycles/k, or but for
 * a tracepoint's system, which text leaves out. */
bool pk_event_names_match(const char *first, const char *second);

/* Whether trace records of a function tracer are among the events. */
bool pk_summary_has_calls(const struct pk_summary *summary);

/* Whether the event left out the kernel, and no other event counted the same thing there. */
bool pk_event_misses_kernel(const struct pk_summary *summary, const struct pk_event_summary *event);
bool pk_summary_misses_kernel(const struct pk_summary *summary);

/* How many samples so many records stand for: a line of folded stacks is one record of many. */
static inline uint64_t pk_samples_taken(const char *unit, uint64_t records, uint64_t period)
{
    return strcmp(unit, "samples") == 0 ? period : records;
}

uint64_t pk_summary_samples_taken(const struct pk_summary *summary);
