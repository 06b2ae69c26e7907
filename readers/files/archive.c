#include "readers/files/archive.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "format/command/library.h"
#include "format/support/map.h"
#include "readers/files/zip.h"

#define PLACE_PREFIX "+0x"

enum {
    PAGE_BYTES = 4096,
    MOST_BYTES_BEFORE_CODE = 128 << 20,
    MAX_MEMBER_BYTES = 1 << 30,
};

struct archive {
    int fd; /* or -1 */
    struct stat status;
    enum pk_naming naming;
};

static void archive_deinit(struct archive *archive)
{
    pk_close_at(&archive->fd);
}

/* ---- Reaching the archive ---- */

static bool try_path(struct archive *archive, const char *path)
{
    pk_close_at(&archive->fd);
    archive->fd = pk_open_regular(path);
    /* Files of /proc look regular and empty, and reading some of them blocks. */
    return archive->fd >= 0 && fstat(archive->fd, &archive->status) == 0 &&
           archive->status.st_size > PAGE_BYTES;
}

static bool is_as_mapped(const struct pk_finder *finder, const struct stat *status,
                         const struct pk_mapped_file *mapped)
{
    if (mapped->inode && (uint32_t)mapped->inode != (uint32_t)status->st_ino)
        return false;
    /* Deleting a file moves its change time too. */
    struct timespec changed = status->st_nlink ? status->st_ctim : status->st_mtim;
    return finder->live ? !mapped->time_ns || pk_stamp_to_monotonic_ns(changed) <= mapped->time_ns
                        : !pk_finder_changed_later(finder, pk_timespec_ns(changed), mapped);
}

/* With a build ID, which is that of the library, the caller checks what it finds. */
static struct archive reach(const struct pk_finder *finder, const struct pk_mapped_file *mapped)
{
    struct archive archive = {-1, .naming = PK_NAMING_UNVERIFIED};
    PK_AUTO_FREE char *given =
        finder->symfs ? pk_format("%s/%s", finder->symfs, mapped->path) : NULL;
    if (given && try_path(&archive, given))
        return archive;
    bool runs = finder->live || (mapped->inode && !finder->other_host);
    for (enum pk_route route = runs ? 0 : PK_ROUTE_PATH; route < PK_ROUTE_COUNT; route++) {
        PK_AUTO_FREE char *path = pk_route_path(mapped, route);
        if (route == PK_ROUTE_PROGRAM || !try_path(&archive, path))
            continue;
        if (finder->live && route != PK_ROUTE_PATH)
            archive.naming = PK_NAMING_VERIFIED;
        if (mapped->build_id.size ||
            (!finder->other_host && is_as_mapped(finder, &archive.status, mapped)))
            return archive;
        archive.naming = PK_NAMING_UNVERIFIED;
    }
    pk_close_at(&archive.fd);
    return (struct archive){.fd = -1};
}

/* ---- Finding a library in it ---- */

static bool starts_image(int fd, uint64_t offset)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof magic, (off_t)offset) == sizeof magic &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* How far the ELF image that starts at `offset` reaches; 0 if there is none. */
static uint64_t image_size(int fd, uint64_t offset)
{
    _Alignas(Elf64_Ehdr) char page[PAGE_BYTES] = {0};
    if (pread(fd, page, sizeof page, (off_t)offset) <= 0)
        return 0;
    Elf *elf = PK_CHECK_MEMORY(elf_memory(page, sizeof page));
    GElf_Ehdr header;
    GElf_Phdr segment;
    uint64_t size = gelf_getehdr(elf, &header)
                        ? header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize
                        : 0;
    for (int i = 0; PK_CHECK_MEMORY(gelf_getphdr(elf, i, &segment)); i++)
        size = PK_MAX(size, segment.p_offset + segment.p_filesz);
    elf_end(elf);
    return size;
}

static struct pk_archive_member image_before(int fd, uint64_t offset)
{
    uint64_t lowest = offset - PK_MIN(offset, (uint64_t)MOST_BYTES_BEFORE_CODE);
    for (uint64_t at = offset; at <= offset && at >= lowest; at -= PAGE_BYTES) {
        uint64_t size = starts_image(fd, at) ? image_size(fd, at) : 0;
        if (offset - at < size)
            return (struct pk_archive_member){pk_format(PLACE_PREFIX "%" PRIx64, at), at,
                                              .size = size};
    }
    return (struct pk_archive_member){0};
}

struct pk_archive_member pk_archive_member_at(const struct pk_finder *finder,
                                              const struct pk_mapped_file *mapped, bool *is_plain)
{
    PK_CLEANUP(archive_deinit) struct archive archive = reach(finder, mapped);
    struct pk_archive_member member = {0};
    if (archive.fd < 0 || starts_image(archive.fd, 0)) {
        *is_plain = true;
        return member;
    }
    struct pk_zip_entry entry = pk_zip_entry_at(archive.fd, mapped->file_offset);
    if (entry.name && starts_image(archive.fd, entry.offset))
        member = (struct pk_archive_member){PK_TAKE(entry.name), entry.offset, .size = entry.size};
    else
        member = image_before(archive.fd, mapped->file_offset);
    *is_plain = !member.name && !entry.name;
    free(entry.name);
    member.version = pk_hash_u64(archive.status.st_ino) + pk_timespec_ns(archive.status.st_mtim);
    return member;
}

static struct pk_elf_file *copy_member(int fd, const char *name, const char *path)
{
    struct pk_zip_entry entry = pk_zip_entry_named(fd, name);
    free(entry.name);
    if (!entry.size && strncmp(name, PLACE_PREFIX, strlen(PLACE_PREFIX)) == 0) {
        entry.offset = strtoull(name + strlen(PLACE_PREFIX), NULL, 16);
        entry.size = image_size(fd, entry.offset);
    }
    if (!entry.size || entry.size > MAX_MEMBER_BYTES)
        return NULL;
    int copy = memfd_create("pk-member", MFD_CLOEXEC);
    off_t from = (off_t)entry.offset;
    if (copy >= 0 && sendfile(copy, fd, &from, entry.size) != (ssize_t)entry.size) {
        close(copy);
        return NULL;
    }
    return pk_elf_file_adopt(copy, path, PK_FILE_MAPPED);
}

struct pk_found pk_archive_open_member(const struct pk_finder *finder,
                                       const struct pk_mapped_file *mapped)
{
    const char *separator = strstr(mapped->path, PK_MEMBER_SEPARATOR);
    if (!separator)
        return (struct pk_found){0};
    PK_AUTO_FREE char *path = pk_format("%.*s", (int)(separator - mapped->path), mapped->path);
    struct pk_mapped_file outer = *mapped;
    outer.path = path;
    PK_CLEANUP(archive_deinit) struct archive archive = reach(finder, &outer);
    if (archive.fd < 0)
        return (struct pk_found){
            .problem =
                pk_strdup("its archive is gone or has changed; give its folder with --symfs")};
    struct pk_elf_file *file =
        copy_member(archive.fd, separator + strlen(PK_MEMBER_SEPARATOR), mapped->path);
    struct pk_build_id id = pk_build_id_of(mapped->build_id.data, mapped->build_id.size);
    if (file && (!id.size || pk_build_id_equal(&id, &file->build_id)))
        return (struct pk_found){file, id.size ? PK_NAMING_VERIFIED : archive.naming, NULL};
    pk_elf_file_close(file);
    return (struct pk_found){.problem = pk_strdup("its archive does not hold it uncompressed, in "
                                                  "the recorded build and within 1 GiB")};
}
