/* The cost of a span of --during, in place of that of a run. pkdiff(1) states the method. */
#pragma once

#include "filters/select/summary.h"
#include "reporters/model/diff/statistics.h"

/* One side's total of some cost. */
struct pk_span_total {
    const struct pk_summary *summary;
    const struct pk_series *whole;
    double period;  /* of a sample; 0 when the cost was measured */
    double squares; /* of the cost in each span; 0 if only their durations are known */
};

/* Adds a run's cost. For pk_estimate_per_span(), every run must be added so. */
static inline void pk_series_add_spans(struct pk_series *series, double cost, uint64_t samples,
                                       const struct pk_run_summary *run)
{
    pk_series_add_run(series, cost, samples);
    series->by_spans += cost * (double)run->spans.count;
}

/* As pk_estimate_mean(), for a side that has spans. `other` is the side that it is set against. */
struct pk_estimate pk_estimate_per_span(const struct pk_series *row, struct pk_span_total own,
                                        struct pk_span_total other);

/* The durations of each run's spans, as a cost. */
struct pk_series pk_span_durations(const struct pk_summary *summary);
