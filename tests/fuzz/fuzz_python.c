/*
 * The reader of CPython's frames, its line tables, and the placing of what it finds. An input is a
 * minor version, a native stack, and the process's memory from BASE up, with _PyRuntime first.
 */
#include "readers/runtimes/python/build.h"
#include "readers/runtimes/python/placement.h"
#include "readers/runtimes/python/reader.h"
#include "tests/fuzz/fuzz.h"

enum {
    BASE = 0x10000,
    NATIVE_FRAMES = 6,
    NATIVE_FRAME_BYTES = 256,
    TIME_NS = 1000000000,
};

struct head {
    uint8_t minor, whole;
    uint8_t kinds[NATIVE_FRAMES];
};

/* Returns how many frames have names. */
static size_t place(struct pk_python_captures *captures, const struct pk_python_stack *stack,
                    struct head head)
{
    PK_CLEANUP(pk_vec_free) pk_unwound_vec frames = {0};
    struct pk_python_sample sample = {stack, &frames, head.kinds, .whole = head.whole & 1,
                                      .has_anchors = head.minor >= 11};
    for (size_t i = 0; i < NATIVE_FRAMES; i++) {
        pk_vec_push(&frames, {.sp = BASE + i * NATIVE_FRAME_BYTES});
        sample.loops += head.kinds[i] == PK_NATIVE_LOOP;
    }
    PK_CLEANUP(pk_vec_free) pk_placed_entry_vec placed = {0};
    PK_CLEANUP(pk_runtime_frames_deinit) struct pk_runtime_frames named = {0};
    size_t count = 0;
    pk_python_place(&sample, &placed);
    pk_vec_each(one, &placed) {
        fuzz_require(one->native <= NATIVE_FRAMES &&
                         (one == placed.items || one->native >= one[-1].native),
                     "frames are placed in order");
        count += pk_python_captures_frame(captures, stack, one->entry, &named) != NULL;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct head head;
    if (size < sizeof head || !pk_python_layout_of(*data))
        return 0;
    memcpy(&head, data, sizeof head);
    struct pk_python_process process = {*pk_python_layout_of(head.minor), BASE, .code_type = 1,
                                        .string_type = 2, .bytes_type = 3};
    if (!process.layout.thread_id) { /* the file would state these */
        process.layout.interpreters_head = 40;
        process.layout.threads_head = process.layout.thread_frame = 72;
        process.layout.thread_id = 152;
    }
    struct fuzz_image image = {BASE, {(const char *)data + sizeof head, size - sizeof head}};
    struct pk_python_captures *captures = pk_python_captures_create();
    struct pk_python_reader *reader = pk_python_reader_create(captures);
    /* The second uses what the first has learned. The third is of a fork, in the next epoch. */
    size_t named[3];
    bool within_budget = true;
    for (uint64_t pass = 0; pass < PK_COUNT(named); pass++) {
        process.serial = pass / 2;
        struct pk_memory memory = {fuzz_read_image, &image, PK_PYTHON_READ_BUDGET / 16};
        struct pk_python_thread thread = {1, TIME_NS + (pass / 2 << PK_PYTHON_EPOCH_SHIFT), BASE,
                                          pass};
        pk_python_reader_capture(reader, &process, &memory, thread);
        pk_python_reader_keep(reader);
        const struct pk_python_stack *stack =
            pk_python_captures_stack(captures, thread.tid, thread.time_ns, thread.sp, thread.pc);
        fuzz_require(stack, "every capture gives a stack");
        named[pass] = place(captures, stack, head);
        within_budget &= memory.budget > PK_PYTHON_READ_BUDGET / 32;
    }
    fuzz_require(!within_budget || PK_ALL_EQUAL(named, PK_COUNT(named)),
                 "the same frames are named each time");
    pk_python_reader_destroy(reader);
    pk_python_captures_destroy(captures);
    return 0;
}
