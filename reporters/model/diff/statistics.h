/* Whether a mean cost really changed. pkdiff(1) states the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* By how much the start of a process varies, in its CPU time and its wall time. */
#define PK_START_JITTER_NS 2e6

/* One row's cost in each run of one side. A run that is not added counts as 0. */
struct pk_series {
    double sum, squares;
    double by_spans;  /* the sum of each run's cost times its number of spans; see per_span.h */
    double unsampled; /* of a whole, the part of the sum that no sample stands for, in ns */
    uint64_t samples; /* that the sum is made of; 0 when it was measured rather than sampled */
};

static inline void pk_series_add_run(struct pk_series *series, double cost, uint64_t samples)
{
    series->sum += cost;
    series->squares += cost * cost;
    series->samples += samples;
}

struct pk_estimate {
    double mean;     /* a run */
    double variance; /* of that mean */
    double degrees;  /* of freedom behind the variance */
};

/* `whole` is the side's total, and may be `row` itself. */
struct pk_estimate pk_estimate_mean(const struct pk_series *row, const struct pk_series *whole,
                                    size_t runs);

/* The t that Student's distribution exceeds, on either side, with this probability. */
double pk_student_critical(double probability, unsigned degrees);

enum {
    PK_MAX_DEGREES = 200
};

/* Judges a family of tests together. Zeroed but for `test_count`, it is ready. */
struct pk_judge {
    size_t test_count;
    double critical[PK_MAX_DEGREES + 1]; /* by degrees of freedom, once needed */
};

/* Half the width of the interval around the difference of the means. */
double pk_judge_margin(struct pk_judge *judge, struct pk_estimate base, struct pk_estimate newer);

/* Whether a row with these shares, in percent, is tested at all. */
bool pk_is_tested(double base_percent, double new_percent);

enum pk_verdict {
    PK_VERDICT_UNCLEAR,
    PK_VERDICT_SLOWER,
    PK_VERDICT_FASTER,
    PK_VERDICT_NEW,
    PK_VERDICT_GONE,
};

/* For a row that is tested. */
enum pk_verdict pk_verdict_of(double base_mean, double new_mean, double margin);
