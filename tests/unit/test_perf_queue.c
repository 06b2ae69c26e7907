/* The queue that orders perf records, against a stable sort of the same records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "readers/perf/records/queue.h"

enum {
    RECORD_COUNT = 40000,
    SMALL_MEMORY = 512 << 10,
    LARGEST_RECORD = 65535,
};

struct arrival {
    uint64_t time_ns, number;
};

struct checker {
    PK_VEC(struct arrival) expected;
    size_t seen;
};

static uint32_t size_of(uint64_t number)
{
    return number % 5000 == 1 ? LARGEST_RECORD : 8 + (uint32_t)(number % 93);
}

static int by_time_and_arrival(const void *left, const void *right)
{
    const struct arrival *a = left;
    const struct arrival *b = right;
    return a->time_ns != b->time_ns ? PK_COMPARE(a->time_ns, b->time_ns)
                                    : PK_COMPARE(a->number, b->number);
}

static void check_record(struct checker *checker, const struct pk_perf_queued *record)
{
    struct arrival expected = checker->expected.items[checker->seen++];
    const uint8_t *bytes = (const uint8_t *)(record + 1);
    assert_int_equal(record->offset, expected.number);
    assert_int_equal(record->size, size_of(expected.number));
    assert_int_equal(bytes[0], (uint8_t)expected.number);
    assert_int_equal(bytes[record->size - 1], (uint8_t)expected.number);
}

static struct pk_error *check(void *context, const struct pk_perf_queued *const *records,
                              size_t count)
{
    assert_in_range(count, 1, PK_PERF_BATCH);
    for (size_t i = 0; i < count; i++)
        check_record(context, records[i]);
    return NULL;
}

static void push_all(struct pk_perf_queue *queue, struct checker *checker,
                     uint64_t (*time_of)(uint64_t))
{
    for (uint64_t number = 0; number < RECORD_COUNT; number++) {
        struct pk_perf_queued *record;
        assert_null(pk_perf_queue_add(queue, time_of(number), size_of(number), &record));
        record->offset = number;
        record->size = (uint16_t)size_of(number);
        record->is_in_input = false;
        memset(record + 1, (uint8_t)number, record->size);
        pk_vec_push(&checker->expected, (struct arrival){time_of(number), number});
    }
    pk_vec_sort(&checker->expected, by_time_and_arrival);
}

static void check_order(uint64_t (*time_of)(uint64_t), size_t memory_limit, bool avoid_disk)
{
    PK_CLEANUP(pk_perf_queue_destroy_at)
    struct pk_perf_queue *queue = pk_perf_queue_create(memory_limit);
    if (avoid_disk)
        pk_perf_queue_avoid_disk(queue);
    struct checker checker = {0};
    push_all(queue, &checker, time_of);
    uint64_t middle_ns = checker.expected.items[RECORD_COUNT / 2].time_ns;
    assert_null(pk_perf_queue_drain(queue, middle_ns, check, &checker));
    assert_int_equal(checker.expected.items[checker.seen - 1].time_ns, middle_ns);
    assert_true(checker.expected.items[checker.seen].time_ns > middle_ns);
    assert_null(pk_perf_queue_drain(queue, UINT64_MAX, check, &checker));
    assert_int_equal(checker.seen, RECORD_COUNT);
    pk_vec_free(&checker.expected);
}

static uint64_t ring_by_ring(uint64_t number)
{
    return number % 3000;
}

static uint64_t backwards(uint64_t number)
{
    return RECORD_COUNT - number;
}

static uint64_t scattered(uint64_t number)
{
    return number * 2654435761U % 1009;
}

static void orders_in_memory(void **state)
{
    (void)state;
    check_order(ring_by_ring, PK_PERF_QUEUE_MEMORY, false);
    check_order(backwards, PK_PERF_QUEUE_MEMORY, false);
    check_order(scattered, PK_PERF_QUEUE_MEMORY, false);
}

static void orders_through_the_spool(void **state)
{
    (void)state;
    check_order(ring_by_ring, SMALL_MEMORY, false);
    check_order(backwards, SMALL_MEMORY, false);
    check_order(scattered, SMALL_MEMORY, false);
}

static void orders_through_compressed_memory(void **state)
{
    (void)state;
    setenv("TMPDIR", "/nonexistent", true);
    check_order(ring_by_ring, SMALL_MEMORY, true);
    check_order(backwards, SMALL_MEMORY, true);
    check_order(scattered, SMALL_MEMORY, true);
    unsetenv("TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_in_memory),
        cmocka_unit_test(orders_through_the_spool),
        cmocka_unit_test(orders_through_compressed_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
