#include "reporters/model/diff/per_span.h"

#include <assert.h>
#include <math.h>

/* Adds an independent source of error. The degrees are Welch and Satterthwaite's. */
static void add_variance(struct pk_estimate *estimate, double variance, double degrees)
{
    double sum = estimate->variance + variance;
    if (variance > 0)
        estimate->degrees = 1 / (pow(estimate->variance / sum, 2) / estimate->degrees +
                                 pow(variance / sum, 2) / degrees);
    estimate->variance = sum;
}

/* Runs differ by what their costs differ from those that their numbers of spans would give. */
static struct pk_estimate estimate_over_runs(struct pk_series row, const struct pk_series *whole,
                                             const struct pk_summary *summary)
{
    size_t runs = 0;
    double count_squares = 0, count = (double)summary->spans.count, mean = row.sum / count;
    pk_vec_each(run, &summary->runs) {
        runs += run->spans.count != 0;
        count_squares += pow((double)run->spans.count, 2);
    }
    assert(runs);
    double deviations = row.squares - 2 * mean * row.by_spans + mean * mean * count_squares;
    row.squares = fmax(0, deviations) + row.sum * row.sum / (double)runs;
    struct pk_estimate of_run = pk_estimate_mean(&row, whole, runs);
    return (struct pk_estimate){mean, of_run.variance * pow((double)runs / count, 2),
                                of_run.degrees};
}

/* Between two or more spans. Where it is not known, the cost is taken to follow the duration. */
static double variance_of(struct pk_span_total total)
{
    const struct pk_span_summary *spans = &total.summary->spans;
    double count = (double)spans->count, sum = total.whole->sum;
    double squares =
        total.squares > 0 ? total.squares : spans->ns_squares * pow(sum / spans->ns, 2);
    return fmax(0, squares - sum * sum / count) / (count - 1);
}

/* A row takes its share of how the spans' totals vary, but at most all of itself. */
static void add_spread(struct pk_estimate *estimate, struct pk_span_total own,
                       struct pk_span_total other)
{
    double most = pow(estimate->mean, 2), count = (double)own.summary->spans.count;
    /* One span is taken to vary as the other side's do, as it would if nothing had changed. */
    struct pk_span_total model = count > 1 ? own : other;
    double degrees = fmin((double)model.summary->spans.count - 1, PK_MAX_DEGREES);
    if (degrees < 1 || own.whole->sum <= 0) {
        add_variance(estimate, most, 1);
        return;
    }
    double variance = variance_of(model) * estimate->mean / own.whole->sum;
    add_variance(estimate, count > 1 ? fmin(variance, most) : variance, degrees);
}

static bool has_spans_in_one_run(const struct pk_summary *summary)
{
    pk_vec_each(run, &summary->runs)
        if (run->spans.count == summary->spans.count)
            return true;
    return false;
}

struct pk_estimate pk_estimate_per_span(const struct pk_series *row, struct pk_span_total own,
                                        struct pk_span_total other)
{
    struct pk_estimate estimate = estimate_over_runs(*row, own.whole, own.summary);
    /* Each span is rounded to whole periods, and one that is shorter than a period is a draw. */
    double count = (double)own.summary->spans.count;
    double rounding = own.period * (fmin(row->sum, count * own.period / 4) + own.period);
    add_variance(&estimate, rounding / (count * count), PK_MAX_DEGREES);
    if (has_spans_in_one_run(own.summary))
        add_spread(&estimate, own, other);
    return estimate;
}

struct pk_series pk_span_durations(const struct pk_summary *summary)
{
    struct pk_series series = {0};
    pk_vec_each(run, &summary->runs)
        pk_series_add_spans(&series, run->spans.ns, 0, run);
    return series;
}
