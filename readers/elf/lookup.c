#include "readers/elf/lookup.h"

static void search_table(const struct pk_elf_file *file, const struct pk_elf_section *table,
                         struct pk_wanted_symbol *wanted, size_t count)
{
    struct pk_elf_section strings = {.handle = elf_getscn(file->elf, table->header.sh_link)};
    struct pk_bytes names = pk_section_bytes(&strings);
    if (!names.size || names.data[names.size - 1])
        return;
    Elf_Data *data = pk_section_data(table->handle);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size)
            continue;
        const char *name = names.data + symbol.st_name;
        for (struct pk_wanted_symbol *one = wanted; one < wanted + count; one++)
            if (*name == *one->name && strcmp(name, one->name) == 0)
                *one = (struct pk_wanted_symbol){one->name, symbol.st_value, symbol.st_size};
    }
}

void pk_elf_look_up(const struct pk_elf_file *file, uint32_t table_type,
                    struct pk_wanted_symbol *wanted, size_t count)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        if (section.header.sh_type == table_type)
            search_table(file, &section, wanted, count);
}
