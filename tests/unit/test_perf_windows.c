/* What only a live recording asks of the decoder: windows, muting and off-CPU time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/stream.h"
#include "readers/perf/decode/decoder.h"

enum {
    CLOCK_ID = 1,
    BLOCKING_ID = 2,
    PID = 10,
};

#define SECOND UINT64_C(1000000000)
#define NO_STACK 0 /* the offset of that marker's frame */

struct fixture {
    int fd;
    struct pk_writer *writer;
    struct pk_namer *namer;
    struct pk_perf_decoder *decoder;
};

struct outcome {
    uint64_t time_ns, period, address, tid;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = PK_NEW(struct fixture);
    assert_null(pk_temporary_file(&fixture->fd));
    assert_null(pk_writer_create(fixture->fd, NULL, &fixture->writer));
    pk_writer_describe(fixture->writer, &(struct pk_run){0});
    fixture->namer =
        pk_namer_create(fixture->writer, &(struct pk_naming_options){0}, &(struct pk_origin){0});
    fixture->decoder = pk_perf_decoder_create(fixture->writer, fixture->namer,
                                              &(struct pk_perf_options){.off_cpu = true});
    struct pk_perf_event event = {
        .name = "cpu-clock",
        .attr = {.sample_period = 1,
                 .sample_id_all = 1,
                 .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                PERF_SAMPLE_TIME | PERF_SAMPLE_CPU},
    };
    pk_perf_decoder_id(fixture->decoder, CLOCK_ID, pk_perf_decoder_event(fixture->decoder, &event));
    event.blocking = true;
    pk_perf_decoder_id(fixture->decoder, BLOCKING_ID,
                       pk_perf_decoder_event(fixture->decoder, &event));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    pk_perf_decoder_destroy(fixture->decoder);
    pk_namer_destroy(fixture->namer);
    pk_writer_destroy(fixture->writer);
    close(fixture->fd);
    free(fixture);
    return 0;
}

static uint64_t header(uint64_t type, uint64_t misc, uint64_t words)
{
    return type | misc << 32 | words * 8 << 48;
}

static void sample(struct fixture *fixture, uint64_t id, uint64_t tid, uint64_t time_ns,
                   uint64_t cpu, uint64_t address)
{
    const uint64_t record[] = {header(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 6),
                               id,
                               address,
                               PID | tid << 32,
                               time_ns,
                               cpu};
    assert_null(pk_perf_decoder_push(fixture->decoder, record, sizeof record, 0));
}

static void context_switch(struct fixture *fixture, uint64_t misc, uint64_t tid, uint64_t time_ns)
{
    const uint64_t record[] = {header(PERF_RECORD_SWITCH, misc, 5), PID | tid << 32, time_ns, 0,
                               CLOCK_ID};
    assert_null(pk_perf_decoder_push(fixture->decoder, record, sizeof record, 0));
}

/* With an `address` of 0 the kernel gave no stack. */
static void block(struct fixture *fixture, uint64_t tid, uint64_t time_ns, uint64_t address)
{
    if (address)
        sample(fixture, BLOCKING_ID, tid, time_ns, 0, address);
    context_switch(fixture, PERF_RECORD_MISC_SWITCH_OUT, tid, time_ns);
}

static void wake(struct fixture *fixture, uint64_t tid, uint64_t time_ns)
{
    context_switch(fixture, 0, tid, time_ns);
}

static size_t read_outcomes(int fd, struct outcome *found, size_t capacity)
{
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    size_t count = 0;
    assert_null(pk_reader_create(fd, PK_WANT_DICTIONARY, &reader));
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        struct pk_batch *batch = NULL;
        assert_null(pk_reader_next(reader, &item));
        if (item.kind == PK_ITEM_RECORDS)
            assert_null(pk_reader_batch(reader, PK_WANT_RECORDS, &batch));
        for (size_t i = 0; batch && i < batch->samples.count && count < capacity; i++) {
            struct pk_sample row = pk_batch_sample(batch, i);
            uint32_t leaf = item.dictionary->stacks[row.stack].frame;
            found[count++] = (struct outcome){row.time_ns, row.period,
                                              pk_frame_address(item.dictionary, row.thread, leaf),
                                              (uint64_t)item.dictionary->threads[row.thread].tid};
        }
    }
    return count;
}

static void expect(struct fixture *fixture, uint64_t end_ns, const struct outcome *expected,
                   size_t count)
{
    struct outcome found[16];
    assert_null(pk_perf_decoder_finish(fixture->decoder, end_ns));
    assert_null(pk_writer_end_run(fixture->writer, NULL));
    assert_int_equal(lseek(fixture->fd, 0, SEEK_SET), 0);
    assert_int_equal(read_outcomes(fixture->fd, found, PK_COUNT(found)), count);
    assert_memory_equal(found, expected, count * sizeof *found);
}

static void each_wait_has_its_own_stack_and_an_open_one_counts(void **state)
{
    struct fixture *fixture = *state;
    block(fixture, PID, 100, 0xa);
    wake(fixture, PID, 400);
    block(fixture, PID, 450, 0);
    wake(fixture, PID, 460);
    block(fixture, PID, 500, 0xb);
    const struct outcome expected[] = {
        {400, 300, 0xa, PID}, {460, 10, NO_STACK, PID}, {1000, 500, 0xb, PID}};
    expect(fixture, 1000, expected, PK_COUNT(expected));
}

static void a_long_wait_comes_in_pieces_and_outlasts_segments(void **state)
{
    struct fixture *fixture = *state;
    block(fixture, PID, SECOND, 0xa);
    sample(fixture, CLOCK_ID, 11, 2 * SECOND, 0, 0x1);
    assert_null(pk_perf_decoder_advance(fixture->decoder, 2 * SECOND));
    assert_null(pk_writer_end_segment(fixture->writer));
    const uint64_t tenth = SECOND / 10;
    block(fixture, 12, 23 * tenth, 0xb);
    wake(fixture, 12, 26 * tenth);
    wake(fixture, PID, 28 * tenth);
    const struct outcome expected[] = {
        {15 * tenth, 5 * tenth, 0xa, PID}, {20 * tenth, 5 * tenth, 0xa, PID},
        {20 * tenth, 1, 0x1, 11},          {25 * tenth, 5 * tenth, 0xa, PID},
        {26 * tenth, 3 * tenth, 0xb, 12},  {28 * tenth, 3 * tenth, 0xa, PID}};
    expect(fixture, 300 * SECOND, expected, PK_COUNT(expected));
}

static void windows_cut_samples_and_waits(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t edges_ns[] = {0, 200, 300, 600};
    for (size_t i = 0; i < PK_COUNT(edges_ns); i++)
        pk_perf_decoder_window(fixture->decoder, edges_ns[i], i % 2);
    block(fixture, PID, 100, 0xa);
    for (uint64_t time_ns = 150; time_ns < 400; time_ns += 100)
        sample(fixture, CLOCK_ID, 11, time_ns, 0, 0x1);
    wake(fixture, PID, 650);
    const struct outcome expected[] = {
        {250, 1, 0x1, 11}, {300, 100, 0xa, PID}, {650, 50, 0xa, PID}};
    expect(fixture, 1000, expected, PK_COUNT(expected));
}

static void a_thread_found_at_the_start_waits_unless_it_is_seen_running(void **state)
{
    struct fixture *fixture = *state;
    for (int32_t tid = 10; tid <= 12; tid++)
        assert_null(pk_perf_decoder_existing_thread(fixture->decoder, PID, tid, "app", false, 100));
    sample(fixture, CLOCK_ID, 10, 200, 0, 0x1);
    wake(fixture, 11, 300);
    const struct outcome expected[] = {
        {200, 1, 0x1, 10}, {300, 200, NO_STACK, 11}, {1000, 900, NO_STACK, 12}};
    expect(fixture, 1000, expected, PK_COUNT(expected));
}

static void muted_cpus_and_unlisted_threads_are_dropped(void **state)
{
    struct fixture *fixture = *state;
    pk_perf_decoder_mute_cpu(fixture->decoder, 1);
    pk_perf_decoder_only_thread(fixture->decoder, 11);
    sample(fixture, CLOCK_ID, 10, 100, 0, 0x1);
    sample(fixture, CLOCK_ID, 11, 200, 0, 0x2);
    sample(fixture, CLOCK_ID, 11, 300, 1, 0x3);
    block(fixture, 10, 400, 0xa);
    const struct outcome expected[] = {{200, 1, 0x2, 11}};
    expect(fixture, 1000, expected, PK_COUNT(expected));
}

static void advancing_ends_a_segment_that_another_producer_filled(void **state)
{
    struct fixture *fixture = *state;
    uint32_t generation = pk_writer_generation(fixture->writer);
    for (uint64_t time_ns = SECOND; time_ns < 200 * SECOND; time_ns += SECOND / 1000) {
        struct pk_trace trace = {.time_ns = time_ns, .event = PK_NO_EVENT, .payload = {"x\n", 2}};
        assert_null(pk_perf_decoder_advance(fixture->decoder, time_ns));
        assert_null(pk_writer_trace(fixture->writer, &trace));
    }
    assert_int_not_equal(pk_writer_generation(fixture->writer), generation);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_wait_has_its_own_stack_and_an_open_one_counts),
        TEST(a_long_wait_comes_in_pieces_and_outlasts_segments),
        TEST(advancing_ends_a_segment_that_another_producer_filled),
        TEST(windows_cut_samples_and_waits),
        TEST(a_thread_found_at_the_start_waits_unless_it_is_seen_running),
        TEST(muted_cpus_and_unlisted_threads_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
