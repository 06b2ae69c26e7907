/*
 * The unwinder, and the naming of what it finds. An input is registers, addresses to start from, a
 * stack, and an ELF file that is mapped at address 0.
 */
#include <elf.h>
#include <string.h>

#include "format/stream.h"
#include "readers/dwarf/dwarf_file.h"
#include "readers/elf/relocatable.h"
#include "readers/runtimes/go.h"
#include "tests/fuzz/fuzz.h"

enum {
    REGISTERS = 33,
    X86_64_PC = 8, /* among the registers that the unwinder asks for */
    ARM64_PC = 32,
    STOPS = 31,
    STACK_BYTES = 1024,
    JIT_ADDRESS = 0x100000, /* anonymous code, up to twice this; the file lies below */
    MOST_FRAMES = 8,
};

/* What comes before the file. */
struct thread {
    uint64_t registers[REGISTERS];
    uint64_t stops[STOPS];
    char stack[STACK_BYTES];
};

struct process {
    struct pk_namer *namer;
    struct pk_space space;
};

static void unwind(struct process *process, uint16_t machine, const uint64_t *registers,
                   const char *stack, struct pk_kernel_chain chain)
{
    struct pk_user_state state = {machine,
                                  pk_unwind_register_mask(machine),
                                  registers,
                                  .stack = {stack, STACK_BYTES},
                                  .guide.step_in_go = pk_go_step,
                                  .chain = chain};
    PK_CLEANUP(pk_vec_free) pk_unwound_vec unwound = {0};
    pk_unwind(process->namer, &state, &process->space, &unwound, &(struct pk_walk_end){0});
    const struct pk_unwound *frames = unwound.items;
    for (size_t i = 0; i < PK_MIN(unwound.count, (size_t)MOST_FRAMES); i++) {
        const struct pk_mapping *mapping = pk_space_find(&process->space, frames[i].address);
        if (mapping)
            pk_namer_frame(
                process->namer,
                &(struct pk_mapped_ip){mapping->binary, frames[i].address, .role = frames[i].role},
                0);
    }
}

static void unwind_from_each_stop(struct process *process, const uint8_t *data)
{
    struct thread thread;
    memcpy(&thread, data, sizeof thread);
    /* A copy of its own, so that a sanitizer sees a read outside it. */
    PK_AUTO_FREE char *stack = memcpy(pk_alloc(STACK_BYTES, 1), thread.stack, STACK_BYTES);
    uint16_t machine;
    memcpy(&machine, data + sizeof thread + offsetof(Elf64_Ehdr, e_machine), sizeof machine);
    bool is_arm64 = machine == EM_AARCH64;
    for (size_t i = 0; i < STOPS; i++) {
        thread.registers[is_arm64 ? ARM64_PC : X86_64_PC] = thread.stops[i];
        unwind(process, is_arm64 || machine == EM_386 ? machine : EM_X86_64, thread.registers,
               stack, (struct pk_kernel_chain){(const char *)(thread.stops + i), STOPS - i});
    }
    unwind(process, is_arm64 ? EM_X86_64 : EM_AARCH64, thread.registers, stack,
           (struct pk_kernel_chain){0});
}

/* Offsets in both mappings are addresses. */
static void map(struct process *process, const char *path, uint64_t address)
{
    struct pk_mapping mapping = pk_mapping_at(address, JIT_ADDRESS);
    mapping.executable = true;
    mapping.binary =
        pk_namer_binary(process->namer, &(struct pk_mapped_file){.path = path}, &mapping.bias);
    pk_space_map(&process->space, &mapping);
}

/* No walk leads into a kernel module, so its debug data is relocated directly. */
static void read_as_module(const char *path)
{
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file = pk_elf_file_open(path, PK_FILE_MAPPED);
    if (!file || file->header.e_type != ET_REL)
        return;
    PK_CLEANUP(pk_map_deinit) struct pk_map functions = {0};
    pk_relocatable_index(file, &functions);
    PK_CLEANUP(pk_dwarf_file_close) struct pk_dwarf_file dwarf = {0};
    pk_dwarf_file_open(&dwarf, file, PK_DWARF_FOR_LINES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(struct thread) + sizeof(Elf64_Ehdr))
        return 0;
    PK_AUTO_CLOSE int file = fuzz_file(data + sizeof(struct thread), size - sizeof(struct thread));
    PK_AUTO_CLOSE int output = fuzz_file("", 0);
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    fuzz_require(!pk_writer_create(output, NULL, &writer), "a writer can be made");
    pk_writer_describe(writer, &(struct pk_run){0});
    struct pk_naming_options naming = {.lines = true, .blocks = true, .code = true};
    PK_CLEANUP(pk_namer_destroy_at)
    struct pk_namer *namer = pk_namer_create(writer, &naming, &(struct pk_origin){0});

    struct fuzz_path path = fuzz_path_of(file);
    struct process process = {.namer = namer};
    map(&process, path.text, 0);
    map(&process, "//anon", JIT_ADDRESS);
    unwind_from_each_stop(&process, data);
    pk_space_deinit(&process.space);
    pk_namer_flush(namer, true);
    read_as_module(path.text);
    return 0;
}

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

/* ELF is all offsets, so most mutations stay within a window and move nothing that follows it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    const size_t window = 32;
    if (size <= window || seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    LLVMFuzzerMutate(data + seed / 16 % (size - window + 1), window, window);
    return size;
}
#endif
