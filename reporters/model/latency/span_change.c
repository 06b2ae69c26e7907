#include "reporters/model/latency/span_change.h"

#include <math.h>

#define TAIL 0.01
#define BUCKET_ERROR 0.008

/* With fewer spans on a side, the figure is not tested. */
static const uint64_t fewest_spans[PK_SPAN_FIGURES] = {[PK_FIGURE_MEAN] = 5, [PK_FIGURE_P99] = 20};

/* How much the figure would vary among runs that drew as many spans from these. */
static double drawing_variance(struct pk_durations *durations, enum pk_span_figure figure,
                               double value)
{
    double count = (double)durations->count;
    if (figure == PK_FIGURE_MEAN)
        return fmax(0, durations->squares / count - value * value) / fmax(1, count - 1);
    /* The number of spans above the true percentile is binomial. */
    double rank = ceil(count * (1 - TAIL)), spread = ceil(sqrt(count * TAIL * (1 - TAIL)));
    double low = (double)pk_durations_at_rank(durations, (uint64_t)fmax(1, rank - spread));
    double high = (double)pk_durations_at_rank(durations, (uint64_t)fmin(count, rank + spread));
    return pow(fmax(high - value, value - low), 2);
}

static struct pk_estimate estimate(struct pk_span_group *group, enum pk_span_figure figure)
{
    struct pk_series series = {0};
    size_t runs = 0;
    double within_run = 0;
    pk_vec_each(run, &group->epochs) {
        struct pk_durations *durations = &run->sums.durations;
        if (!durations->count)
            continue;
        double value = figure == PK_FIGURE_MEAN
                           ? (double)durations->total_ns / (double)durations->count
                           : (double)pk_durations_percentile(durations, 99);
        pk_series_add_run(&series, value, 0);
        within_run = runs++ ? 0 : drawing_variance(durations, figure, value);
    }
    /* Several runs show that variance by themselves. */
    struct pk_estimate result = pk_estimate_mean(&series, &series, runs);
    result.variance +=
        within_run + (figure == PK_FIGURE_P99 ? pow(BUCKET_ERROR * result.mean, 2) : 0);
    return result;
}

struct pk_span_evidence pk_span_evidence_of(struct pk_span_group *group)
{
    struct pk_span_evidence evidence = {0};
    pk_vec_each(run, &group->epochs) {
        evidence.count += run->sums.durations.count;
        evidence.total_ns += (double)run->sums.durations.total_ns;
        evidence.errors += run->sums.errors;
        evidence.partial += run->sums.partial;
    }
    for (enum pk_span_figure figure = 0; figure < PK_SPAN_FIGURES; figure++)
        evidence.figures[figure] = estimate(group, figure);
    return evidence;
}

struct pk_figure_change pk_figure_compare(const struct pk_span_evidence *base,
                                          const struct pk_span_evidence *newer,
                                          enum pk_span_figure figure, bool may_test)
{
    struct pk_figure_change change = {
        .base_ns = base->count ? base->figures[figure].mean : NAN,
        .new_ns = newer->count ? newer->figures[figure].mean : NAN,
        .margin_ns = NAN,
        .margin_percent = NAN,
    };
    change.change_ns = change.new_ns - change.base_ns;
    change.percent = change.base_ns > 0 ? 100 * change.change_ns / change.base_ns : NAN;
    change.is_tested =
        may_test && change.base_ns > 0 && PK_MIN(base->count, newer->count) >= fewest_spans[figure];
    return change;
}

void pk_figure_judge(struct pk_figure_change *change, struct pk_judge *judge,
                     struct pk_estimate base, struct pk_estimate newer, double fail_above)
{
    if (!change->is_tested)
        return;
    change->margin_ns = pk_judge_margin(judge, base, newer);
    change->margin_percent = 100 * change->margin_ns / change->base_ns;
    /* Spans that take no time have not gone. */
    change->verdict =
        pk_figure_is_above(change, fail_above)
            ? PK_VERDICT_SLOWER
            : pk_verdict_of(change->base_ns, fmax(change->new_ns, 1), change->margin_ns);
}
