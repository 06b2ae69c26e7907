/* The verdict's error rate and power, on seeded runs whose truth is known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "reporters/model/diff/statistics.h"

enum {
    FUNCTIONS = 3,
    TRIALS = 2000
};

struct experiment {
    size_t runs;
    double noise;    /* the standard deviation of a function's true time between runs, over it */
    double slowdown; /* of function 0 on the new side */
};

static double normal(unsigned short seed[3])
{
    double radius = sqrt(-2 * log(1 - erand48(seed)));
    return radius * cos(2 * M_PI * erand48(seed));
}

/* A second at 1 kHz, in which each sample falls into a function at random. */
static void add_run(struct pk_series series[FUNCTIONS + 1], double noise, double slowdown,
                    unsigned short seed[3])
{
    double ends[FUNCTIONS], total = 0;
    for (size_t i = 0; i < FUNCTIONS; i++)
        ends[i] = total += 333 * (i ? 1 : slowdown) * (1 + noise * normal(seed));
    uint64_t counts[FUNCTIONS + 1] = {[FUNCTIONS] = (uint64_t)total};
    for (uint64_t sample = 0; sample < counts[FUNCTIONS]; sample++) {
        double at = erand48(seed) * total;
        counts[(at >= ends[0]) + (at >= ends[1])]++;
    }
    for (size_t i = 0; i <= FUNCTIONS; i++)
        pk_series_add_run(&series[i], (double)counts[i] * 1e6, counts[i]);
}

/* The verdicts on the functions, and last on the total. */
static void run_trial(struct experiment experiment, struct pk_judge *judge, unsigned short seed[3],
                      enum pk_verdict verdicts[FUNCTIONS + 1])
{
    struct pk_series base[FUNCTIONS + 1] = {0}, newer[FUNCTIONS + 1] = {0};
    for (size_t run = 0; run < experiment.runs; run++) {
        add_run(base, experiment.noise, 1, seed);
        add_run(newer, experiment.noise, experiment.slowdown, seed);
    }
    for (size_t i = 0; i <= FUNCTIONS; i++) {
        struct pk_estimate before = pk_estimate_mean(&base[i], &base[FUNCTIONS], experiment.runs);
        struct pk_estimate after = pk_estimate_mean(&newer[i], &newer[FUNCTIONS], experiment.runs);
        verdicts[i] = pk_verdict_of(before.mean, after.mean, pk_judge_margin(judge, before, after));
    }
}

struct outcome {
    unsigned with_any_verdict, naming_function_0;
};

static struct outcome run_trials(struct experiment experiment, unsigned count)
{
    unsigned short seed[3] = {1, 2, 3};
    struct pk_judge judge = {.test_count = FUNCTIONS + 1};
    struct outcome outcome = {0};
    for (unsigned trial = 0; trial < count; trial++) {
        enum pk_verdict verdicts[FUNCTIONS + 1];
        run_trial(experiment, &judge, seed, verdicts);
        bool any = false;
        for (size_t i = 0; i <= FUNCTIONS; i++)
            any = any || verdicts[i] != PK_VERDICT_UNCLEAR;
        outcome.with_any_verdict += any;
        outcome.naming_function_0 += verdicts[0] == PK_VERDICT_SLOWER;
    }
    return outcome;
}

static void critical_values_match_the_published_table(void **state)
{
    (void)state;
    assert_float_equal(pk_student_critical(0.05, 1), 12.706, 1e-3);
    assert_float_equal(pk_student_critical(0.01, 2), 9.925, 1e-3);
    assert_float_equal(pk_student_critical(0.01, 5), 4.032, 1e-3);
    assert_float_equal(pk_student_critical(0.001, 8), 5.041, 1e-3);
    assert_float_equal(pk_student_critical(0.05, 120), 1.980, 1e-3);
}

static void equal_programs_seldom_get_a_verdict(void **state)
{
    (void)state;
    static const struct experiment experiments[] = {
        {5, 0, 1}, {5, 0.04, 1}, {5, 0.15, 1}, {2, 0.05, 1}, {1, 0.08, 1},
    };
    for (size_t i = 0; i < sizeof experiments / sizeof *experiments; i++)
        assert_in_range(run_trials(experiments[i], TRIALS).with_any_verdict, 0, TRIALS * 2 / 100);
}

static void five_runs_find_a_third_made_a_fifth_slower(void **state)
{
    (void)state;
    struct outcome outcome = run_trials((struct experiment){5, 0.01, 1.2}, TRIALS);
    assert_in_range(outcome.naming_function_0, TRIALS * 95 / 100, TRIALS);
}

static void one_run_finds_only_a_large_change(void **state)
{
    (void)state;
    assert_int_equal(run_trials((struct experiment){1, 0.01, 1.2}, 200).with_any_verdict, 0);
    assert_int_equal(run_trials((struct experiment){1, 0.01, 2.5}, 200).naming_function_0, 200);
}

static void a_sure_change_below_three_percent_is_unclear(void **state)
{
    (void)state;
    assert_int_equal(pk_verdict_of(1000, 1029, 1), PK_VERDICT_UNCLEAR);
    assert_int_equal(pk_verdict_of(1000, 1031, 1), PK_VERDICT_SLOWER);
    assert_int_equal(pk_verdict_of(1000, 969, 1), PK_VERDICT_FASTER);
    assert_int_equal(pk_verdict_of(0, 0, 0), PK_VERDICT_UNCLEAR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_match_the_published_table),
        cmocka_unit_test(equal_programs_seldom_get_a_verdict),
        cmocka_unit_test(five_runs_find_a_third_made_a_fifth_slower),
        cmocka_unit_test(one_run_finds_only_a_large_change),
        cmocka_unit_test(a_sure_change_below_three_percent_is_unclear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
