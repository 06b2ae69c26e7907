#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/support/map.h"
#include "reporters/view/page/cells.h"

enum {
    NS_PER_SECOND = 1000000000,
    SECONDS = 10,
    STACKS = 3000,
};

/* Slices divide a second, so each second must keep exactly what was added to it. */
static void add_many_samples(bool refined)
{
    const uint64_t count = 6000000;
    uint64_t periods[SECONDS] = {0}, samples = 0;
    struct pk_flame_cells cells;
    pk_flame_cells_init(&cells);
    if (refined)
        pk_flame_cells_refine(&cells);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t elapsed_ns = i * SECONDS * NS_PER_SECOND / count, period = i % 7;
        pk_flame_cells_add(&cells, elapsed_ns, 1, (uint32_t)(pk_hash_u64(i) % STACKS),
                           (struct pk_cost){1, period});
        periods[elapsed_ns / NS_PER_SECOND] += period;
    }
    assert_in_range(cells.list.count, STACKS, count / 2);
    pk_vec_each(cell, &cells.list) {
        periods[cell->slice * cells.slice_ns / NS_PER_SECOND] -= cell->period;
        samples += cell->samples;
    }
    assert_int_equal(samples, count);
    assert_memory_equal(periods, (uint64_t[SECONDS]){0}, sizeof periods);
    pk_flame_cells_deinit(&cells);
}

static void many_samples_widen_the_slices_and_lose_nothing(void **state)
{
    (void)state;
    add_many_samples(false);
    add_many_samples(true);
}

static void the_latest_time_and_an_earlier_one_after_it_keep_their_slices(void **state)
{
    (void)state;
    const uint64_t times_ns[] = {UINT64_MAX - 1, 5};
    struct pk_flame_cells cells, other;
    pk_flame_cells_init(&cells);
    pk_flame_cells_init(&other);
    for (size_t i = 0; i < PK_COUNT(times_ns); i++) {
        pk_flame_cells_add(&cells, times_ns[i], 1, 1, (struct pk_cost){1, 1});
        for (size_t k = 0; k <= i; k++)
            assert_int_equal(cells.list.items[k].slice, times_ns[k] / cells.slice_ns);
    }
    pk_flame_cells_align(&other, &cells);
    assert_int_equal(other.slice_ns, cells.slice_ns);
    pk_flame_cells_deinit(&cells);
    pk_flame_cells_deinit(&other);
}

static void add_in_pieces(struct pk_flame_cells *cells, uint64_t start_ns, uint64_t end_ns)
{
    const uint64_t piece_ns = NS_PER_SECOND / 10;
    for (uint64_t at_ns = start_ns; at_ns < end_ns; at_ns += piece_ns) {
        uint64_t length_ns = PK_MIN(piece_ns, end_ns - at_ns);
        pk_flame_cells_add_stretch(
            cells, 1,
            (struct pk_flame_stretch){at_ns + length_ns, length_ns, 1, at_ns == start_ns});
    }
}

/* Slices widen several times after the first wait, and each has a known share of both. */
static void a_wait_is_in_each_slice_that_it_crosses(void **state)
{
    (void)state;
    const uint64_t waits_ns[][2] = {{1234567, 9876543}, {5000000, 7000000001}};
    struct pk_flame_cells cells;
    pk_flame_cells_init(&cells);
    for (size_t i = 0; i < PK_COUNT(waits_ns); i++)
        add_in_pieces(&cells, waits_ns[i][0], waits_ns[i][1]);
    pk_flame_cells_finish(&cells, false);
    assert_in_range(cells.waits.list.count, 2, 20);
    for (uint64_t slice = 0; slice * cells.slice_ns < 8000000000; slice++) {
        uint64_t start_ns = slice * cells.slice_ns, end_ns = start_ns + cells.slice_ns;
        uint64_t period = 0, count = 0;
        for (size_t i = 0; i < PK_COUNT(waits_ns); i++) {
            if (waits_ns[i][0] < end_ns && waits_ns[i][1] > start_ns) {
                period += PK_MIN(end_ns, waits_ns[i][1]) - PK_MAX(start_ns, waits_ns[i][0]);
                count++;
            }
        }
        pk_vec_each(cell, &cells.waits.list) {
            if (slice - cell->slice < cell->span) {
                period -= cell->period / cell->span;
                count -= cell->begun + cell->entering;
            }
        }
        assert_int_equal(period, 0);
        assert_int_equal(count, 0);
    }
    pk_flame_cells_deinit(&cells);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_in_each_slice_that_it_crosses),
        cmocka_unit_test(many_samples_widen_the_slices_and_lose_nothing),
        cmocka_unit_test(the_latest_time_and_an_earlier_one_after_it_keep_their_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
