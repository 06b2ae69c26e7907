#include "readers/elf/elf_symbols.h"

#include <lzma.h>

#include "format/command/library.h"
#include "format/support/map.h"
#include "readers/elf/cfi_encoding.h"

enum {
    MAX_MINI_DEBUG_BYTES = 256 << 20,
    MAX_XZ_MEMORY_BYTES = 128 << 20,
    VERSION_HIDDEN = 0x8000,
    USUAL_FDE_BYTES = 32,
};

/* ---- Symbol tables ---- */

/* For each section, where it ends if it holds code; else 0. */
static void find_code_ends(const struct pk_elf_file *file, pk_u64_vec *ends)
{
    pk_vec_push(ends, 0);
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        pk_vec_push(ends, header->sh_flags & SHF_EXECINSTR ? header->sh_addr + header->sh_size : 0);
    }
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return *name && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT);
    /* Arm marks code and data with $x and $d, and annobin leaves hidden labels everywhere. */
    int visibility = GELF_ST_VISIBILITY(symbol->st_other);
    return *name && *name != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

/* A debug file keeps the section's header, though not its content. */
static bool defines_versions(const struct pk_elf_file *file)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        if (strcmp(section.name, ".gnu.version_d") == 0)
            return true;
    return false;
}

/* The versions of the table's symbols, or NULL. Only .dynsym has them. */
static Elf_Data *find_versions(const struct pk_elf_file *file, const struct pk_elf_section *table)
{
    struct pk_elf_section versions;
    return table->header.sh_type == SHT_DYNSYM &&
                   pk_elf_file_section(file, ".gnu.version", &versions)
               ? pk_section_data(versions.handle)
               : NULL;
}

/* In .symtab the current version follows "@@", and an older one "@". */
static bool is_obsolete(const char *name, Elf_Data *versions, int index)
{
    GElf_Versym version;
    if (versions)
        return gelf_getversym(versions, index, &version) && version & VERSION_HIDDEN;
    const char *at = strchr(name, '@');
    return at && at[1] != '@';
}

static void read_table(const struct pk_elf_file *file, const struct pk_elf_section *table,
                       struct pk_symbols *symbols)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec code_ends = {0};
    find_code_ends(file, &code_ends);
    struct pk_elf_section strings = {.handle = elf_getscn(file->elf, table->header.sh_link)};
    struct pk_bytes names = pk_section_bytes(&strings);
    if (!names.size || names.data[names.size - 1])
        return;
    Elf_Data *data = pk_section_data(table->handle);
    bool has_versions = defines_versions(file);
    Elf_Data *versions = find_versions(file, table);
    uint64_t thumb_bit = file->header.e_machine == EM_ARM;
    GElf_Sym symbol;
    /* Growing would copy into fresh pages, which costs more than reading does. */
    size_t most = symbols->spans.count + (data ? data->d_size / sizeof symbol : 0);
    pk_vec_reserve(&symbols->spans, most);
    pk_vec_reserve(&symbols->entries, most);
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        uint64_t limit = symbol.st_shndx < code_ends.count ? code_ends.items[symbol.st_shndx] : 0;
        if (!limit || symbol.st_name >= names.size ||
            !names_code(&symbol, names.data + symbol.st_name))
            continue;
        uint64_t start = symbol.st_value & ~thumb_bit;
        struct pk_symbol_entry entry = {names.data + symbol.st_name, GELF_ST_BIND(symbol.st_info),
                                        .is_unsized = !symbol.st_size,
                                        .is_label = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE};
        entry.is_resolver = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
        entry.is_obsolete = has_versions && is_obsolete(entry.name, versions, i);
        pk_symbols_add(symbols, start, symbol.st_size ? start + symbol.st_size : limit, entry);
    }
}

bool pk_elf_read_symbols(const struct pk_elf_file *file, uint32_t table_type,
                         struct pk_symbols *symbols)
{
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);) {
        if (section.header.sh_type == table_type) {
            read_table(file, &section, symbols);
            return true;
        }
    }
    return false;
}

struct pk_elf_file *pk_elf_open_mini_debug(const struct pk_elf_file *file)
{
    struct pk_elf_section section;
    PK_CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!pk_elf_file_section(file, ".gnu_debugdata", &section))
        return NULL;
    pk_must(lzma_stream_decoder(&stream, MAX_XZ_MEMORY_BYTES, 0) == LZMA_OK);
    struct pk_bytes packed = pk_section_bytes(&section);
    PK_CLEANUP(pk_vec_free) PK_VEC(char) image = {0};
    stream.next_in = (const uint8_t *)packed.data;
    stream.avail_in = packed.size;
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && image.count < MAX_MINI_DEBUG_BYTES) {
        pk_vec_reserve(&image, image.count + packed.size + 1);
        stream.next_out = (uint8_t *)image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        status = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    pk_must(status != LZMA_MEM_ERROR);
    return status == LZMA_STREAM_END
               ? pk_elf_file_of_bytes((struct pk_bytes){image.items, image.count}, file->path)
               : NULL;
}

/* ---- Unwind entries ---- */

void pk_elf_read_unwind_ranges(const struct pk_elf_file *file, pk_interval_vec *ranges)
{
    struct pk_elf_section section;
    Elf_Data *data = pk_elf_file_section(file, ".eh_frame", &section)
                         ? PK_CHECK_MEMORY(elf_rawdata(section.handle, NULL))
                         : NULL;
    const unsigned char *identity = file->header.e_ident;
    bool is_64_bit = identity[EI_CLASS] == ELFCLASS64;
    PK_CLEANUP(pk_map_deinit) struct pk_map encodings = {0}; /* plus 1, by the CIE's offset */
    pk_vec_reserve(ranges, data ? data->d_size / USUAL_FDE_BYTES : 0);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; data && !dwarf_next_cfi(identity, data, true, at, &next, &entry);
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            pk_map_put(&encodings, at, pk_cfi_address_encoding(&entry.cie, is_64_bit) + 1);
            continue;
        }
        unsigned encoding = (unsigned)pk_map_get(&encodings, entry.fde.CIE_pointer) - 1;
        uint64_t here = section.header.sh_addr + (size_t)(entry.fde.start - (uint8_t *)data->d_buf);
        struct pk_cursor fields =
            pk_cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start), 0);
        fields.swap = identity[EI_DATA] == ELFDATA2MSB;
        uint64_t start = pk_cfi_read(&fields, encoding, is_64_bit);
        start += (encoding & PK_CFI_BASE) == DW_EH_PE_pcrel ? here : 0;
        pk_intervals_add(ranges, start, start + pk_cfi_read(&fields, encoding, is_64_bit), 0);
    }
    pk_intervals_sort(ranges);
}
