#include "readers/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "format/support/source.h"

int pk_open_regular(const char *path)
{
    /* Merely opening a device can have effects, so look first. */
    struct stat status;
    if (stat(path, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = ENOEXEC;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void add_segments(struct pk_elf_file *file, bool executable)
{
    GElf_Phdr segment;
    for (int i = 0; PK_CHECK_MEMORY(gelf_getphdr(file->elf, i, &segment)); i++)
        if (segment.p_type == PT_LOAD && !!(segment.p_flags & PF_X) == executable)
            pk_vec_push(&file->segments, segment);
}

static bool lacks_code(const struct pk_elf_file *file)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        if (strcmp(section.name, ".text") == 0)
            return section.header.sh_type == SHT_NOBITS;
    return false;
}

struct pk_elf_file *pk_elf_file_adopt(int fd, const char *path, enum pk_file_access access)
{
    if (fd < 0)
        return NULL;
    PK_CLEANUP(pk_elf_file_close_at) struct pk_elf_file *file = PK_NEW(struct pk_elf_file);
    *file = (struct pk_elf_file){.fd = fd, .path = pk_strdup(path), .access = access};
    /* Files of /proc look regular and empty, and reading some of them blocks. */
    if (fstat(fd, &file->status) < 0 || !S_ISREG(file->status.st_mode) ||
        file->status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return NULL;
    file->elf = PK_CHECK_MEMORY(
        elf_begin(fd, access == PK_FILE_GLANCED ? ELF_C_READ : ELF_C_READ_MMAP, NULL));
    if (!gelf_getehdr(file->elf, &file->header))
        return NULL;
    const void *id;
    ssize_t id_size;
    if (PK_CHECK_MEMORY((id_size = dwelf_elf_gnu_build_id(file->elf, &id)) > 0))
        file->build_id = pk_build_id_of(id, (size_t)id_size);
    add_segments(file, true);
    add_segments(file, false);
    file->lacks_code = lacks_code(file);
    return PK_TAKE(file);
}

struct pk_elf_file *pk_elf_file_open(const char *path, enum pk_file_access access)
{
    return pk_elf_file_adopt(pk_open_regular(path), path, access);
}

struct pk_elf_file *pk_elf_file_of_bytes(struct pk_bytes image, const char *name)
{
    int fd = memfd_create("pk-image", MFD_CLOEXEC);
    if (fd >= 0 && pk_write_all(fd, image.data, image.size) != 0) {
        close(fd);
        return NULL;
    }
    return pk_elf_file_adopt(fd, name, PK_FILE_MAPPED);
}

struct pk_elf_file *pk_elf_file_reopen(const struct pk_elf_file *file)
{
    struct pk_elf_file *second =
        pk_elf_file_adopt(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path, file->access);
    if (second)
        second->status = file->status;
    return second;
}

void pk_elf_file_close(struct pk_elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    pk_vec_free(&file->segments);
    free(file->path);
    free(file);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Whether it has been deleted, renamed, linked to or given other rights. */
static bool has_other_attributes(const struct pk_elf_file *file, const struct stat *now)
{
    const struct stat *then = &file->status;
    struct stat at_path;
    return now->st_nlink != then->st_nlink || now->st_mode != then->st_mode ||
           now->st_uid != then->st_uid || now->st_gid != then->st_gid ||
           stat(file->path, &at_path) < 0 || at_path.st_ino != now->st_ino;
}

bool pk_elf_file_was_rewritten(const struct pk_elf_file *file)
{
    struct stat now;
    if (fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size ||
        !is_same_time(now.st_mtim, file->status.st_mtim))
        return true;
    /* `cp -p` may leave no trace but a change time that nothing else explains. */
    return !is_same_time(now.st_ctim, file->status.st_ctim) && !has_other_attributes(file, &now);
}

bool pk_elf_file_looks_stale(struct pk_elf_file *file)
{
    enum {
        MOMENT_NS = 200000
    };
    uint64_t now_ns = file && file->access == PK_FILE_WATCHED ? pk_monotonic_ns() : 0;
    if (!now_ns || now_ns < file->sound_until_ns)
        return false;
    bool is_stale = pk_elf_file_was_rewritten(file);
    file->sound_until_ns = is_stale ? 0 : now_ns + MOMENT_NS;
    return is_stale;
}

void pk_elf_file_release_pages(const struct pk_elf_file *file)
{
    size_t size;
    char *start = file ? elf_rawfile(file->elf, &size) : NULL;
    if (start)
        madvise(start, size, MADV_DONTNEED);
}

bool pk_elf_file_next_section(const struct pk_elf_file *file, struct pk_elf_section *section)
{
    size_t names;
    section->handle = elf_nextscn(file->elf, section->handle);
    if (!PK_CHECK_MEMORY(gelf_getshdr(section->handle, &section->header)) ||
        !PK_CHECK_MEMORY(elf_getshdrstrndx(file->elf, &names) == 0))
        return false;
    section->name = pk_elf_file_string(file, names, section->header.sh_name) ?: "";
    return true;
}

bool pk_elf_file_section(const struct pk_elf_file *file, const char *name,
                         struct pk_elf_section *section)
{
    *section = (struct pk_elf_section){0};
    while (pk_elf_file_next_section(file, section))
        if (strcmp(section->name, name) == 0)
            return section->header.sh_type != SHT_NOBITS && section->header.sh_size;
    return false;
}

bool pk_elf_file_dwarf_section(const struct pk_elf_file *file, const char *suffix,
                               struct pk_elf_section *section)
{
    PK_AUTO_FREE char *plain = pk_format(".debug_%s", suffix);
    PK_AUTO_FREE char *compressed = pk_format(".zdebug_%s", suffix);
    return pk_elf_file_section(file, plain, section) ||
           pk_elf_file_section(file, compressed, section);
}

struct pk_bytes pk_section_bytes(const struct pk_elf_section *section)
{
    const Elf_Data *data = PK_CHECK_MEMORY(elf_rawdata(section->handle, NULL));
    return data && data->d_buf ? (struct pk_bytes){data->d_buf, data->d_size}
                               : (struct pk_bytes){"", 0};
}

Elf_Data *pk_section_data(Elf_Scn *handle)
{
    return PK_CHECK_MEMORY(elf_getdata(handle, NULL));
}

const char *pk_elf_file_string(const struct pk_elf_file *file, size_t section, size_t offset)
{
    return PK_CHECK_MEMORY(elf_strptr(file->elf, section, offset));
}

bool pk_elf_file_address(const struct pk_elf_file *file, uint64_t offset, uint64_t *address)
{
    pk_vec_each(segment, &file->segments) {
        *address = offset - segment->p_offset + segment->p_vaddr;
        if (offset - segment->p_offset < segment->p_filesz)
            return true;
    }
    return false;
}

bool pk_elf_file_offset(const struct pk_elf_file *file, uint64_t address, uint64_t *offset)
{
    pk_vec_each(segment, &file->segments) {
        *offset = address - segment->p_vaddr + segment->p_offset;
        if (address - segment->p_vaddr < segment->p_filesz)
            return true;
    }
    return false;
}

bool pk_elf_file_read(const struct pk_elf_file *file, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset;
    return !file->lacks_code && pk_elf_file_offset(file, address, &offset) &&
           pread(file->fd, buffer, size, (off_t)offset) == (ssize_t)size &&
           !pk_elf_file_is_stale(file);
}
