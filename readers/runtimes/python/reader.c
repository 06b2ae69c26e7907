#include "readers/runtimes/python/reader.h"

#include "readers/runtimes/python/walk.h"

struct pk_python_reader {
    struct pk_python_captures *captures;
    struct pk_memory *memory;
    struct progress progress;
    uint32_t stack_size;
    struct pk_python_code description;
    struct known known;
};

WALK_INLINE bool read_target(struct walk *walk, void *buffer, uint32_t size, uint64_t address)
{
    const struct pk_python_reader *reader = walk->context;
    return pk_memory_read(reader->memory, address, buffer, size);
}

WALK_INLINE bool emit(struct walk *walk, struct pk_python_capture *capture, uint32_t size)
{
    struct pk_python_reader *reader = walk->context;
    if (capture->kind == PK_PYTHON_CODE)
        return pk_python_captures_add(reader->captures, capture, size);
    reader->stack_size = size;
    return true;
}

WALK_INLINE void repeat(struct walk *walk, uint32_t most, step_fn *step)
{
    for (uint32_t i = 0; i < most && !step(i, walk); i++)
        continue;
}

struct pk_python_reader *pk_python_reader_create(struct pk_python_captures *captures)
{
    struct pk_python_reader *reader = PK_NEW(struct pk_python_reader);
    reader->captures = captures;
    return reader;
}

void pk_python_reader_destroy(struct pk_python_reader *reader)
{
    free(reader);
}

const struct pk_python_stack *pk_python_reader_capture(struct pk_python_reader *reader,
                                                       const struct pk_python_process *process,
                                                       struct pk_memory *memory,
                                                       struct pk_python_thread thread)
{
    struct pk_python_stack *stack = &reader->progress.stack;
    stack->head.time_ns = thread.time_ns;
    stack->tid = thread.tid;
    stack->sp = thread.sp;
    stack->pc = thread.pc;
    reader->memory = memory;
    capture_stack(
        &(struct walk){process, &reader->progress, &reader->description, &reader->known, reader});
    return stack;
}

void pk_python_reader_keep(struct pk_python_reader *reader)
{
    pk_python_captures_add(reader->captures, &reader->progress.stack.head, reader->stack_size);
}
