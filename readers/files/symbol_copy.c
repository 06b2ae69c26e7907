#include "readers/files/symbol_copy.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

_Static_assert(offsetof(Elf32_Shdr, sh_type) == offsetof(Elf64_Shdr, sh_type), "one place");

static bool gives_names(const struct pk_elf_section *section)
{
    switch (section->header.sh_type) {
    case SHT_SYMTAB:
    case SHT_DYNSYM:
    case SHT_STRTAB:
    case SHT_SYMTAB_SHNDX:
    case SHT_GNU_versym:
    case SHT_NOTE:
        return true;
    default:
        return !strcmp(section->name, ".gnu_debugdata") || !strcmp(section->name, ".gnu_debuglink");
    }
}

static bool copy_range(int copy, const struct pk_elf_file *file, uint64_t offset, uint64_t size)
{
    off_t from = (off_t)offset;
    return lseek(copy, from, SEEK_SET) == from &&
           sendfile(copy, file->fd, &from, size) == (ssize_t)size;
}

static bool copy_section(int copy, const struct pk_elf_file *file,
                         const struct pk_elf_section *section)
{
    if (gives_names(section))
        return copy_range(copy, file, section->header.sh_offset, section->header.sh_size);
    /* A file that runs here has this machine's byte order. */
    const Elf64_Word type = SHT_NOBITS;
    uint64_t header = file->header.e_shoff + elf_ndxscn(section->handle) * file->header.e_shentsize;
    return pwrite(copy, &type, sizeof type, (off_t)(header + offsetof(Elf64_Shdr, sh_type))) ==
           sizeof type;
}

int pk_symbol_copy(const struct pk_elf_file *file, size_t limit, size_t *bytes)
{
    const GElf_Ehdr *header = &file->header;
    size_t section_table_bytes = (size_t)header->e_shnum * header->e_shentsize;
    *bytes = section_table_bytes;
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        *bytes += gives_names(&section) ? PK_MIN(section.header.sh_size, limit) : 0;
    if (!section_table_bytes || *bytes > limit)
        return -1;
    int copy = memfd_create("pk-symbols", MFD_CLOEXEC);
    if (copy < 0)
        return -1;
    bool whole =
        ftruncate(copy, file->status.st_size) == 0 && copy_range(copy, file, 0, header->e_ehsize) &&
        copy_range(copy, file, header->e_phoff, (size_t)header->e_phnum * header->e_phentsize) &&
        copy_range(copy, file, header->e_shoff, section_table_bytes);
    for (struct pk_elf_section section = {0}; whole && pk_elf_file_next_section(file, &section);)
        whole = copy_section(copy, file, &section);
    if (whole && !pk_elf_file_was_rewritten(file))
        return copy;
    close(copy);
    return -1;
}
