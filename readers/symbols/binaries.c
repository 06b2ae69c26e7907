#include "readers/symbols/binaries.h"

#include <sys/resource.h>

#include "format/support/hash.h"
#include "readers/files/archive.h"

#define DELETED_SUFFIX " (deleted)"

enum {
    DESCRIPTORS_A_PROGRAM = 6, /* itself and its debug files, some once more for their DWARF */
    MOST_OPEN_PROGRAMS = 512,
    MOST_PINS = 2048,
    MAX_UNSIZED_BYTES = 1 << 20,
};

void pk_binaries_init(struct pk_binaries *binaries, struct pk_details *details,
                      const struct pk_naming_options *options, const struct pk_origin *origin)
{
    /* A quarter of the descriptors for each use leaves half for events and other inputs. */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t share = limit.rlim_cur / 4;
    *binaries = (struct pk_binaries){
        .kernel = {&binaries->finder,
                   .kallsyms_path = options->kallsyms ? pk_strdup(options->kallsyms) : NULL},
        .jit = pk_jit_create(&binaries->finder),
        .pins = options->live ? pk_pins_create(PK_MIN(share, (size_t)MOST_PINS)) : NULL,
        .details = details,
        .most_open = PK_MIN(share / DESCRIPTORS_A_PROGRAM + 4, (size_t)MOST_OPEN_PROGRAMS),
    };
    pk_finder_init(&binaries->finder, options, origin);
    if (binaries->finder.debuginfod && !options->offline)
        binaries->prefetch = pk_prefetch_create(&binaries->finder);
}

void pk_binary_destroy(struct pk_binary *binary)
{
    if (!binary)
        return;
    pk_program_destroy(binary->program);
    pk_map_deinit(&binary->trampolines);
    free(binary->problem);
    free(binary);
}

void pk_binaries_deinit(struct pk_binaries *binaries)
{
    pk_prefetch_destroy(binaries->prefetch);
    for (size_t i = 0; i < binaries->by_key.capacity; i++)
        pk_binary_destroy((void *)(uintptr_t)binaries->by_key.slots[i].value);
    for (size_t i = 0; i < binaries->recorded.capacity; i++)
        if (binaries->recorded.slots[i].value)
            pk_symbols_deinit((void *)(uintptr_t)binaries->recorded.slots[i].value);
    pk_map_deinit(&binaries->by_key);
    pk_map_deinit(&binaries->changed_unix_ns);
    pk_map_deinit(&binaries->recorded);
    pk_map_deinit(&binaries->plain_files);
    pk_arena_deinit(&binaries->names);
    pk_vec_free(&binaries->open);
    pk_pins_destroy(binaries->pins);
    pk_rows_deinit(&binaries->jit_rules);
    pk_map_deinit(&binaries->jit_rule_ids);
    pk_jit_destroy(binaries->jit);
    pk_kernel_deinit(&binaries->kernel);
    pk_finder_deinit(&binaries->finder);
}

/* ---- Identity ---- */

static enum pk_object_kind kind_of(const struct pk_mapped_file *file)
{
    if (pk_is_kernel_path(file->path))
        return PK_OBJECT_KERNEL;
    if (file->kernel)
        return PK_OBJECT_MODULE;
    if (strcmp(file->path, "[vdso]") == 0)
        return PK_OBJECT_VDSO;
    return pk_is_anonymous(file->path) ? PK_OBJECT_JIT : PK_OBJECT_FILE;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static bool is_marked_deleted(const char *path)
{
    size_t size = strlen(path);
    size_t suffix = strlen(DELETED_SUFFIX);
    return size > suffix && strcmp(path + size - suffix, DELETED_SUFFIX) == 0;
}

static char *path_without_deleted(const char *path)
{
    size_t size = strlen(path) - (is_marked_deleted(path) ? strlen(DELETED_SUFFIX) : 0);
    return pk_format("%.*s", (int)size, path);
}

static void take_build_id(struct pk_binary *binary, const struct pk_mapped_file *file)
{
    binary->build_id = pk_build_id_of(file->build_id.data, file->build_id.size);
    binary->mapped.build_id =
        (struct pk_bytes){(const char *)binary->build_id.bytes, binary->build_id.size};
}

/* `version` tells apart the binaries that have had this path. */
static struct pk_binary *intern(struct pk_binaries *binaries, enum pk_object_kind kind,
                                const char *path, uint64_t version,
                                const struct pk_mapped_file *file)
{
    uint64_t key = hash_text(path, pk_hash_u64(version) + kind);
    struct pk_binary *binary = pk_map_get_pointer(&binaries->by_key, key);
    if (binary)
        return binary;
    size_t path_size = strlen(path) + 1;
    binary = pk_alloc(1, sizeof *binary + path_size);
    memcpy(binary->path, path, path_size);
    binary->number = ++binaries->made_count;
    binary->kind = kind;
    binary->in_kernel = file->kernel || kind == PK_OBJECT_KERNEL;
    binary->mapped = *file;
    binary->mapped.path = binary->path;
    binary->mapped.deleted = file->path && is_marked_deleted(file->path);
    take_build_id(binary, file);
    binary->recorded = pk_map_get_pointer(&binaries->recorded, hash_text(path, 0));
    pk_map_put_pointer(&binaries->by_key, key, binary);
    if (binaries->prefetch && kind == PK_OBJECT_FILE && binary->build_id.size)
        pk_prefetch_add(binaries->prefetch, &binary->mapped);
    return binary;
}

/* A file that could not be found or placed before may be through this mapping. */
static void take_mapping(struct pk_binary *binary, const struct pk_mapped_file *file)
{
    binary->is_unmapped = false;
    binary->mapped.pid = file->pid;
    binary->mapped.time_ns = file->time_ns;
    binary->mapped.address = file->address;
    binary->mapped.length = file->length;
    binary->mapped.file_offset = file->file_offset;
    binary->tried &= binary->naming != PK_NAMING_NONE || binary->views;
}

static struct pk_binary *get_live_file(struct pk_binaries *binaries,
                                       const struct pk_mapped_file *file)
{
    uint64_t pin = pk_pins_identify(binaries->pins, file);
    PK_AUTO_FREE char *path = path_without_deleted(file->path);
    struct pk_binary *binary = intern(binaries, PK_OBJECT_FILE, path, pin, file);
    binary->pin = pin;
    if (file->build_id.size)
        take_build_id(binary, file);
    /* The latest process is the likeliest to be there if the file must be opened again. */
    take_mapping(binary, file);
    return binary;
}

static uint64_t version_of(const struct pk_mapped_file *file, enum pk_object_kind kind)
{
    struct pk_build_id id = pk_build_id_of(file->build_id.data, file->build_id.size);
    if (id.size)
        return XXH3_64bits(id.bytes, id.size);
    if (kind == PK_OBJECT_VDSO)
        return file->address <= UINT32_MAX && file->length;
    return file->inode ?: is_marked_deleted(file->path);
}

/* `cp` keeps a file's inode, so only time tells the mappings before it from those after. */
static bool is_of_earlier_contents(struct pk_binaries *binaries, const struct pk_mapped_file *file)
{
    const struct pk_finder *finder = &binaries->finder;
    if (file->build_id.size || *file->path != '/' || finder->other_host || !finder->start_unix_ns)
        return false;
    uint64_t key = hash_text(file->path, 0);
    uint64_t changed_ns = pk_map_get(&binaries->changed_unix_ns, key);
    if (!changed_ns) {
        struct stat status;
        changed_ns = stat(file->path, &status) == 0 ? pk_changed_unix_ns(&status) ?: 1 : 1;
        pk_map_put(&binaries->changed_unix_ns, key, changed_ns);
    }
    return pk_finder_changed_later(finder, changed_ns, file);
}

struct pk_binary *pk_binaries_get(struct pk_binaries *binaries, const struct pk_mapped_file *file)
{
    enum pk_object_kind kind = kind_of(file);
    if (kind == PK_OBJECT_KERNEL) {
        pk_kernel_describe(&binaries->kernel, file);
        return intern(binaries, kind, PK_KERNEL_PATH, 0, file);
    }
    if (kind == PK_OBJECT_JIT || pk_is_jitdump(file->path))
        pk_jit_notice(binaries->jit, file);
    if (kind == PK_OBJECT_JIT) {
        PK_AUTO_FREE char *path = pk_format("/tmp/perf-%d.map", file->pid);
        return intern(binaries, kind, path, 0, file);
    }
    if (kind == PK_OBJECT_FILE && binaries->pins && *file->path == '/')
        return get_live_file(binaries, file);
    PK_AUTO_FREE char *path = path_without_deleted(file->path);
    uint64_t version = version_of(file, kind);
    if (kind == PK_OBJECT_FILE && is_of_earlier_contents(binaries, file))
        version = ~version;
    struct pk_binary *binary = intern(binaries, kind, path, version, file);
    if (!binary->mapped.length && file->length)
        take_mapping(binary, file);
    return binary;
}

struct pk_binary *pk_binaries_get_archived(struct pk_binaries *binaries,
                                           const struct pk_mapped_file *file)
{
    if (file->build_id.size || !file->file_offset || *file->path != '/' ||
        kind_of(file) != PK_OBJECT_FILE)
        return NULL;
    uint64_t key = hash_text(file->path, file->inode);
    if (pk_map_get(&binaries->plain_files, key))
        return NULL;
    bool is_plain;
    struct pk_archive_member member = pk_archive_member_at(&binaries->finder, file, &is_plain);
    PK_AUTO_FREE char *name = member.name;
    if (is_plain)
        pk_map_put(&binaries->plain_files, key, 1);
    if (!name)
        return NULL;
    PK_AUTO_FREE char *archive = path_without_deleted(file->path);
    PK_AUTO_FREE char *path = pk_format("%s" PK_MEMBER_SEPARATOR "%s", archive, name);
    struct pk_binary *binary =
        intern(binaries, PK_OBJECT_FILE, path, member.version + member.offset, file);
    binary->offset_in_archive = member.offset;
    take_mapping(binary, file);
    binary->mapped.file_offset -= member.offset;
    return binary;
}

struct pk_binary *pk_binaries_unmapped(struct pk_binaries *binaries, bool kernel)
{
    return intern(binaries, PK_OBJECT_UNKNOWN, "", kernel,
                  &(struct pk_mapped_file){.kernel = kernel});
}

struct pk_binary *pk_binaries_declared(struct pk_binaries *binaries, const char *name)
{
    struct pk_binary *binary =
        intern(binaries, PK_OBJECT_MODULE, name, 0, &(struct pk_mapped_file){.kernel = true});
    binary->naming = PK_NAMING_VERIFIED;
    binary->tried = true;
    return binary;
}

void pk_binaries_pin(struct pk_binaries *binaries, const struct pk_mapped_file *file)
{
    enum pk_object_kind kind = kind_of(file);
    if (kind == PK_OBJECT_JIT || pk_is_jitdump(file->path))
        pk_jit_notice(binaries->jit, file);
    else if (kind == PK_OBJECT_FILE && *file->path == '/')
        pk_pins_add(binaries->pins, file);
}

void pk_binaries_record_symbol(struct pk_binaries *binaries, const char *path, uint64_t offset,
                               uint64_t size, const char *name)
{
    PK_AUTO_FREE char *plain_path = path_without_deleted(path);
    uint64_t key = hash_text(plain_path, 0);
    struct pk_symbols *symbols = pk_map_get_pointer(&binaries->recorded, key);
    if (!symbols) {
        symbols = pk_arena_alloc(&binaries->names, sizeof *symbols);
        *symbols = (struct pk_symbols){0};
        pk_map_put_pointer(&binaries->recorded, key, symbols);
    }
    pk_symbols_add(
        symbols, offset, offset + (size ?: MAX_UNSIZED_BYTES),
        (struct pk_symbol_entry){pk_arena_strdup(&binaries->names, name), .is_unsized = !size});
}

/* ---- Loading ---- */

static void set_naming(struct pk_binary *binary, enum pk_naming naming, const char *problem)
{
    binary->naming = binary->recorded ? PK_NAMING_VERIFIED : naming;
    free(binary->problem);
    binary->problem = binary->naming == PK_NAMING_NONE && problem ? pk_strdup(problem) : NULL;
}

/* The path may be that of a library in an archive, or only look like one. */
static struct pk_found find_unpinned(const struct pk_finder *finder, const struct pk_binary *binary)
{
    struct pk_found member = pk_archive_open_member(finder, &binary->mapped);
    if (member.file || binary->offset_in_archive)
        return member;
    free(member.problem);
    return pk_finder_file(finder, &binary->mapped);
}

static struct pk_found find_file(struct pk_binaries *binaries, const struct pk_binary *binary)
{
    if (binary->kind == PK_OBJECT_VDSO)
        return pk_finder_vdso(&binaries->finder, &binary->mapped);
    if (!binary->pin)
        return find_unpinned(&binaries->finder, binary);
    struct pk_found found = pk_pins_open(binaries->pins, binary->pin, &binary->mapped);
    if (found.file || !binary->build_id.size)
        return found;
    struct pk_found copy = pk_finder_file(&binaries->finder, &binary->mapped);
    free(copy.file ? found.problem : copy.problem);
    return copy.file ? copy : found;
}

static void load_file(struct pk_binaries *binaries, struct pk_binary *binary)
{
    pk_binaries_make_room(binaries);
    struct pk_found found = find_file(binaries, binary);
    PK_AUTO_FREE char *problem = found.problem;
    set_naming(binary, found.naming, problem);
    binary->tried = true;
    if (!found.file)
        return;
    struct pk_program *program = pk_program_create(&binaries->finder, found.file, &binary->mapped);
    const GElf_Phdr *code = found.file->segments.items;
    bool unplaced = found.file->lacks_code && (!code || code->p_filesz != code->p_memsz);
    if (unplaced || pk_elf_file_was_rewritten(found.file)) {
        pk_program_destroy(program);
        set_naming(binary, PK_NAMING_NONE,
                   unplaced ? "only its debug file was found; give its folder with --symfs"
                            : "it was rewritten before it could be read");
        return;
    }
    binary->program = program;
    binary->machine = found.file->header.e_machine;
    binary->link_bias = code ? code->p_vaddr - code->p_offset : 0;
    if (found.file->build_id.size)
        binary->build_id = found.file->build_id;
    pk_vec_push(&binaries->open, binary);
}

static void load_kernel(struct pk_kernel *kernel, struct pk_binary *binary)
{
    pk_kernel_load(kernel);
    if (binary->kind == PK_OBJECT_KERNEL) {
        set_naming(binary, kernel->naming, kernel->problem);
        binary->build_id = kernel->build_id;
        binary->machine = kernel->image ? kernel->image->file->header.e_machine : 0;
    } else {
        set_naming(binary, kernel->list_has_modules ? kernel->naming : PK_NAMING_NONE,
                   "its addresses are those of another boot; give them with --kallsyms");
    }
    binary->tried = true;
}

static void load_jit(struct pk_jit *jit, struct pk_binary *binary)
{
    bool has_names = pk_jit_has_names(jit, binary->mapped.pid);
    set_naming(binary, has_names ? PK_NAMING_VERIFIED : PK_NAMING_NONE,
               "its process wrote no perf map or jitdump, or they are gone. For one, run node with "
               "--perf-basic-prof, or java with -XX:+UnlockDiagnosticVMOptions "
               "-XX:+DumpPerfMapAtExit");
}

struct pk_program *pk_binaries_load(struct pk_binaries *binaries, struct pk_binary *binary)
{
    binary->last_use = ++binaries->clock;
    if (binaries->prefetch && !binary->tried)
        pk_prefetch_start(binaries->prefetch);
    if (binary->program && binary->tried)
        return binary->program;
    bool was_closed = binary->machine && !binary->problem;
    if (binary->kind == PK_OBJECT_JIT)
        load_jit(binaries->jit, binary);
    else if (binary->in_kernel && binary->kind != PK_OBJECT_UNKNOWN && !binary->tried)
        load_kernel(&binaries->kernel, binary);
    else if (!binary->in_kernel && binary->kind != PK_OBJECT_UNKNOWN && !binary->program &&
             (!binary->tried || was_closed))
        load_file(binaries, binary);
    return binary->program;
}
