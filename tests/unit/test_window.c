#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/ioctl.h>

#include "format/command/command.h"
#include "recorder/events/kernel.h"
#include "recorder/run/window.h"

/* An open window on one real event, which counts this thread's time. */
struct bench {
    struct pk_plan plan;
    struct pk_target target;
    struct pk_counters counters;
    struct pk_queue queue;
    struct pk_window window;
    int fd;
};

static void bench_init(struct bench *bench)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    int fd = pk_event_open(&attr, (struct pk_scope){.pid = 0, .cpu = -1}, -1);
    if (fd < 0)
        skip();
    *bench = (struct bench){.counters = {.plan = &bench->plan, .target = &bench->target},
                            .window = {.counters = &bench->counters, .queue = &bench->queue},
                            .fd = fd};
    pk_vec_push(&bench->plan.requests, {.attr = attr, .duty = PK_DUTY_SAMPLING});
    pk_vec_push(&bench->counters.open, {.fd = fd});
    pk_queue_init(&bench->queue, 0);
    static const struct pk_target_options all_cpus = {.all_cpus = true};
    bench->target = (struct pk_target){PK_TARGET_CPUS, &all_cpus, .cgroup_fd = -1};
    bench->window.meter = pk_meter_create(&bench->counters, &bench->queue, 0);
    assert_null(pk_window_begin(&bench->window, false));
}

static void bench_deinit(struct bench *bench)
{
    pk_meter_destroy(bench->window.meter);
    pk_counters_deinit(&bench->counters);
    pk_queue_deinit(&bench->queue);
    pk_vec_free(&bench->plan.requests);
}

static bool is_counting(int fd)
{
    uint64_t before_ns;
    uint64_t after_ns;
    assert_int_equal(read(fd, &before_ns, sizeof before_ns), sizeof before_ns);
    usleep(1);
    assert_int_equal(read(fd, &after_ns, sizeof after_ns), sizeof after_ns);
    return after_ns > before_ns;
}

static void repeat_now(struct pk_window *window)
{
    assert_true(pk_window_due_ns(window) != PK_NEVER);
    window->repeat_at_ns = 0;
    assert_null(pk_window_tick(window));
}

/* No test can make a fork race with enabling, so this leaves the event off as the race does. */
static void an_event_that_a_fork_left_off_is_turned_on_again(void **state)
{
    (void)state;
    struct bench bench;
    bench_init(&bench);
    int repeats = 0;
    for (; pk_window_due_ns(&bench.window) != PK_NEVER; repeats++) {
        ioctl(bench.fd, PERF_EVENT_IOC_DISABLE, 0);
        assert_false(is_counting(bench.fd));
        repeat_now(&bench.window);
        assert_true(is_counting(bench.fd));
    }
    assert_in_range(repeats, 5, 20);
    bench_deinit(&bench);
}

static void a_repeat_does_not_open_a_window_that_has_closed(void **state)
{
    (void)state;
    struct bench bench;
    bench_init(&bench);
    assert_null(pk_window_set(&bench.window, false));
    repeat_now(&bench.window);
    assert_false(is_counting(bench.fd));
    bench_deinit(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_that_a_fork_left_off_is_turned_on_again),
        cmocka_unit_test(a_repeat_does_not_open_a_window_that_has_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
