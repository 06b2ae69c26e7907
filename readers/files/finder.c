#include "readers/files/finder.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "format/command/library.h"
#include "format/support/cursor.h"
#include "readers/files/proc.h"

#define SYSTEM_DEBUG "/usr/lib/debug"

enum {
    LARGEST_PAGE = 64 << 10
};

void pk_finder_init(struct pk_finder *finder, const struct pk_naming_options *options,
                    const struct pk_origin *origin)
{
    const char *host = origin && origin->host ? origin->host : "";
    const char *release = origin && origin->kernel ? origin->kernel : "";
    const char *cache = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    struct utsname here;
    uname(&here);
    bool same_host = options->live || strcmp(host, here.nodename) == 0;
    *finder = (struct pk_finder){
        .symfs = options->symfs ? pk_strdup(options->symfs) : NULL,
        .cache = cache  ? pk_strdup(cache)
                 : home ? pk_format("%s/.debug", home)
                        : NULL,
        .kernel_release = pk_strdup(options->live ? here.release : release),
        .debuginfod = options->live ? NULL : pk_debuginfod_create(options->offline),
        .live = options->live,
        .other_host = *host && !same_host,
        .same_kernel = options->live || (same_host && strcmp(release, here.release) == 0),
        .ended_unix_ns = origin ? origin->ended_unix_ns : 0,
    };
    elf_version(EV_CURRENT);
}

void pk_finder_deinit(struct pk_finder *finder)
{
    if (finder->debuginfod)
        pk_debuginfod_destroy(finder->debuginfod);
    free(finder->symfs);
    free(finder->cache);
    free(finder->kernel_release);
}

/* ---- Trying paths in turn ---- */

struct search {
    const struct pk_finder *finder;
    struct pk_build_id id; /* what the file must have, unless it has `crc` */
    const uint32_t *crc;
    bool needs_dwarf_or_symbols, needs_dwarf;
    bool is_package; /* it has neither */
    struct pk_elf_file *found;
};

static uint32_t checksum(const struct pk_elf_file *file)
{
    char buffer[64 << 10];
    uint32_t crc = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(file->fd, buffer, sizeof buffer, at)) > 0; at += size)
        crc = libdeflate_crc32(crc, buffer, (size_t)size);
    return crc;
}

static bool is_sought(const struct search *search, const struct pk_elf_file *file)
{
    struct pk_elf_section symbols;
    if (search->is_package)
        return pk_elf_file_has_dwarf(file, "cu_index");
    if (search->needs_dwarf && !pk_elf_file_has_dwarf(file, "info"))
        return false;
    if (search->needs_dwarf_or_symbols && !pk_elf_file_has_dwarf(file, "info") &&
        !pk_elf_file_section(file, ".symtab", &symbols))
        return false;
    if (search->id.size && file->build_id.size)
        return pk_build_id_equal(&search->id, &file->build_id);
    return search->crc && *search->crc == checksum(file);
}

/* Does nothing once a file is found, or when `folder` is NULL. */
PK_PRINTF(3, 4)
static void try_path(struct search *search, const char *folder, const char *format, ...)
{
    if (search->found || !folder)
        return;
    char rest[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    PK_AUTO_FREE char *path = pk_format("%s%s", folder, rest);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file =
        pk_elf_file_open(path, search->finder->live ? PK_FILE_WATCHED : PK_FILE_MAPPED);
    if (file && is_sought(search, file))
        search->found = PK_TAKE(file);
}

static void try_by_id(struct search *search, const char *root, const char *folder,
                      const char *suffix)
{
    if (!search->id.size)
        return;
    const struct pk_build_id forms[] = {search->id, pk_build_id_padded(&search->id)};
    for (size_t i = 0; i < (forms[0].size == forms[1].size ? 1U : 2U); i++) {
        struct pk_build_id_text hex = pk_build_id_text(&forms[i]);
        try_path(search, root, "%s/.build-id/%.2s/%s%s", folder, hex.text, hex.text + 2, suffix);
    }
}

/* perf keeps its cache in ~/.debug, or under --symfs in .debug. */
static void try_caches(struct search *search, const char *suffix)
{
    try_by_id(search, search->finder->symfs, "/.debug", suffix);
    try_by_id(search, search->finder->cache, "", suffix);
}

static void try_download(struct search *search, enum pk_download what, const char *path)
{
    const struct pk_finder *finder = search->finder;
    struct pk_debuginfod_request request = {search->id, what, basename(path), finder->ahead};
    if (!search->found && search->id.size && finder->debuginfod)
        search->found = pk_debuginfod_fetch(finder->debuginfod, &request);
}

/* The folders that may stand for the recorded process's "/", best first. Some may be NULL. */
struct roots {
    const char *items[3];
    char of_process[32];
};

static void find_roots(struct roots *roots, const struct pk_finder *finder, int32_t pid)
{
    snprintf(roots->of_process, sizeof roots->of_process, "/proc/%d/root", pid);
    roots->items[0] = finder->symfs;
    roots->items[1] = "";
    roots->items[2] = pid > 0 && !finder->other_host ? roots->of_process : NULL;
}

static void try_debug_folders(struct search *search, const struct roots *roots)
{
    for (size_t i = 0; i < PK_COUNT(roots->items); i++)
        try_by_id(search, roots->items[i], SYSTEM_DEBUG, ".debug");
    try_by_id(search, search->finder->symfs, "", ".debug");
    try_caches(search, "/debug");
}

/* ---- Mapped files ---- */

static struct pk_found failure(char *problem)
{
    return (struct pk_found){.problem = problem};
}

bool pk_problem_rules_out_path(const char *problem)
{
    return strstr(problem, "replaced") || strstr(problem, "rewritten") ||
           strstr(problem, "was gone") || strstr(problem, "changed since");
}

static char *explain_absence(const char *path)
{
    PK_AUTO_CLOSE int fd = pk_open_regular(path);
    if (fd >= 0 || errno == ENOEXEC)
        return pk_strdup("the file at its path is not an ELF file");
    return pk_format("cannot open it: %s; give its folder with --symfs", strerror(errno));
}

/* A process that still runs can give a file that is in its container, or has been deleted. */
static bool may_ask_process(const struct pk_finder *finder, const struct pk_mapped_file *mapped)
{
    return !finder->live && !finder->other_host && *mapped->path == '/' &&
           pk_proc_runs(mapped->pid);
}

static struct pk_found find_by_id(const struct pk_finder *finder,
                                  const struct pk_mapped_file *mapped, const struct pk_build_id *id)
{
    const char *path = mapped->path;
    struct search search = {finder, *id, .found = NULL};
    struct roots roots;
    find_roots(&roots, finder, 0);
    try_path(&search, finder->symfs, "/%s", path);
    try_path(&search, finder->symfs, "/%s", basename(path));
    try_path(&search, *path == '/' ? "" : NULL, "%s", path);
    try_caches(&search, "/elf");
    try_caches(&search, "");
    bool ask_process = !search.found && may_ask_process(finder, mapped);
    for (enum pk_route route = 0; ask_process && route < PK_ROUTE_PATH; route++) {
        PK_AUTO_FREE char *in_process = pk_route_path(mapped, route);
        try_path(&search, "", "%s", in_process);
    }
    try_download(&search, PK_DOWNLOAD_EXECUTABLE, path);
    try_debug_folders(&search, &roots);
    try_download(&search, PK_DOWNLOAD_DEBUG_DATA, path);
    if (search.found)
        return (struct pk_found){search.found, PK_NAMING_VERIFIED, NULL};
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *namesake = pk_elf_file_open(path, PK_FILE_MAPPED);
    if (!namesake)
        return failure(explain_absence(path));
    return failure(pk_strdup("the file at its path has another build ID; "
                             "give the recorded one's folder with --symfs"));
}

static bool mapping_fits(const struct pk_elf_file *file, const struct pk_mapped_file *mapped)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    bool starts_inside = false;
    pk_vec_each(segment, &file->segments) {
        lowest = PK_MIN(lowest, segment->p_vaddr);
        highest = PK_MAX(highest, segment->p_vaddr + segment->p_memsz);
        starts_inside |= mapped->file_offset < segment->p_offset + segment->p_filesz;
    }
    /* A loader first maps the whole extent of a file with its first segment's rights. */
    return !mapped->length ||
           (starts_inside && mapped->length < highest - lowest + 2 * LARGEST_PAGE);
}

bool pk_finder_changed_later(const struct pk_finder *finder, uint64_t changed_unix_ns,
                             const struct pk_mapped_file *mapped)
{
    uint64_t elapsed_ns = mapped->time_ns - PK_MIN(finder->start_ns, mapped->time_ns);
    return (finder->ended_unix_ns && changed_unix_ns > finder->ended_unix_ns) ||
           (finder->start_unix_ns && changed_unix_ns > finder->start_unix_ns + elapsed_ns);
}

/* Why the file at the recorded path cannot be the recorded one, or NULL. */
static const char *contradiction(const struct pk_finder *finder, const struct pk_elf_file *file,
                                 const struct pk_mapped_file *mapped)
{
    if (finder->other_host)
        return "it was recorded on another host";
    /* Overlay file systems keep the layer in an inode number's high bits. */
    if (mapped->inode && (uint32_t)mapped->inode != (uint32_t)file->status.st_ino)
        return "the file at its path has been replaced";
    if (pk_finder_changed_later(finder, pk_changed_unix_ns(&file->status), mapped))
        return "the file at its path may have changed since it was mapped (if it was only copied "
               "back or given other rights, use --symfs /)";
    return mapping_fits(file, mapped) ? NULL : "the file at its path does not fit the mapping";
}

/* Only the inode tells that the pid is still the recorded process's. */
static struct pk_elf_file *open_through_process(const struct pk_finder *finder,
                                                const struct pk_mapped_file *mapped)
{
    if (!mapped->inode || !may_ask_process(finder, mapped))
        return NULL;
    for (enum pk_route route = 0; route < PK_ROUTE_PATH; route++) {
        PK_AUTO_FREE char *path = pk_route_path(mapped, route);
        struct pk_elf_file *file = pk_elf_file_open(path, PK_FILE_MAPPED);
        if (file && !contradiction(finder, file, mapped))
            return file;
        pk_elf_file_close(file);
    }
    return NULL;
}

static struct pk_found find_by_path(const struct pk_finder *finder,
                                    const struct pk_mapped_file *mapped)
{
    if (finder->symfs) {
        PK_AUTO_FREE char *path = pk_format("%s/%s", finder->symfs, mapped->path);
        struct pk_elf_file *file = pk_elf_file_open(path, PK_FILE_MAPPED);
        if (file && mapping_fits(file, mapped))
            return (struct pk_found){file, PK_NAMING_UNVERIFIED, NULL};
        pk_elf_file_close(file);
    }
    if (*mapped->path != '/')
        return failure(pk_strdup("it is not a file"));
    struct pk_elf_file *file = pk_elf_file_open(mapped->path, PK_FILE_MAPPED);
    const char *objection = file ? contradiction(finder, file, mapped) : NULL;
    if (file && !objection && mapped->deleted) /* its inode may have been used again */
        objection = "the file at its path has been replaced";
    if (!file || objection) {
        pk_elf_file_close(file);
        file = open_through_process(finder, mapped);
    }
    if (file)
        return (struct pk_found){file, PK_NAMING_UNVERIFIED, NULL};
    if (!objection)
        return failure(explain_absence(mapped->path));
    return failure(
        pk_format("it has no build ID, and %s; give its folder with --symfs", objection));
}

struct pk_found pk_finder_file(const struct pk_finder *finder, const struct pk_mapped_file *mapped)
{
    struct pk_build_id id = pk_build_id_of(mapped->build_id.data, mapped->build_id.size);
    if (id.size)
        return find_by_id(finder, mapped, &id);
    return find_by_path(finder, mapped);
}

/* ---- What the kernel provides ---- */

static struct pk_elf_file *open_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return pk_elf_file_of_bytes((struct pk_bytes){(const char *)header, size}, "[vdso]");
}

static struct pk_elf_file *copy_vdso(const struct pk_mapped_file *mapped)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/mem", mapped->pid);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char image[16 << 10];
    ssize_t size = pread(fd, image, PK_MIN(sizeof image, mapped->length), (off_t)mapped->address);
    return size > 0 ? pk_elf_file_of_bytes((struct pk_bytes){image, (size_t)size}, "[vdso]") : NULL;
}

struct pk_found pk_finder_vdso(const struct pk_finder *finder, const struct pk_mapped_file *mapped)
{
    struct search search = {finder, pk_build_id_of(mapped->build_id.data, mapped->build_id.size),
                            .found = NULL};
    PK_CLEANUP(pk_elf_file_close_at) struct pk_elf_file *own = open_own_vdso();
    if (own && pk_build_id_equal(&search.id, &own->build_id))
        return (struct pk_found){PK_TAKE(own), PK_NAMING_VERIFIED, NULL};
    /* A 32-bit process has a vdso of its own kind. */
    bool is_64_bit = !mapped->length || mapped->address > UINT32_MAX;
    if (own && !search.id.size && finder->same_kernel && is_64_bit)
        return (struct pk_found){PK_TAKE(own),
                                 finder->live ? PK_NAMING_VERIFIED : PK_NAMING_UNVERIFIED, NULL};
    struct pk_elf_file *copy = finder->live && !is_64_bit ? copy_vdso(mapped) : NULL;
    if (copy)
        return (struct pk_found){copy, PK_NAMING_VERIFIED, NULL};
    try_caches(&search, "/vdso");
    try_caches(&search, "");
    if (search.found)
        return (struct pk_found){search.found, PK_NAMING_VERIFIED, NULL};
    if (!search.id.size && !*finder->kernel_release)
        return failure(pk_strdup("the recording does not say which kernel's vdso it is"));
    return failure(pk_strdup("it is not this kernel's 64-bit vdso, and ~/.debug has no copy"));
}

char *pk_finder_cached_kallsyms(const struct pk_finder *finder, const struct pk_build_id *id)
{
    struct pk_build_id_text hex = pk_build_id_text(id);
    const char *const caches[][2] = {{finder->symfs, "/.debug"}, {finder->cache, ""}};
    for (size_t i = 0; id->size && i < PK_COUNT(caches); i++) {
        if (!caches[i][0])
            continue;
        PK_AUTO_FREE char *path =
            pk_format("%s%s/[kernel.kallsyms]/%s/kallsyms", caches[i][0], caches[i][1], hex.text);
        PK_AUTO_CLOSE int fd = pk_open_regular(path);
        if (fd >= 0)
            return PK_TAKE(path);
    }
    return NULL;
}

struct pk_elf_file *pk_finder_vmlinux(const struct pk_finder *finder, const struct pk_build_id *id)
{
    struct search search = {finder, *id, .needs_dwarf_or_symbols = true};
    struct roots roots;
    find_roots(&roots, finder, 1);
    const char *release = finder->kernel_release;
    try_path(&search, finder->symfs, "/vmlinux");
    for (size_t i = 0; i < PK_COUNT(roots.items); i++) {
        try_path(&search, roots.items[i], SYSTEM_DEBUG "/boot/vmlinux-%s", release);
        try_path(&search, roots.items[i], SYSTEM_DEBUG "/lib/modules/%s/vmlinux", release);
        try_path(&search, roots.items[i], "/lib/modules/%s/build/vmlinux", release);
        try_path(&search, roots.items[i], "/boot/vmlinux-%s", release);
    }
    try_debug_folders(&search, &roots);
    try_caches(&search, "/elf");
    try_download(&search, PK_DOWNLOAD_DEBUG_DATA, "the kernel");
    return search.found;
}

struct pk_elf_file *pk_finder_module(const struct pk_finder *finder, const char *path,
                                     const struct pk_build_id *id)
{
    struct search search = {finder, *id, .needs_dwarf = true};
    struct roots roots;
    find_roots(&roots, finder, 1);
    try_debug_folders(&search, &roots);
    for (size_t i = 0; *path == '/' && i < PK_COUNT(roots.items); i++) {
        try_path(&search, roots.items[i], SYSTEM_DEBUG "%s", path);
        try_path(&search, roots.items[i], "%s", path);
    }
    try_caches(&search, "/elf");
    try_download(&search, PK_DOWNLOAD_DEBUG_DATA, path);
    return search.found;
}

/* ---- Debug data ---- */

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static void try_beside(struct search *search, const char *root, const char *path, const char *name)
{
    try_path(search, root, "%.*s%s", folder_length(path), path, name);
    try_path(search, root, "%.*s.debug/%s", folder_length(path), path, name);
    try_path(search, root, SYSTEM_DEBUG "%.*s%s", folder_length(path), path, name);
}

struct pk_elf_file *pk_finder_debug_file(const struct pk_finder *finder,
                                         const struct pk_elf_file *file, const char *path,
                                         int32_t pid)
{
    struct search search = {finder, file->build_id, .needs_dwarf_or_symbols = true};
    struct roots roots;
    find_roots(&roots, finder, pid);
    try_debug_folders(&search, &roots);

    GElf_Word crc;
    const char *link = PK_CHECK_MEMORY(dwelf_elf_gnu_debuglink(file->elf, &crc));
    search.crc = link ? &crc : NULL;
    PK_AUTO_FREE char *name = link ? pk_strdup(link) : pk_format("%s.debug", basename(path));
    try_beside(&search, "", file->path, name);
    for (size_t i = 0; i < PK_COUNT(roots.items); i++)
        try_beside(&search, roots.items[i], path, name);
    try_download(&search, PK_DOWNLOAD_DEBUG_DATA, path);
    return search.found;
}

struct pk_elf_file *pk_finder_supplement(const struct pk_finder *finder,
                                         const struct pk_elf_file *file, int32_t pid)
{
    struct pk_elf_section section;
    if (!pk_elf_file_section(file, ".gnu_debugaltlink", &section))
        return NULL;
    struct pk_bytes bytes = pk_section_bytes(&section);
    struct pk_cursor link = pk_cursor_over(bytes.data, bytes.size, 0);
    const char *name = pk_cursor_text(&link);
    struct search search = {finder, pk_build_id_of(link.at, pk_cursor_left(&link)), .found = NULL};
    struct roots roots;
    find_roots(&roots, finder, pid);
    PK_AUTO_FREE char *real_path = PK_CHECK_MEMORY(realpath(file->path, NULL));
    const char *beside = *name == '/' ? "" : real_path ?: file->path;
    for (size_t i = 0; i < PK_COUNT(roots.items); i++)
        try_path(&search, roots.items[i], "%.*s%s", folder_length(beside), beside, name);
    try_debug_folders(&search, &roots);
    try_download(&search, PK_DOWNLOAD_DEBUG_DATA, name);
    return search.found;
}

struct pk_elf_file *pk_finder_package(const struct pk_finder *finder,
                                      const struct pk_elf_file *file, const char *path, int32_t pid)
{
    /* Every skeleton unit has a table of addresses. */
    if (!pk_elf_file_has_dwarf(file, "addr"))
        return NULL;
    struct search search = {finder, .is_package = true};
    struct roots roots;
    find_roots(&roots, finder, pid);
    PK_AUTO_FREE char *name = pk_format("%s.dwp", basename(path));
    try_path(&search, "", "%s.dwp", file->path);
    try_beside(&search, "", file->path, name);
    for (size_t i = 0; i < PK_COUNT(roots.items); i++)
        try_beside(&search, roots.items[i], path, name);
    return search.found;
}
