/* How much cost a side's rows may lack, which bounds what a verdict can rest on. */
#pragma once

#include "filters/select/summary.h"
#include "reporters/model/diff/statistics.h"

/* Cost that a row may lack in a mean run. Zeroed, there is none. */
struct pk_gap {
    double cost;
    const char *cause; /* of most of it, as "lost records" */
};

static inline struct pk_gap pk_gap_add(struct pk_gap first, struct pk_gap second)
{
    return (struct pk_gap){first.cost + second.cost,
                           second.cost > first.cost ? second.cause : first.cause};
}

/* Whether the event's total is all the CPU time that the kernel charged, in every run. */
bool pk_total_is_charged(const struct pk_summary *summary, const struct pk_event_summary *event);

/* What the input's lost records stand for, when those that it kept cost `mean` a run. */
struct pk_gap pk_gap_of_losses(const struct pk_summary *summary, double mean);

/* What not even the event's total includes. The scan must have had PK_WANT_SIDEBAND. */
struct pk_gap pk_gap_in_total(const struct pk_summary *summary,
                              const struct pk_event_summary *event);

/*
 * How much more unsampled time `summary` surely has than `other`. Time that is unsampled on both
 * sides alike, as the kernel's is for an ordinary user, is judged as a row of its own.
 */
struct pk_gap pk_gap_of_unsampled(const struct pk_summary *summary, const struct pk_summary *other,
                                  bool with_left_out);

/* The mean period of a sample; without samples, the one that was asked for. */
double pk_usual_period(const struct pk_event_summary *event);
