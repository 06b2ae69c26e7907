#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "reporters/model/timeline/span_lanes.h"

enum {
    ROUNDS = 50,
    BRIEF_COUNT = 200, /* in each round, a microsecond long and as far apart */
    LONG_US = 5000,
    ROUND_US = 10000,
    ROOM = 400,
};

static void write_region(FILE *file, unsigned start_us, unsigned length_us, const char *name)
{
    fprintf(file, "app-7 [000] ..... 1.%06u: tracing_mark_write: B|7|%s\n", start_us, name);
    fprintf(file, "app-7 [000] ..... 1.%06u: tracing_mark_write: E|7\n", start_us + length_us);
}

static void read_lanes(FILE *file, struct pk_span_lanes *lanes)
{
    PK_AUTO_FREE char *path = pk_format("/proc/self/fd/%d", fileno(file));
    PK_CLEANUP(pk_scan_close_at) struct pk_scan *scan = NULL;
    struct pk_scan_options options = {.input.path = path};
    pk_span_lanes_ask(lanes, &options);
    assert_int_equal(fflush(file), 0);
    assert_null(pk_scan_open(&options, &scan));
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        assert_null(pk_scan_next(scan, &step));
        pk_span_lanes_step(lanes, &step);
    }
}

static void too_many_spans_keep_the_long_ones_and_where_the_rest_were(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    assert_non_null(file);
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_region(file, round * ROUND_US, LONG_US, "long");
        for (unsigned i = 0; i < BRIEF_COUNT; i++)
            write_region(file, round * ROUND_US + LONG_US + 2 * i + 1, 1, "brief");
    }
    struct pk_timeline timeline;
    struct pk_span_lanes lanes;
    const struct pk_selection everything = {0};
    pk_timeline_init(&timeline, &(struct pk_timeline_options){0});
    assert_null(pk_span_lanes_init(&lanes, &timeline, &everything));
    lanes.crowded_count = ROOM;
    read_lanes(file, &lanes);

    assert_int_equal(lanes.joined_ns, 2000);
    assert_int_equal(lanes.lanes.count, 1);
    assert_int_equal(lanes.spans.count, 2 * ROUNDS);
    for (size_t i = 0; i < lanes.spans.count; i++) {
        struct pk_placed_span span = lanes.spans.items[i];
        bool is_joined = i % 2;
        assert_int_equal(pk_span_traits(&lanes, span.traits)->kind,
                         is_joined ? PK_JOINED_SPANS : PK_SPAN_REGION);
        assert_int_equal(span.start_ns, 1000 * (i / 2 * ROUND_US + (is_joined ? LONG_US + 1 : 0)));
        assert_int_equal(span.duration_ns, 1000 * (is_joined ? 2 * BRIEF_COUNT - 1 : LONG_US));
    }
    pk_span_lanes_deinit(&lanes);
    pk_timeline_deinit(&timeline);
    assert_int_equal(fclose(file), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_many_spans_keep_the_long_ones_and_where_the_rest_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
