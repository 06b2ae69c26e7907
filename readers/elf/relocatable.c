#include "readers/elf/relocatable.h"

#include "format/support/hash.h"

#define AMBIGUOUS UINT64_MAX

/* Not from 0, which in DWARF marks code that was dropped. */
static void place_sections(const struct pk_elf_file *file, pk_u64_vec *addresses)
{
    uint64_t next = sizeof(Elf64_Ehdr);
    pk_vec_push(addresses, 0);
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);) {
        bool is_loaded = section.header.sh_flags & SHF_ALLOC;
        pk_vec_push(addresses, is_loaded ? next : 0);
        next += is_loaded ? section.header.sh_size : 0;
    }
}

static uint64_t address_of(const GElf_Sym *symbol, const pk_u64_vec *sections)
{
    return symbol->st_value +
           (symbol->st_shndx < sections->count ? sections->items[symbol->st_shndx] : 0);
}

/* Debug data needs only absolute relocations. 0 for any other. */
static size_t relocated_bytes(uint16_t machine, uint64_t type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    if (machine == EM_AARCH64)
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    return 0;
}

static void apply_table(const struct pk_elf_file *file, const struct pk_elf_section *table,
                        char *buffer, size_t size)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec sections = {0};
    place_sections(file, &sections);
    Elf_Data *symbols = pk_section_data(elf_getscn(file->elf, table->header.sh_link));
    Elf_Data *data = pk_section_data(table->handle);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        size_t width = relocated_bytes(file->header.e_machine, GELF_R_TYPE(relocation.r_info));
        GElf_Sym symbol;
        if (relocation.r_offset > size || size - relocation.r_offset < width ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        uint64_t value = address_of(&symbol, &sections) + (uint64_t)relocation.r_addend;
        memcpy(buffer + relocation.r_offset, &value, width);
    }
}

void pk_relocate(const struct pk_elf_file *file, const struct pk_elf_section *section, char *buffer,
                 size_t size)
{
    for (struct pk_elf_section table = {0}; pk_elf_file_next_section(file, &table);)
        if (table.header.sh_type == SHT_RELA && table.header.sh_info == elf_ndxscn(section->handle))
            apply_table(file, &table, buffer, size);
}

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

void pk_relocatable_index(const struct pk_elf_file *file, struct pk_map *functions)
{
    struct pk_elf_section table;
    if (!pk_elf_file_section(file, ".symtab", &table))
        return;
    PK_CLEANUP(pk_vec_free) pk_u64_vec sections = {0};
    place_sections(file, &sections);
    Elf_Data *data = pk_section_data(table.handle);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = pk_elf_file_string(file, table.header.sh_link, symbol.st_name);
        uint64_t address = address_of(&symbol, &sections);
        if (name && address && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            pk_map_put(functions, key_of(name),
                       pk_map_get(functions, key_of(name)) ? AMBIGUOUS : address);
    }
}

uint64_t pk_relocatable_function(const struct pk_map *functions, const char *name)
{
    uint64_t address = pk_map_get(functions, key_of(name));
    return address == AMBIGUOUS ? 0 : address;
}
