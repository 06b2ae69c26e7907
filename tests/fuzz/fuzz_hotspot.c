/*
 * The reader of HotSpot's frames. An input is registers, a stack, and the process's memory from
 * BASE up, which begins with libjvm's three variables. A replay prints the frames.
 */
#include <elf.h>
#include <stdio.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "readers/runtimes/hotspot/hotspot.h"
#include "tests/fuzz/fuzz.h"

enum {
    BASE = 0x10000,
    REGISTERS = 17,
    STACK_BYTES = 512,
    BUDGET = 1 << 20,
};

struct thread {
    uint64_t registers[REGISTERS];
    char stack[STACK_BYTES];
};

struct process {
    struct pk_runtime_target target;
    void *state;
};

static enum pk_walk_step step(void *context, struct pk_walk *walk, struct pk_unwound *frame)
{
    struct process *process = context;
    return pk_hotspot_runtime.step(process->state, &process->target, walk, frame);
}

static void print(const struct pk_runtime_frame *frame)
{
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    for (const struct pk_source_link *link = frame->source; link; link = link->caller)
        printf("%s:%u\n", link->function ?: frame->function, link->line);
    if (!frame->source)
        puts(frame->function);
#endif
    fuzz_require(*frame->function, "a frame has a name");
}

static void unwind(struct process *process, const uint8_t *data)
{
    /* A copy of its own, so that a sanitizer sees a read outside it. */
    PK_AUTO_FREE char *stack =
        memcpy(pk_alloc(STACK_BYTES, 1), data + offsetof(struct thread, stack), STACK_BYTES);
    struct pk_user_state state = {EM_X86_64, pk_unwind_register_mask(EM_X86_64), data,
                                  .stack = {stack, STACK_BYTES},
                                  .guide = {.step = step, .context = process}};
    PK_CLEANUP(pk_vec_free) pk_unwound_vec frames = {0};
    pk_unwind(process->target.namer, &state, process->target.space, &frames,
              &(struct pk_walk_end){0});
    pk_vec_each(frame, &frames)
        if (frame->function)
            print(frame->function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(struct thread))
        return 0;
    PK_AUTO_CLOSE int output = fuzz_file("", 0);
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    fuzz_require(!pk_writer_create(output, NULL, &writer), "a writer can be made");
    pk_writer_describe(writer, &(struct pk_run){0});
    PK_CLEANUP(pk_namer_destroy_at)
    struct pk_namer *namer =
        pk_namer_create(writer, &(struct pk_naming_options){0}, &(struct pk_origin){0});
    PK_CLEANUP(pk_runtime_frames_deinit) struct pk_runtime_frames frames = {0};
    PK_CLEANUP(pk_space_deinit) struct pk_space space = {0};
    struct pk_mapping mapping = pk_mapping_at(BASE, size);
    mapping.executable = true;
    mapping.binary =
        pk_namer_binary(namer, &(struct pk_mapped_file){.path = "//anon"}, &mapping.bias);
    pk_space_map(&space, &mapping);

    struct fuzz_image image = {
        BASE, {(const char *)data + sizeof(struct thread), size - sizeof(struct thread)}};
    struct process process = {
        {writer, namer, &frames, .live = true, .space = &space},
        pk_hotspot_create(mapping.binary, &(struct pk_jvm_symbols){BASE, BASE + 8, BASE + 16}),
    };
    /* The second pass checks what the first has read, and the third finds the process gone. */
    for (int pass = 0; pass < 3; pass++) {
        process.target.time_ns = pk_monotonic_ns();
        process.target.memory = (struct pk_memory){fuzz_read_image, &image, pass < 2 ? BUDGET : 0};
        unwind(&process, data);
    }
    pk_hotspot_runtime.detach(process.state);
    return 0;
}
