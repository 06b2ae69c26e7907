/* The writer and reader on seeded synthetic records: round trips, every cut, every flip, faults. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "format/codec/batch_iter.h"
#include "format/stream.h"
#include "format/support/map.h"

/* ---- Injected faults: the linker sends libpkd's calls here. ---- */

static long allocations_left = -1, writes_left = -1;

static bool fails(long *left)
{
    return *left >= 0 && (*left)-- == 0;
}

#define WRAP(result, name, parameters, arguments, counter, failure)     \
    result __real_##name parameters;                                    \
    result __wrap_##name parameters;                                    \
    result __wrap_##name parameters                                     \
    {                                                                   \
        return fails(&(counter)) ? (failure) : __real_##name arguments; \
    }

// NOLINTBEGIN(bugprone-macro-parentheses)
WRAP(void *, malloc, (size_t size), (size), allocations_left, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), allocations_left, NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size),
     allocations_left, NULL)
WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), writes_left,
     (errno = ENOSPC, -1))
// NOLINTEND(bugprone-macro-parentheses)

/* ---- A recording, and a digest of each of its records ---- */

struct shape {
    uint64_t seed;
    size_t records, per_chunk, per_segment;
    uint32_t cpus;
    uint64_t value_mask;
};

enum {
    MOST_RECORDS = 100000
};

struct digests {
    uint64_t items[MOST_RECORDS];
    size_t count;
};

static struct digests written, delivered;

static uint64_t next_random(uint64_t *state)
{
    return pk_hash_u64(pk_hash_u64(++*state));
}

static uint64_t digest(const uint64_t *values, size_t count, const char *text)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = pk_hash_u64(hash + values[i]);
    for (; *text; text++)
        hash = pk_hash_u64(hash + (uint8_t)*text);
    return hash;
}

#define DIGEST(text, ...) \
    digest((uint64_t[]){__VA_ARGS__}, PK_COUNT(((uint64_t[]){__VA_ARGS__})), text)

static struct pk_error *write_record(struct pk_writer *writer, const struct shape *shape,
                                     uint64_t *state, uint64_t time_ns)
{
    char name[16];
    uint64_t kind = next_random(state) % 16;
    uint64_t value = next_random(state) & shape->value_mask;
    uint32_t cpu = (uint32_t)(next_random(state) % shape->cpus);
    int32_t tid = (int32_t)(next_random(state) % 7);
    snprintf(name, sizeof name, "f%u", (unsigned)(next_random(state) % 40));
    uint32_t thread = pk_writer_thread(writer, &(struct pk_thread){1, tid, 0, 0});
    uint32_t string = pk_writer_string(writer, name);
    written.items[written.count++] =
        DIGEST(name, PK_MIN(kind, 3U), time_ns, cpu, value, kind == 2 ? 0 : (uint64_t)tid);
    if (kind == 0)
        return pk_writer_sideband(writer, &(struct pk_sideband){.time_ns = time_ns,
                                                                .cpu = cpu,
                                                                .thread = thread,
                                                                .type = PK_SIDEBAND_MMAP,
                                                                .address = value,
                                                                .path = string});
    if (kind == 1) {
        char payload[sizeof value + sizeof name];
        memcpy(mempcpy(payload, &value, sizeof value), name, sizeof name);
        return pk_writer_trace(
            writer,
            &(struct pk_trace){time_ns, cpu, thread, 0, 0, {payload, sizeof value + strlen(name)}});
    }
    if (kind == 2)
        return pk_writer_loss(writer,
                              &(struct pk_loss){time_ns, 0, value, PK_LOSS_RECORDS, cpu, 0, name});
    uint32_t symbol = pk_writer_symbol(writer, &(struct pk_symbol){.name = string});
    uint32_t frame =
        pk_writer_frame(writer, &(struct pk_frame){.offset = value % 5, .symbol = symbol});
    struct pk_branch branch = {pk_writer_jump(writer, frame, frame), (uint32_t)value, 0};
    return pk_writer_sample(writer, &(struct pk_sample){.time_ns = time_ns,
                                                        .period = value,
                                                        .cpu = cpu,
                                                        .thread = thread,
                                                        .stack = pk_writer_stack(writer, frame, 0),
                                                        .branch_count = kind % 2,
                                                        .branches = &branch});
}

static struct pk_error *write_recording(int fd, const struct shape *shape)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_writer_create(fd, NULL, &writer));
    pk_writer_describe(writer, &(struct pk_run){.id = {shape->seed, 1}, .host = "host"});
    pk_writer_event(writer, &(struct pk_event){.name = "cpu-clock"});
    uint64_t state = shape->seed << 32;
    written.count = 0;
    for (size_t i = 1; i <= shape->records; i++) {
        PK_TRY(write_record(writer, shape, &state, i * 1000 + next_random(&state) % 900));
        if (i % shape->per_segment == 0)
            PK_TRY(pk_writer_end_segment(writer));
        else if (i % shape->per_chunk == 0)
            PK_TRY(pk_writer_flush(writer));
    }
    return pk_writer_end_run(writer, NULL);
}

static uint64_t digest_sample(const struct pk_dictionary *dictionary, const struct pk_batch *batch,
                              const struct pk_batch_iter *at)
{
    struct pk_sample sample = pk_batch_sample(batch, at->rows[PK_RECORD_SAMPLE]);
    uint32_t frame = dictionary->stacks[sample.stack].frame;
    assert_int_equal(dictionary->frames[frame].offset, sample.period % 5);
    if (sample.branch_count) {
        assert_int_equal(batch->branches.cycles[at->branch], (uint32_t)sample.period);
        assert_int_equal(dictionary->jumps[batch->branches.jump[at->branch]].to, frame);
    }
    return DIGEST(pk_string(dictionary, dictionary->symbols[dictionary->frames[frame].symbol].name),
                  3, sample.time_ns, sample.cpu, sample.period,
                  (uint64_t)dictionary->threads[sample.thread].tid);
}

static uint64_t digest_record(const struct pk_dictionary *dictionary, const struct pk_batch *batch,
                              const struct pk_batch_iter *at)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    if (type == PK_RECORD_SAMPLE)
        return digest_sample(dictionary, batch, at);
    if (type == PK_RECORD_SIDEBAND) {
        const struct pk_sideband *row = &batch->sideband[at->rows[type]];
        return DIGEST(pk_string(dictionary, row->path), 0, row->time_ns, row->cpu, row->address,
                      (uint64_t)dictionary->threads[row->thread].tid);
    }
    if (type == PK_RECORD_LOSS) {
        const struct pk_loss *row = &batch->losses[at->rows[type]];
        return DIGEST(row->what, 2, row->time_ns, row->cpu, row->count, 0);
    }
    const struct pk_trace *row = &batch->traces[at->rows[type]];
    uint64_t value;
    memcpy(&value, row->payload.data, sizeof value);
    return DIGEST(row->payload.data + sizeof value, 1, row->time_ns, row->cpu, value,
                  (uint64_t)dictionary->threads[row->thread].tid);
}

/* Fills `delivered`, and returns the failure or the damage. */
static struct pk_error *read_recording(int fd)
{
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    lseek(fd, 0, SEEK_SET);
    delivered.count = 0;
    PK_TRY(pk_reader_create(fd, PK_WANT_DICTIONARY | PK_WANT_SETTLED, &reader));
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        struct pk_batch *batch;
        PK_TRY(pk_reader_next(reader, &item));
        if (item.kind != PK_ITEM_RECORDS)
            continue;
        PK_TRY(pk_reader_batch(reader, PK_WANT_RECORDS, &batch));
        for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
             pk_batch_iter_advance(&at, batch))
            delivered.items[delivered.count++] = digest_record(item.dictionary, batch, &at);
    }
    return pk_reader_damage(reader);
}

static int make_recording(const struct shape *shape)
{
    int fd = memfd_create("recording", 0);
    assert_null(write_recording(fd, shape));
    return fd;
}

static void assert_all_delivered(void)
{
    assert_int_equal(delivered.count, written.count);
    assert_memory_equal(delivered.items, written.items, written.count * sizeof *written.items);
}

/* Reads a damaged recording, and returns how many records it cost. */
static size_t read_damaged(int fd)
{
    struct pk_error *error = read_recording(fd);
    assert_non_null(error);
    assert_int_equal(error->status, PK_DAMAGED);
    assert_non_null(strstr(error->message, "at byte"));
    pk_error_free(error);
    size_t next = 0;
    for (size_t i = 0; i < delivered.count; i++, next++) {
        while (next < written.count && written.items[next] != delivered.items[i])
            next++;
        assert_true(next < written.count);
    }
    return written.count - delivered.count;
}

static const struct shape small = {7, 120, 20, 40, 4, 0xffff};

static void records_come_back_unchanged(void **state)
{
    (void)state;
    static const struct shape shapes[] = {
        {1, 1, 1, 1, 1, 0},
        {2, 3000, 1, 700, 2, 0xff},
        {3, MOST_RECORDS, SIZE_MAX, SIZE_MAX, 3000, UINT64_MAX},
        {4, 20000, 1025, 5000, 256, 0xff00000000},
        {5, 20000, 4096, SIZE_MAX, 1, 1},
    };
    for (size_t i = 0; i < PK_COUNT(shapes); i++) {
        PK_AUTO_CLOSE int fd = make_recording(&shapes[i]);
        assert_null(read_recording(fd));
        assert_all_delivered();
    }
}

static void a_cut_at_any_offset_delivers_the_whole_chunks_before_it(void **state)
{
    (void)state;
    PK_AUTO_CLOSE int fd = make_recording(&small);
    size_t lost_before = 0;
    for (off_t size = lseek(fd, 0, SEEK_END) - 1; size > 0; size--) {
        assert_int_equal(ftruncate(fd, size), 0);
        size_t lost = read_damaged(fd);
        assert_true(lost == lost_before || lost == lost_before + small.per_chunk);
        lost_before = lost;
    }
    assert_int_equal(lost_before, small.records);
}

static void a_flip_in_any_byte_costs_at_most_a_segment(void **state)
{
    (void)state;
    PK_AUTO_CLOSE int fd = make_recording(&small);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= (uint8_t)(1U << at % 8);
        assert_in_range(read_damaged(fd), 0, small.per_segment);
        bytes[at] ^= (uint8_t)(1U << at % 8);
    }
    munmap(bytes, size);
}

/* Fails the first call, then the second, and so on, until `job` gets through untouched. */
static void fail_each_call(long *calls_left, int errnum, struct pk_error *(*job)(int fd), int fd)
{
    long survived = 0;
    for (;; survived++) {
        *calls_left = survived;
        struct pk_error *error = job(fd);
        bool injected = *calls_left < 0;
        *calls_left = -1;
        assert_int_equal(error ? error->errnum : 0, injected ? errnum : 0);
        pk_error_free(error);
        if (!injected)
            break;
    }
    assert_true(survived > 3);
}

static struct pk_error *write_small(int fd)
{
    assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_SET)), 0);
    return write_recording(fd, &small);
}

static void every_failed_allocation_or_write_is_reported(void **state)
{
    (void)state;
    PK_AUTO_CLOSE int fd = memfd_create("recording", 0);
    fail_each_call(&writes_left, ENOSPC, write_small, fd);
    fail_each_call(&allocations_left, ENOMEM, write_small, fd);
    fail_each_call(&allocations_left, ENOMEM, read_recording, fd);
    assert_all_delivered();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_back_unchanged),
        cmocka_unit_test(a_cut_at_any_offset_delivers_the_whole_chunks_before_it),
        cmocka_unit_test(a_flip_in_any_byte_costs_at_most_a_segment),
        cmocka_unit_test(every_failed_allocation_or_write_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
