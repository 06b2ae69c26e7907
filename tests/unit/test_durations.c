/* Percentiles against those of the sorted durations themselves. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "reporters/model/latency/durations.h"

static int compare(const void *first, const void *second)
{
    return PK_COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* Durations of any size below 2^bits, added to several parts that are then merged. */
static void check(size_t count, double bits, size_t part_count)
{
    unsigned short seed[3] = {(unsigned short)count};
    PK_CLEANUP(pk_vec_free) pk_u64_vec truth = {0};
    PK_CLEANUP(pk_durations_deinit) struct pk_durations all = {0};
    uint64_t expected[PK_DOUBLINGS] = {0}, doublings[PK_DOUBLINGS] = {0};
    for (size_t part = 0; part < part_count; part++) {
        PK_CLEANUP(pk_durations_deinit) struct pk_durations durations = {0};
        for (size_t i = 0; i < count >> part % 3 * 4; i++) {
            uint64_t duration_ns = (uint64_t)exp2(bits * erand48(seed)) - 1;
            pk_vec_push(&truth, duration_ns);
            pk_durations_add(&durations, duration_ns);
            expected[pk_doubling_of(duration_ns)]++;
        }
        pk_durations_merge(&all, &durations);
    }
    pk_vec_sort(&truth, compare);
    assert_int_equal(all.count, truth.count);
    for (unsigned percent = 1; percent <= 100; percent++) {
        double right = (double)truth.items[(size_t)ceil((double)truth.count * percent / 100) - 1];
        double error = fabs((double)pk_durations_percentile(&all, percent) - right);
        assert_true(error <= (truth.count <= PK_EXACT_DURATIONS ? 0 : 0.008 * right));
    }
    pk_durations_count_doublings(&all, doublings);
    assert_memory_equal(doublings, expected, sizeof expected);
    assert_true(all.exact.count <= PK_EXACT_DURATIONS && all.buckets.count <= 4096);
}

static void percentiles_are_within_one_percent(void **state)
{
    (void)state;
    static const size_t counts[] = {1, 2, 100, 255, 256, 257, 1000, 50000};
    for (size_t i = 0; i < PK_COUNT(counts); i++) {
        for (size_t parts = 1; parts <= 4; parts++) {
            check(counts[i], 8, parts);
            check(counts[i], 30, parts);
            check(counts[i], 63.9, parts);
        }
    }
}

static void the_total_does_not_wrap(void **state)
{
    (void)state;
    PK_CLEANUP(pk_durations_deinit) struct pk_durations durations = {0};
    for (size_t i = 0; i < 3; i++)
        pk_durations_add(&durations, UINT64_MAX / 2);
    assert_int_equal(durations.total_ns, UINT64_MAX - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_one_percent),
        cmocka_unit_test(the_total_does_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
