/*
 * The unwinder, and the naming of what it finds. An input is registers, a stack, and an ELF file
 * that is mapped at address 0.
 */
#include <elf.h>

#include "format/stream.h"
#include "readers/elf/unwind.h"
#include "tests/fuzz/fuzz.h"

enum {
    REGISTER_BYTES = 64 * 8,
    STACK_BYTES = 1024,
    FILE_AT = REGISTER_BYTES + STACK_BYTES,
    JIT_ADDRESS = 0x100000, /* anonymous code, up to twice this; the file lies below */
    MOST_FRAMES = 32,
};

struct process {
    struct pk_namer *namer;
    struct pk_binary *file, *jit;
};

static bool locate(void *context, uint64_t address, struct pk_binary **binary, uint64_t *offset)
{
    const struct process *process = context;
    *binary = address < JIT_ADDRESS ? process->file : process->jit;
    *offset = address;
    return address < 2 * JIT_ADDRESS;
}

static void unwind(struct process *process, uint16_t machine, const uint8_t *data)
{
    /* A copy of its own, so that a sanitizer sees a read outside it. */
    PK_AUTO_FREE char *stack = memcpy(pk_alloc(STACK_BYTES, 1), data + REGISTER_BYTES, STACK_BYTES);
    struct pk_user_state state = {
        machine, pk_unwind_register_mask(machine), data, {stack, STACK_BYTES}};
    struct pk_unwound frames[MOST_FRAMES];
    bool whole;
    size_t count = pk_unwind(process->namer, &state, locate, process, frames, MOST_FRAMES, &whole);
    for (size_t i = 0; i < count; i++) {
        struct pk_site site = {.role = frames[i].role};
        if (locate(process, frames[i].address, &site.binary, &site.offset))
            pk_namer_frame(process->namer, &site, 0);
    }
}

static struct pk_binary *map(struct pk_namer *namer, const char *path)
{
    uint64_t bias;
    return pk_namer_binary(namer, &(struct pk_mapped_file){.path = path}, &bias);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < FILE_AT)
        return 0;
    PK_AUTO_CLOSE int file = fuzz_file(data + FILE_AT, size - FILE_AT);
    PK_AUTO_CLOSE int output = fuzz_file("", 0);
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    fuzz_require(!pk_writer_create(output, NULL, &writer), "a writer can be made");
    pk_writer_describe(writer, &(struct pk_run){0});
    struct pk_naming_options naming = {.lines = true, .blocks = true, .code = true};
    PK_CLEANUP(pk_namer_destroy_at)
    struct pk_namer *namer = pk_namer_create(writer, &naming, &(struct pk_origin){0});

    struct fuzz_path path = fuzz_path_of(file);
    struct process process = {namer, map(namer, path.text), map(namer, "//anon")};
    unwind(&process, EM_X86_64, data);
    unwind(&process, EM_AARCH64, data);
    pk_namer_settle(namer, true);
    return 0;
}
