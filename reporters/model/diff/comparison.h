/* Whether, and by which events, two recordings can be compared. */
#pragma once

#include "filters/select/summary.h"
#include "reporters/model/diff/statistics.h"

/* Indexes in the two summaries' events. */
struct pk_event_pair {
    uint32_t base, newer;
};

typedef PK_VEC(struct pk_event_pair) pk_event_pair_vec;

/*
 * Appends the events that both sides sampled, paired by name, or by name without modifiers such as
 * ":u". Fails, naming the cause, when there are samples but no such pair.
 */
struct pk_error *pk_pair_events(const struct pk_summary *base, const struct pk_summary *newer,
                                pk_event_pair_vec *pairs);

/* NULL when the totals can be compared; else why not, as a clause for the caller to free. */
char *pk_incomparable_because(const struct pk_summary *base, const struct pk_summary *newer,
                              bool uses_callers);

/* The same for the spans' durations, which do not depend on how long the runs were. */
char *pk_unlike_work_because(const struct pk_summary *base, const struct pk_summary *newer);

/* The mean wall time of a run, or NAN: also when --time has kept only a part of it. */
double pk_mean_wall_ns(const struct pk_summary *summary);

/* Adds up the runs' wall times. False unless a command's exit set the length of each. */
bool pk_command_wall_times(const struct pk_summary *summary, struct pk_series *wall_ns);
