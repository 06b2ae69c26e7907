#include "readers/elf/plt.h"

#include "format/support/cursor.h"
#include "format/support/map.h"

enum {
    MAX_STUB_BYTES = 24
};

/* What the dynamic linker puts in the slots that stubs jump through. */
struct targets {
    struct pk_map by_slot; /* name by address */
    pk_text_vec by_index;  /* in .rela.plt, which a lazy stub pushes */
    uint64_t got_address;  /* i386 stubs count from here */
};

static bool holds_stubs(const struct pk_elf_section *section)
{
    const char *name = section->name;
    return strcmp(name, ".plt") == 0 || strcmp(name, ".iplt") == 0 ||
           strncmp(name, ".plt.", strlen(".plt.")) == 0;
}

void pk_plt_find_sections(const struct pk_elf_file *file, pk_interval_vec *sections)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        if (holds_stubs(&section))
            pk_intervals_add(sections, section.header.sh_addr,
                             section.header.sh_addr + section.header.sh_size, 0);
    pk_intervals_sort(sections);
}

/* ---- Relocations ---- */

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data && data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static bool is_resolved_at_start(const struct pk_elf_file *file, const GElf_Rela *relocation)
{
    return GELF_R_TYPE(relocation->r_info) ==
           (file->header.e_machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE);
}

/* Tables of pointers make most of a C++ library's relocations, and no stub jumps through them. */
static bool is_plain_pointer(const struct pk_elf_file *file, const GElf_Rela *relocation)
{
    return GELF_R_TYPE(relocation->r_info) ==
           (file->header.e_machine == EM_AARCH64 ? R_AARCH64_ABS64 : R_X86_64_64);
}

static void read_relocations(const struct pk_elf_file *file, const struct pk_elf_section *section,
                             struct pk_symbols *functions, struct targets *targets)
{
    Elf_Scn *table = elf_getscn(file->elf, section->header.sh_link);
    GElf_Shdr table_header = {0};
    gelf_getshdr(table, &table_header);
    Elf_Data *symbols = pk_section_data(table);
    Elf_Data *data = pk_section_data(section->handle);
    bool is_indexed = strstr(section->name, ".plt");
    GElf_Rela relocation;
    for (int i = 0; get_relocation(data, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        const char *name = NULL;
        GElf_Sym symbol;
        if (index && !is_plain_pointer(file, &relocation) && gelf_getsym(symbols, index, &symbol))
            name = pk_elf_file_string(file, table_header.sh_link, symbol.st_name);
        else if (is_resolved_at_start(file, &relocation))
            name = pk_symbols_find(functions, (uint64_t)relocation.r_addend).name;
        if (name)
            pk_map_put_pointer(&targets->by_slot, relocation.r_offset, name);
        if (is_indexed)
            pk_vec_push(&targets->by_index, name);
    }
}

/* ---- Stubs. Each function returns the target of a stub that starts at `code`, or NULL. ---- */

static bool skip(struct pk_cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return pk_cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
           pk_cursor_take(code, size);
}

static const char *x86_target(struct pk_cursor *code, const struct targets *targets, bool is_64_bit)
{
    bool has_landing_pad = skip(code, is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
    if (has_landing_pad && skip(code, "\x68")) { /* push $index; i386 pushes its offset */
        uint32_t index = pk_cursor_u32(code) / (is_64_bit ? 1 : (uint32_t)sizeof(Elf32_Rel));
        return index < targets->by_index.count ? targets->by_index.items[index] : NULL;
    }
    if (skip(code, "\x41\xbb")) /* mold's mov $index, %r11d */
        pk_cursor_u32(code);
    skip(code, "\xf2"); /* bnd */
    bool from_got = !is_64_bit && skip(code, "\xff\xa3");
    /* jmp *slot; or for a retpoline, mov slot,%r11 */
    if (!from_got && !skip(code, "\xff\x25") && !(is_64_bit && skip(code, "\x4c\x8b\x1d")))
        return NULL;
    uint64_t slot = (uint64_t)(int32_t)pk_cursor_u32(code);
    slot += is_64_bit ? pk_cursor_offset(code) : from_got ? targets->got_address : 0;
    return pk_map_get_pointer(&targets->by_slot, is_64_bit ? slot : (uint32_t)slot);
}

static const char *arm64_target(struct pk_cursor *code, const struct targets *targets)
{
    skip(code, "\x5f\x24\x03\xd5"); /* bti c */
    uint64_t page = pk_cursor_offset(code) & ~UINT64_C(0xfff);
    uint32_t adrp = pk_cursor_u32(code);
    uint32_t load = pk_cursor_u32(code);
    /* adrp x16, page; ldr x17, [x16, offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return NULL;
    const uint64_t sign = 1 << 20;
    uint64_t pages = (((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3)) ^ sign) - sign;
    return pk_map_get_pointer(&targets->by_slot, page + (pages << 12) + (load >> 10 & 0xfff) * 8);
}

/* Linkers disagree on the size of a stub and often leave it unsaid, so each start is tried. */
static void read_section(const struct pk_elf_file *file, const struct pk_elf_section *section,
                         const struct targets *targets, struct pk_symbols *stubs)
{
    struct pk_bytes bytes = pk_section_bytes(section);
    uint16_t machine = file->header.e_machine;
    size_t step = machine == EM_AARCH64 ? 4 : 8;
    for (size_t at = 0; at < bytes.size; at += step) {
        uint64_t address = section->header.sh_addr + at;
        struct pk_cursor code = pk_cursor_over(bytes.data + at, bytes.size - at, address);
        const char *name = machine == EM_AARCH64 ? arm64_target(&code, targets)
                                                 : x86_target(&code, targets, machine == EM_X86_64);
        if (!name || !*name)
            continue;
        pk_symbols_add(stubs, address, address + PK_MIN(bytes.size - at, (size_t)MAX_STUB_BYTES),
                       (struct pk_symbol_entry){.name = name, .is_unsized = true});
        at += (pk_cursor_offset(&code) - address - 1) / step * step;
    }
}

void pk_plt_read_stubs(const struct pk_elf_file *file, struct pk_symbols *functions,
                       struct pk_symbols *stubs)
{
    uint16_t machine = file->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return;
    struct targets targets = {0};
    struct pk_elf_section section;
    if (pk_elf_file_section(file, ".got.plt", &section) ||
        pk_elf_file_section(file, ".got", &section))
        targets.got_address = section.header.sh_addr;
    for (section.handle = NULL; pk_elf_file_next_section(file, &section);)
        if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
            (section.header.sh_flags & SHF_ALLOC))
            read_relocations(file, &section, functions, &targets);
    for (section.handle = NULL; pk_elf_file_next_section(file, &section);)
        if (holds_stubs(&section))
            read_section(file, &section, &targets, stubs);
    pk_map_deinit(&targets.by_slot);
    pk_vec_free(&targets.by_index);
}
