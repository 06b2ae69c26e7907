/* Whether a group's spans really became slower or faster. pkdiff(1) states the method. */
#pragma once

#include "reporters/model/diff/statistics.h"
#include "reporters/model/latency/latency.h"

enum pk_span_figure {
    PK_FIGURE_MEAN,
    PK_FIGURE_P99,
    PK_SPAN_FIGURES,
};

/* One input's spans of a group. Zeroed, there are none. */
struct pk_span_evidence {
    uint64_t count, errors, partial;
    double total_ns;
    struct pk_estimate figures[PK_SPAN_FIGURES]; /* means over the runs that have such spans */
};

/* The group must have an epoch for each run. */
struct pk_span_evidence pk_span_evidence_of(struct pk_span_group *group);

struct pk_figure_change {
    double base_ns, new_ns;           /* NAN on a side without spans */
    double change_ns, percent;        /* NAN then too */
    double margin_ns, margin_percent; /* NAN unless it is tested */
    bool is_tested;
    enum pk_verdict verdict;
};

/* `may_test` is false for a group that is too small a part of its kind, or not comparable. */
struct pk_figure_change pk_figure_compare(const struct pk_span_evidence *base,
                                          const struct pk_span_evidence *newer,
                                          enum pk_span_figure figure, bool may_test);

/* Gives the interval and the verdict, once the judge knows how many tests there are. */
void pk_figure_judge(struct pk_figure_change *change, struct pk_judge *judge,
                     struct pk_estimate base, struct pk_estimate newer, double fail_above);

/* Whether the whole interval lies above this percentage. */
static inline bool pk_figure_is_above(const struct pk_figure_change *change, double percent)
{
    return change->percent - change->margin_percent > percent;
}
