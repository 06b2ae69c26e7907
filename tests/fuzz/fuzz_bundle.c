/* Files that hold others: a zip archive, or a program and then its package of split DWARF. */
#include <string.h>

#include "format/support/source.h"
#include "readers/dwarf/lines.h"
#include "readers/files/zip.h"
#include "tests/fuzz/fuzz.h"

enum {
    PROGRAM_BYTES = 8192, /* padded to this */
    ADDRESS_STEP = 16,
    CODE_BYTES = 2048,
};

static void read_as_zip(const uint8_t *data, size_t size)
{
    PK_AUTO_CLOSE int fd = fuzz_file(data, size);
    struct pk_zip_entry entry = pk_zip_entry_at(fd, size / 2);
    fuzz_require(!entry.name || size / 2 - entry.offset < entry.size,
                 "an entry that is found holds the offset");
    free(pk_zip_entry_named(fd, entry.name ?: "lib/libx.so").name);
    free(entry.name);
}

static struct pk_elf_file *open_elf(const uint8_t *data, size_t size)
{
    PK_AUTO_CLOSE int fd = fuzz_file(data, size);
    return pk_elf_file_open(fuzz_path_of(fd).text, PK_FILE_MAPPED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_zip(data, size);
    if (size <= PROGRAM_BYTES)
        return 0;
    PK_CLEANUP(pk_elf_file_close_at) struct pk_elf_file *program = open_elf(data, PROGRAM_BYTES);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *package = open_elf(data + PROGRAM_BYTES, size - PROGRAM_BYTES);
    struct pk_lines *lines = pk_lines_create(program, NULL, package);
    for (uint64_t address = 0; address < CODE_BYTES; address += ADDRESS_STEP)
        for (const struct pk_source_link *link = pk_lines_find(lines, address); link;
             link = link->caller)
            fuzz_require(!link->function || strlen(link->function) <= size,
                         "a function's name is a string");
    pk_lines_destroy(lines);
    return 0;
}
