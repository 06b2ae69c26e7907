/* What is at an offset of a binary of each kind. */
#include "readers/elf/relocatable.h"
#include "readers/symbols/binaries.h"

static struct pk_binary *kernel_part(struct pk_binaries *binaries, const char *module)
{
    PK_AUTO_FREE char *path = *module ? pk_format("[%s]", module) : pk_strdup(PK_KERNEL_PATH);
    return pk_binaries_get(binaries, &(struct pk_mapped_file){path, .kernel = true});
}

static void load_module(struct pk_binaries *binaries, struct pk_binary *binary, const char *name)
{
    pk_binaries_make_room(binaries);
    struct pk_build_id id =
        binaries->finder.live ? pk_build_id_of_loaded_module(name) : binary->build_id;
    struct pk_elf_file *file =
        id.size ? pk_finder_module(&binaries->finder, binary->path, &id) : NULL;
    binary->lacks_dwarf = !file;
    if (!file)
        return;
    binary->program = pk_program_create(&binaries->finder, file, &binary->mapped);
    pk_vec_push(&binaries->open, binary);
}

/* The kernel puts a module's sections where it likes, so only a name leads into its file. */
static void find_in_module(struct pk_binaries *binaries, struct pk_resolution *found,
                           const char *name)
{
    struct pk_binary *binary = found->owner;
    /* Without the kernel's own debug data, its frames are named too late to be given details. */
    if (!binaries->kernel.image || !found->function.size || binary->lacks_dwarf)
        return;
    binary->last_use = ++binaries->clock;
    if (!binary->program)
        load_module(binaries, binary, name);
    uint64_t address =
        binary->program
            ? pk_relocatable_function(&binary->program->unlinked_functions, found->function.name)
            : 0;
    found->program = address ? binary->program : NULL;
    found->link_bias = address - found->function.start;
}

static struct pk_resolution resolve_in_kernel(struct pk_binaries *binaries,
                                              struct pk_binary *binary, uint64_t address)
{
    struct pk_kernel *kernel = &binaries->kernel;
    struct pk_resolution found = {binary, pk_declared_code_find(&kernel->declared, address),
                                  .program = NULL};
    if (found.function.size) {
        found.owner = pk_binaries_declared(binaries, found.function.name);
        return found;
    }
    const char *module;
    found.function = pk_kernel_find(kernel, address, &module);
    if (binary->kind == PK_OBJECT_MODULE) {
        if (!*module || !pk_is_module_path(binary->path, module))
            found.function = (struct pk_function){0};
        find_in_module(binaries, &found, module);
        return found;
    }
    if (*module || (binary->kind == PK_OBJECT_UNKNOWN && (found.function.size || binaries->pins)))
        found.owner = kernel_part(binaries, module);
    found.program = *module ? NULL : kernel->image;
    found.link_bias = kernel->image_slide;
    if (*module)
        find_in_module(binaries, &found, module);
    return found;
}

static struct pk_resolution resolve_in_file(struct pk_binaries *binaries, struct pk_binary *binary,
                                            uint64_t offset)
{
    if (binary->program && pk_program_is_stale(binary->program))
        pk_binaries_close(binaries, binary);
    struct pk_program *program = pk_binaries_load(binaries, binary);
    uint64_t address;
    if (!program || !pk_elf_file_address(program->file, offset, &address))
        return (struct pk_resolution){.owner = binary};
    struct pk_resolution found = {binary, pk_program_function(program, address), program,
                                  .link_bias = address - offset};
    found.function.start -= found.function.size ? found.link_bias : 0;
    return found;
}

static struct pk_resolution resolve_in_jit(struct pk_jit *jit, struct pk_binary *binary,
                                           uint64_t address, uint64_t time_ns)
{
    uint64_t until_ns = UINT64_MAX;
    const struct pk_code_version *version =
        pk_jit_find(jit, binary->mapped.pid, address, time_ns, &until_ns);
    return (struct pk_resolution){binary, version->function,
                                  .source = pk_code_version_source(version, address),
                                  .replaced_ns = until_ns == UINT64_MAX ? 0 : until_ns};
}

struct pk_resolution pk_binaries_resolve(struct pk_binaries *binaries, struct pk_binary *binary,
                                         uint64_t offset, uint64_t time_ns)
{
    struct pk_resolution found = {.owner = binary};
    if (binary->in_kernel)
        found = resolve_in_kernel(binaries, binary, offset);
    else if (binary->kind == PK_OBJECT_JIT)
        found = resolve_in_jit(binaries->jit, binary, offset, time_ns);
    else
        found = resolve_in_file(binaries, binary, offset);
    /* A module's offsets are addresses, but its recorded symbols count from its mapping. */
    uint64_t base = binary->kind == PK_OBJECT_MODULE ? binary->mapped.address : 0;
    struct pk_function recorded = binary->recorded
                                      ? pk_symbols_find(binary->recorded, offset - base)
                                      : (struct pk_function){0};
    if (recorded.size) {
        found.owner = binary;
        found.function = recorded;
        found.function.start += base;
    }
    return found;
}
