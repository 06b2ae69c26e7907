/* The cost of a span of --during, in place of that of a run. pkdiff(1) states the method. */
#pragma once

#include "filters/select/summary.h"
#include "reporters/model/diff/statistics.h"

/* What a cost is. */
struct pk_cost_kind {
    bool is_time;  /* in ns, so a part of its span's duration */
    double period; /* of a sample; 0 when it was measured */
};

/* Adds a run's cost. For pk_estimate_per_span(), every run must be added so. */
static inline void pk_series_add_spans(struct pk_series *series, double cost, uint64_t samples,
                                       const struct pk_run_summary *run)
{
    pk_series_add_run(series, cost, samples);
    series->by_spans += cost * (double)run->spans.count;
}

/* As pk_estimate_mean(), for a side that has spans. `other` is the side that it is set against. */
struct pk_estimate pk_estimate_per_span(const struct pk_series *row, const struct pk_series *whole,
                                        struct pk_cost_kind kind, const struct pk_summary *summary,
                                        const struct pk_summary *other);

/* The durations of each run's spans, as a cost. */
struct pk_series pk_span_durations(const struct pk_summary *summary);
