#include "reporters/model/diff/statistics.h"

#include <math.h>

#define FAMILY_ERROR 0.01
#define SMALLEST_EFFECT 0.03
#define SMALLEST_TESTED_PERCENT 1.0

/*
 * How much one run is taken to differ from the next when there is only one to look at: by a part
 * of the row, and by a part of the whole, since a burst of interrupts can land in any small row.
 */
#define ASSUMED_ROW_VARIATION 0.10
#define ASSUMED_WHOLE_VARIATION 0.01

/* The degrees of freedom that the sampling variance is worth beside the one seen between runs. */
#define SAMPLING_DEGREES 4

/*
 * Of one run's cost. Given the run's total, a row's samples are binomial. One more sample covers
 * the rounding to whole periods, and keeps a row without samples from being certain.
 */
static double sampling_variance(const struct pk_series *row, const struct pk_series *whole,
                                size_t runs)
{
    if (!whole->samples || whole->sum <= whole->unsampled)
        return 0;
    /* Unsampled time is what the samples leave over, so it is as uncertain as they are. */
    const struct pk_series *sampled = row->samples && whole->unsampled == 0 ? row : whole;
    double period = (sampled->sum - sampled->unsampled) / (double)sampled->samples;
    double rest = fmax(0, 1 - row->sum / whole->sum);
    return period * (row->sum / (double)runs * rest + period);
}

struct pk_estimate pk_estimate_mean(const struct pk_series *row, const struct pk_series *whole,
                                    size_t runs)
{
    if (!runs)
        return (struct pk_estimate){.degrees = 1};
    double count = (double)runs, mean = row->sum / count;
    double known = sampling_variance(row, whole, runs);
    if (runs == 1) {
        double assumed =
            pow(ASSUMED_ROW_VARIATION * mean, 2) + pow(ASSUMED_WHOLE_VARIATION * whole->sum, 2);
        return (struct pk_estimate){mean, known + assumed, PK_MAX_DEGREES};
    }
    /* A few runs may agree by chance, so sampling error may raise the variance, never lower it. */
    double deviations = fmax(0, row->squares - row->sum * mean);
    double variance = fmax(deviations / (count - 1), (deviations + SAMPLING_DEGREES * known) /
                                                         (count - 1 + SAMPLING_DEGREES));
    /* A variance is steadier the more of it is known beforehand. */
    double explained = variance > 0 ? fmin(1, known / variance) : 0;
    return (struct pk_estimate){mean, variance / count, (count - 1) * (1 + explained)};
}

/* The probability that |t| is below sqrt(degrees) tan(angle): Abramowitz and Stegun, 26.7.3-4. */
static double student_within(double angle, unsigned degrees)
{
    bool is_odd = degrees % 2;
    double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;
    for (unsigned power = is_odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double pk_student_critical(double probability, unsigned degrees)
{
    double low = 0, high = M_PI_2;
    while (high - low > 1e-14) {
        double middle = (low + high) / 2;
        *(1 - student_within(middle, degrees) > probability ? &low : &high) = middle;
    }
    return sqrt(degrees) * tan(low);
}

double pk_judge_margin(struct pk_judge *judge, struct pk_estimate base, struct pk_estimate newer)
{
    double variance = base.variance + newer.variance;
    if (variance <= 0)
        return 0;
    /* Welch and Satterthwaite's degrees of freedom, and Bonferroni's share of the error. */
    double degrees = 1 / (pow(base.variance / variance, 2) / base.degrees +
                          pow(newer.variance / variance, 2) / newer.degrees);
    unsigned whole = (unsigned)fmin(fmax(degrees + 0.5, 1), PK_MAX_DEGREES);
    if (judge->critical[whole] == 0)
        judge->critical[whole] =
            pk_student_critical(FAMILY_ERROR / fmax(1, (double)judge->test_count), whole);
    return judge->critical[whole] * sqrt(variance);
}

bool pk_is_tested(double base_percent, double new_percent)
{
    return fmax(base_percent, new_percent) >= SMALLEST_TESTED_PERCENT;
}

enum pk_verdict pk_verdict_of(double base_mean, double new_mean, double margin)
{
    double change = new_mean - base_mean;
    if (fabs(change) <= margin || fabs(change) < SMALLEST_EFFECT * base_mean)
        return PK_VERDICT_UNCLEAR;
    if (change > 0)
        return base_mean > 0 ? PK_VERDICT_SLOWER : PK_VERDICT_NEW;
    return new_mean > 0 ? PK_VERDICT_FASTER : PK_VERDICT_GONE;
}
