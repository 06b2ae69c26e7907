#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "recorder/rings/dedup.h"
#include "recorder/rings/layout.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
    INHERITED_ID = 1,
    OWN_ID,
};

static bool keeps(struct pk_dedup *dedup, uint64_t id)
{
    struct pk_sample_head sample = {
        .header = {.type = PERF_RECORD_SAMPLE, .size = sizeof sample}, .id = id, .tid = 7};
    return pk_dedup_keep(dedup, &sample.header);
}

static void one_of_each_pair_is_kept_until_the_thread_falls_silent(void **state)
{
    (void)state;
    struct pk_dedup dedup = {0};
    pk_dedup_add_event(&dedup, INHERITED_ID, 1);
    pk_dedup_add_event(&dedup, OWN_ID, 1);
    for (uint64_t second = 1; second <= 3; second++) {
        assert_true(keeps(&dedup, INHERITED_ID));
        pk_dedup_age(&dedup, second * SECOND_NS);
        assert_false(keeps(&dedup, OWN_ID));
    }
    /* By now the tid may be another thread's. */
    pk_dedup_age(&dedup, 4 * SECOND_NS);
    pk_dedup_age(&dedup, 5 * SECOND_NS);
    assert_true(keeps(&dedup, OWN_ID));
    pk_dedup_deinit(&dedup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_of_each_pair_is_kept_until_the_thread_falls_silent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
