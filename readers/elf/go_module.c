#include "readers/elf/go_module.h"

#include <string.h>

enum {
    HEADER_PREFIX_SIZE = 8,
    NAMES_WORD = 1, /* of the module */
};

/* 0 past the end. */
static uint64_t word_at(struct pk_bytes bytes, size_t offset, size_t word_size)
{
    uint64_t word = 0;
    if (offset <= bytes.size && bytes.size - offset >= word_size)
        memcpy(&word, bytes.data + offset, word_size);
    return word;
}

uint64_t pk_go_header_word(const struct pk_go_module *module, enum pk_go_header_word word)
{
    return word_at(module->table, HEADER_PREFIX_SIZE + word * module->word_size, module->word_size);
}

struct pk_bytes pk_go_bytes_at(const struct pk_elf_file *file, uint64_t address)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);) {
        uint64_t offset = address - section.header.sh_addr;
        if (section.header.sh_type != SHT_PROGBITS || !(section.header.sh_flags & SHF_ALLOC) ||
            offset >= section.header.sh_size)
            continue;
        struct pk_bytes bytes = pk_section_bytes(&section);
        if (offset < bytes.size)
            return (struct pk_bytes){bytes.data + offset, bytes.size - offset};
    }
    return (struct pk_bytes){"", 0};
}

/* Takes the module's words if they lead to a table's header, and to the names in that table. */
static bool confirm(const struct pk_elf_file *file, struct pk_go_module *module)
{
    module->table = pk_go_bytes_at(file, module->words[0]);
    const uint8_t *header = (const uint8_t *)module->table.data;
    if (module->table.size < HEADER_PREFIX_SIZE || (header[0] & 0xfe) != 0xf0 ||
        memcmp(header + 1, "\xff\xff\xff\0\0", 5) != 0 || header[7] != module->word_size)
        return false;
    module->has_start_line = header[0] & 1;
    return module->words[NAMES_WORD] == module->words[0] + pk_go_header_word(module, PK_GO_NAMES);
}

/* The names come right after the header, so two words alone tell nearly all others from a module.
 */
static bool may_begin_module(uint64_t first, uint64_t second)
{
    return second - first - 1 < 256;
}

static bool search(const struct pk_elf_file *file, struct pk_bytes data,
                   struct pk_go_module *module)
{
    size_t size = module->word_size;
    for (size_t at = 0; at < data.size; at += size) {
        if (!may_begin_module(word_at(data, at, size), word_at(data, at + size, size)))
            continue;
        for (size_t i = 0; i < PK_GO_MODULE_WORDS; i++)
            module->words[i] = word_at(data, at + i * size, size);
        if (confirm(file, module))
            return true;
    }
    return false;
}

/* Some linkers leave zeros in a position-independent file where the loader will put addresses. */
static void relocate(const struct pk_elf_file *file, const struct pk_elf_section *section,
                     char *data, size_t size)
{
    struct pk_elf_section relocations;
    Elf_Data *table = pk_elf_file_section(file, ".rela.dyn", &relocations)
                          ? pk_section_data(relocations.handle)
                          : NULL;
    GElf_Rela entry;
    for (int i = 0; table && gelf_getrela(table, i, &entry); i++) {
        uint64_t offset = entry.r_offset - section->header.sh_addr;
        if (!GELF_R_SYM(entry.r_info) && offset < size && size - offset >= sizeof entry.r_addend)
            memcpy(data + offset, &entry.r_addend, sizeof entry.r_addend);
    }
}

bool pk_go_module_find(const struct pk_elf_file *file, struct pk_go_module *module)
{
    struct pk_elf_section section;
    if (file->header.e_ident[EI_DATA] != ELFDATA2LSB ||
        !(pk_elf_file_section(file, ".go.module", &section) ||
          pk_elf_file_section(file, ".noptrdata", &section)))
        return false;
    module->word_size = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    struct pk_bytes data = pk_section_bytes(&section);
    if (search(file, data, module))
        return true;
    PK_AUTO_FREE char *relocated = memcpy(pk_alloc(data.size + 1, 1), data.data, data.size);
    relocate(file, &section, relocated, data.size);
    return search(file, (struct pk_bytes){relocated, data.size}, module);
}
