#include "readers/symbols/kernel.h"

#include "format/command/command.h"
#include "format/command/library.h"
#include "readers/files/proc.h"

void pk_kernel_deinit(struct pk_kernel *kernel)
{
    pk_kallsyms_destroy(kernel->read_ahead);
    pk_saved_kallsyms_destroy(kernel->saved);
    pk_elf_file_close(kernel->image_file);
    free(kernel->kallsyms_path);
    free(kernel->anchor);
    free(kernel->problem);
    pk_declared_code_deinit(&kernel->declared);
    pk_kallsyms_destroy(kernel->list);
    pk_modules_deinit(&kernel->modules);
    pk_program_destroy(kernel->image);
}

void pk_kernel_describe(struct pk_kernel *kernel, const struct pk_mapped_file *file)
{
    if (!kernel->build_id.size)
        kernel->build_id = pk_build_id_of(file->build_id.data, file->build_id.size);
    const char *anchor = file->path + strlen(PK_KERNEL_PATH);
    if (kernel->anchor || !*anchor || !file->file_offset)
        return;
    kernel->anchor = pk_strdup(anchor);
    kernel->anchor_address = file->file_offset;
}

static void give_up(struct pk_kernel *kernel, const char *problem)
{
    if (!kernel->problem)
        kernel->problem = pk_strdup(problem);
}

static struct pk_kallsyms *open_list(struct pk_kernel *kernel, const char *path)
{
    struct pk_kallsyms *list = NULL;
    struct pk_error *error = pk_kallsyms_open(path, &list);
    if (error)
        give_up(kernel, error->message);
    pk_error_ignore(error);
    return list;
}

static bool use_list(struct pk_kernel *kernel, const char *path, enum pk_naming naming,
                     bool may_be_same_boot)
{
    PK_CLEANUP(pk_kallsyms_destroy_at)
    struct pk_kallsyms *list = PK_TAKE(kernel->read_ahead) ?: open_list(kernel, path);
    if (!list)
        return false;
    if (pk_kallsyms_is_empty(list)) {
        PK_AUTO_FREE char *problem = pk_format(
            "%s lists no addresses; the kernel shows them to root, or if kernel.kptr_restrict is 0",
            path);
        give_up(kernel, problem);
        return false;
    }
    uint64_t anchor = kernel->anchor ? pk_kallsyms_address(list, kernel->anchor) : 0;
    if (!anchor && !may_be_same_boot)
        return false;
    kernel->list_slide = anchor ? anchor - kernel->anchor_address : 0;
    /* Each boot puts the modules elsewhere. */
    kernel->list_has_modules = may_be_same_boot && !kernel->list_slide;
    kernel->list = PK_TAKE(list);
    kernel->naming = naming;
    return true;
}

/* How surely the running kernel is the recorded one. */
static enum pk_naming running_kernel_naming(const struct pk_kernel *kernel)
{
    struct pk_build_id own = pk_build_id_of_this_kernel();
    if (kernel->finder->live || pk_build_id_equal(&own, &kernel->build_id))
        return PK_NAMING_VERIFIED;
    bool ids_differ = own.size && kernel->build_id.size;
    return kernel->finder->same_kernel && !ids_differ ? PK_NAMING_UNVERIFIED : PK_NAMING_NONE;
}

static void begin_running_list(struct pk_kernel *kernel)
{
    kernel->read_ahead = open_list(kernel, PK_KALLSYMS_OF_THIS_KERNEL);
    if (!kernel->read_ahead)
        return;
    PK_AUTO_FREE char *path = kernel->anchor && !kernel->finder->live
                                  ? pk_finder_cached_kallsyms(kernel->finder, &kernel->build_id)
                                  : NULL;
    if (path)
        kernel->saved = pk_saved_kallsyms_open(path, kernel->anchor, kernel->anchor_address);
    if (!kernel->saved)
        pk_kallsyms_read_ahead(kernel->read_ahead);
}

static void begin_loading(struct pk_kernel *kernel)
{
    if (kernel->begun)
        return;
    kernel->begun = true;
    if (kernel->finder->live)
        kernel->build_id = pk_build_id_of_this_kernel();
    if (kernel->finder->live && !kernel->kallsyms_path)
        pk_modules_follow(&kernel->modules, "/proc");
    if (!kernel->kallsyms_path && running_kernel_naming(kernel) != PK_NAMING_NONE)
        begin_running_list(kernel);
    if (kernel->build_id.size)
        kernel->image_file = pk_finder_vmlinux(kernel->finder, &kernel->build_id);
}

bool pk_kernel_expect(struct pk_kernel *kernel, uint64_t address, bool may_be_in_module)
{
    begin_loading(kernel);
    struct pk_kallsyms *list = kernel->read_ahead ?: kernel->saved ? kernel->list : NULL;
    if (!list || kernel->image_file || kernel->image)
        return false;
    if (pk_saved_kallsyms_covers(kernel->saved, address))
        return !kernel->loaded;
    if (may_be_in_module)
        pk_kallsyms_expect_modules(list);
    return pk_kallsyms_read_ahead(list) || !kernel->loaded;
}

bool pk_kernel_would_wait(const struct pk_kernel *kernel)
{
    const struct pk_kallsyms *list = kernel->read_ahead ?: kernel->list;
    return list && pk_kallsyms_is_reading(list);
}

static bool use_running_kernel(struct pk_kernel *kernel)
{
    const struct pk_finder *finder = kernel->finder;
    bool rebooted = finder->ended_unix_ns && finder->ended_unix_ns / 1000000000 < pk_boot_unix();
    return use_list(kernel, PK_KALLSYMS_OF_THIS_KERNEL, running_kernel_naming(kernel),
                    !finder->other_host && !rebooted);
}

static void find_list(struct pk_kernel *kernel)
{
    if (kernel->kallsyms_path) {
        use_list(kernel, kernel->kallsyms_path, PK_NAMING_UNVERIFIED, true);
        return;
    }
    if (kernel->read_ahead && use_running_kernel(kernel))
        return;
    PK_AUTO_FREE char *cached = pk_finder_cached_kallsyms(kernel->finder, &kernel->build_id);
    if (cached)
        use_list(kernel, cached, PK_NAMING_VERIFIED, true);
}

static uint64_t address_in_image(const struct pk_program *image, const char *name)
{
    pk_vec_each(span, &image->symbols.spans)
        if (strcmp(image->symbols.entries.items[span->value].name, name) == 0)
            return span->start;
    return 0;
}

static void use_image(struct pk_kernel *kernel, struct pk_elf_file *file)
{
    struct pk_program *image =
        pk_program_create(kernel->finder, file, &(struct pk_mapped_file){.path = file->path});
    const char *anchor = kernel->anchor ?: "_stext";
    uint64_t linked = address_in_image(image, anchor);
    uint64_t loaded = kernel->anchor ? kernel->anchor_address
                      : kernel->list ? pk_kallsyms_address(kernel->list, anchor)
                                     : 0;
    if (!linked || !loaded) {
        pk_program_destroy(image);
        return;
    }
    kernel->image = image;
    kernel->image_slide = linked - loaded;
    kernel->naming = PK_NAMING_VERIFIED;
}

void pk_kernel_load(struct pk_kernel *kernel)
{
    if (kernel->loaded)
        return;
    kernel->loaded = true;
    begin_loading(kernel);
    find_list(kernel);
    if (kernel->image_file)
        use_image(kernel, PK_TAKE(kernel->image_file));
    bool is_known = kernel->build_id.size || *kernel->finder->kernel_release;
    give_up(kernel, is_known ? "it is not this machine's kernel; give its symbols with --kallsyms"
                             : "the recording does not say which kernel it is; if it is this one, "
                               "give --kallsyms " PK_KALLSYMS_OF_THIS_KERNEL);
}

bool pk_kernel_find_listed(struct pk_kernel *kernel, uint64_t address,
                           struct pk_kernel_symbol *symbol)
{
    pk_kernel_load(kernel);
    if (!kernel->list)
        return false;
    if (pk_saved_kallsyms_covers(kernel->saved, address))
        return pk_saved_kallsyms_find(kernel->saved, address, symbol);
    address += kernel->list_slide;
    bool found = pk_kallsyms_find(kernel->list, address, symbol);
    if (kernel->modules.proc && (!found || *symbol->module)) {
        kernel->ran_in_modules = true;
        pk_modules_refresh(&kernel->modules, pk_monotonic_ns());
        found = pk_kallsyms_find(pk_modules_list(&kernel->modules, kernel->list, address), address,
                                 symbol);
    }
    if (!found)
        return false;
    symbol->start -= kernel->list_slide;
    return !*symbol->module || kernel->list_has_modules;
}

void pk_kernel_names(const struct pk_kernel *kernel, uint64_t start, pk_symbol_entry_vec *names)
{
    if (pk_saved_kallsyms_covers(kernel->saved, start)) {
        pk_saved_kallsyms_names(kernel->saved, start, names);
        return;
    }
    struct pk_kernel_symbol symbol;
    start += kernel->list_slide;
    bool is_proper = pk_kallsyms_find(kernel->list, start, &symbol) && !*symbol.module;
    pk_kallsyms_names(is_proper ? kernel->list
                                : pk_modules_list(&kernel->modules, kernel->list, start),
                      start, names);
}

struct pk_function pk_kernel_find(struct pk_kernel *kernel, uint64_t address, const char **module)
{
    struct pk_kernel_symbol symbol;
    *module = "";
    if (pk_kernel_find_listed(kernel, address, &symbol) && symbol.is_code) {
        *module = symbol.module;
        return (struct pk_function){symbol.start, symbol.size, .name = symbol.name};
    }
    if (!kernel->image)
        return (struct pk_function){0};
    struct pk_function function =
        pk_symbols_find(&kernel->image->symbols, address + kernel->image_slide);
    function.start -= function.size ? kernel->image_slide : 0;
    return function;
}

bool pk_is_module_path(const char *path, const char *module)
{
    const char *name = basename(path);
    name += *name == '[';
    for (; *module; module++, name++)
        if (*name != *module && !(*name == '-' && *module == '_'))
            return false;
    return *name == ']' || strncmp(name, ".ko", strlen(".ko")) == 0;
}
