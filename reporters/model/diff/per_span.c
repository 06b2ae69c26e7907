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

static double variance_of_durations(const struct pk_span_summary *spans)
{
    double count = (double)spans->count;
    return fmax(0, spans->ns_squares - spans->ns * spans->ns / count) / (count - 1);
}

/* A row takes its share of how the spans' durations vary, but at most all of itself. */
static void add_spread(struct pk_estimate *estimate, double whole, bool is_time,
                       const struct pk_span_summary *own, const struct pk_span_summary *other)
{
    double most = pow(estimate->mean, 2);
    /* One span is taken to vary as the other side's do, as it would if nothing had changed. */
    const struct pk_span_summary *model = own->count > 1 ? own : other;
    if (model->count < 2 || whole <= 0) {
        add_variance(estimate, most, 1);
        return;
    }
    double count = (double)own->count, share = estimate->mean * count / whole;
    double cost_of_ns = is_time ? 1 : whole / own->ns;
    double variance = share * variance_of_durations(model) * pow(cost_of_ns, 2) / count;
    add_variance(estimate, model == own ? fmin(variance, most) : variance,
                 fmin((double)model->count - 1, PK_MAX_DEGREES));
}

static bool has_spans_in_one_run(const struct pk_summary *summary)
{
    pk_vec_each(run, &summary->runs)
        if (run->spans.count == summary->spans.count)
            return true;
    return false;
}

struct pk_estimate pk_estimate_per_span(const struct pk_series *row, const struct pk_series *whole,
                                        struct pk_cost_kind kind, const struct pk_summary *summary,
                                        const struct pk_summary *other)
{
    struct pk_estimate estimate = estimate_over_runs(*row, whole, summary);
    /* Each span is rounded to whole periods, and one that is shorter than a period is a draw. */
    double count = (double)summary->spans.count;
    double rounding = kind.period * (fmin(row->sum, count * kind.period / 4) + kind.period);
    add_variance(&estimate, rounding / (count * count), PK_MAX_DEGREES);
    if (has_spans_in_one_run(summary))
        add_spread(&estimate, whole->sum, kind.is_time, &summary->spans, &other->spans);
    return estimate;
}

struct pk_series pk_span_durations(const struct pk_summary *summary)
{
    struct pk_series series = {0};
    pk_vec_each(run, &summary->runs)
        pk_series_add_spans(&series, run->spans.ns, 0, run);
    return series;
}
