/* One open ELF file: its identity, segments and sections. It serves one thread at a time. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "format/support/vec.h"
#include "readers/elf/build_id.h"

enum pk_file_access {
    PK_FILE_MAPPED,  /* it is not expected to change */
    PK_FILE_WATCHED, /* mapped too, but what is read counts only if it is not stale afterwards */
    PK_FILE_GLANCED, /* not mapped: only its headers are wanted */
};

struct pk_elf_file {
    int fd;
    Elf *elf;
    char *path;
    enum pk_file_access access;
    struct stat status;      /* when it was opened */
    uint64_t sound_until_ns; /* see pk_elf_file_looks_stale() */
    GElf_Ehdr header;
    struct pk_build_id build_id;
    PK_VEC(GElf_Phdr) segments; /* the loadable ones, executable ones first */
    bool lacks_code;            /* it is a separate debug file */
};

/* Opens a regular file to read. Anything else stays unopened, so nothing blocks. -1 and errno. */
int pk_open_regular(const char *path);

/* Takes `fd`, which may be -1. NULL unless it is an ELF file. */
struct pk_elf_file *pk_elf_file_adopt(int fd, const char *path, enum pk_file_access access);
struct pk_elf_file *pk_elf_file_open(const char *path, enum pk_file_access access);
struct pk_elf_file *pk_elf_file_of_bytes(struct pk_bytes image, const char *name);

/* A second handle, for another thread. Safe while `file` is in use. */
struct pk_elf_file *pk_elf_file_reopen(const struct pk_elf_file *file);

void pk_elf_file_close(struct pk_elf_file *file);
PK_DEFINE_CLEANUP(struct pk_elf_file, pk_elf_file_close)

/* Whether two results of stat() are of one file with the same contents. */

/* Whether it has been written since it was opened: what was read may be another program's. */
bool pk_elf_file_was_rewritten(const struct pk_elf_file *file);

/* Whether its mapping may show another program's bytes, or zeros. */
static inline bool pk_elf_file_is_stale(const struct pk_elf_file *file)
{
    return file && file->access == PK_FILE_WATCHED && pk_elf_file_was_rewritten(file);
}

/* The same, for a check before each of many look-ups: its answer may be a moment old. */
bool pk_elf_file_looks_stale(struct pk_elf_file *file);

/* Gives back the pages of its mapping; they return when they are read. `file` may be NULL. */
void pk_elf_file_release_pages(const struct pk_elf_file *file);

/* Steps through the sections. Zeroed, it is before the first. */
struct pk_elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};
bool pk_elf_file_next_section(const struct pk_elf_file *file, struct pk_elf_section *section);

/* False when the section is absent or has no contents. */
bool pk_elf_file_section(const struct pk_elf_file *file, const char *name,
                         struct pk_elf_section *section);

/* Likewise, for ".debug_" or ".zdebug_" followed by `suffix`. */
bool pk_elf_file_dwarf_section(const struct pk_elf_file *file, const char *suffix,
                               struct pk_elf_section *section);

static inline bool pk_elf_file_has_dwarf(const struct pk_elf_file *file, const char *suffix)
{
    return pk_elf_file_dwarf_section(file, suffix, &(struct pk_elf_section){0});
}

/* Empty when it cannot be read. */
struct pk_bytes pk_section_bytes(const struct pk_elf_section *section);

/* A section in the host's byte order, and a string of a string table. NULL when unreadable. */
Elf_Data *pk_section_data(Elf_Scn *handle);
const char *pk_elf_file_string(const struct pk_elf_file *file, size_t section, size_t offset);

/* Between file offsets and link-time addresses. False outside the loadable segments. */
bool pk_elf_file_address(const struct pk_elf_file *file, uint64_t offset, uint64_t *address);
bool pk_elf_file_offset(const struct pk_elf_file *file, uint64_t address, uint64_t *offset);

/* Reads all `size` bytes at a link-time address, or fails. Safe on any thread. */
bool pk_elf_file_read(const struct pk_elf_file *file, uint64_t address, void *buffer, size_t size);
