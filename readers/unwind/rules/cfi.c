#include "readers/unwind/rules/cfi.h"

#include "format/command/library.h"
#include "format/support/map.h"
#include "readers/elf/cfi_encoding.h"

enum {
    /* At 16 bytes a register, libdw then needs at most 64 MiB. */
    MAX_REGISTERS = 1024,
    MAX_REMEMBERED_STATES = 4096,

    /* What is known of an entry. The low byte of a CIE's is its encoding of addresses. */
    CHECKED = 1 << 8,
    MODEST = 1 << 9,
    HAS_AUGMENTATION = 1 << 10,
};

/* The search table of .eh_frame_hdr: pairs of a function's address and its entry's. */
struct index {
    struct pk_cursor pairs;
    uint64_t address; /* of the header, which the pairs count from */
    size_t count, pair_size;
    unsigned encoding;
};

struct pk_cfi {
    Dwarf_CFI *handle;
    const unsigned char *identity;
    bool is_eh_frame;
    Elf_Data *entries;
    uint64_t address;         /* of the entries */
    struct index index;       /* without one, libdw may run any entry, and all have been checked */
    struct pk_map cies, fdes; /* what is known of each, by its offset */
};

static bool is_64_bit(const struct pk_cfi *cfi)
{
    return cfi->identity[EI_CLASS] == ELFCLASS64;
}

static struct pk_cursor cursor_between(const struct pk_cfi *cfi, const uint8_t *start,
                                       const uint8_t *end)
{
    struct pk_cursor cursor = pk_cursor_over(start, start < end ? (size_t)(end - start) : 0, 0);
    cursor.swap = cfi->identity[EI_DATA] == ELFDATA2MSB;
    return cursor;
}

/* ---- Entries ---- */

/*
 * A letter for each operand: a register that gets a rule, a number, a block, an address, or a
 * size in bytes. NULL for an instruction at which libdw gives up.
 */
static const char *operands_of(uint8_t instruction)
{
    static const char *const operands[DW_CFA_advance_loc] = {
        [DW_CFA_nop] = "",
        [DW_CFA_set_loc] = "a",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rn",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "nn",
        [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_MIPS_advance_loc8] = "8",
        [DW_CFA_GNU_window_save - 1] = "", /* arm64's negate_ra_state_with_pc */
        [DW_CFA_GNU_window_save] = "",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };
    if (instruction < PK_COUNT(operands))
        return operands[instruction];
    return instruction >= DW_CFA_offset && instruction < DW_CFA_restore ? "n" : "";
}

static bool is_modest(const struct pk_cfi *cfi, struct pk_cursor code, unsigned encoding)
{
    for (size_t remembered = 0; pk_cursor_left(&code);) {
        uint8_t instruction = pk_cursor_u8(&code);
        remembered += instruction == DW_CFA_remember_state;
        remembered -= instruction == DW_CFA_restore_state && remembered;
        if (remembered > MAX_REMEMBERED_STATES)
            return false;
        const char *operand = operands_of(instruction);
        if (!operand)
            break;
        for (; *operand; operand++) {
            if (*operand == 'n')
                pk_cursor_varint(&code);
            else if (*operand == 'a')
                pk_cfi_read(&code, encoding, is_64_bit(cfi));
            else if (*operand == 'b')
                pk_cursor_take(&code, pk_cursor_varint(&code));
            else if (*operand != 'r')
                pk_cursor_take(&code, (uint64_t)(*operand - '0'));
            else if (pk_cursor_varint(&code) >= MAX_REGISTERS)
                return false;
        }
    }
    return !code.failed;
}

static int read_entry(const struct pk_cfi *cfi, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    *next = offset;
    return offset < cfi->entries->d_size
               ? dwarf_next_cfi(cfi->identity, cfi->entries, cfi->is_eh_frame, offset, next, entry)
               : 1;
}

static unsigned check_cie(struct pk_cfi *cfi, Dwarf_Off offset)
{
    unsigned known = (unsigned)pk_map_get(&cfi->cies, offset);
    if (known)
        return known;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    known = CHECKED;
    if (read_entry(cfi, offset, &next, &entry) == 0 && dwarf_cfi_cie_p(&entry)) {
        const Dwarf_CIE *cie = &entry.cie;
        unsigned encoding = pk_cfi_address_encoding(cie, is_64_bit(cfi));
        bool is_sized = *cie->augmentation == 'z';
        /* Without a size, only the letters say where an entry's instructions begin. */
        bool is_clear = is_sized || !cie->augmentation[strspn(cie->augmentation, "S")];
        struct pk_cursor code =
            cursor_between(cfi, cie->initial_instructions, cie->initial_instructions_end);
        known |= encoding | (is_sized ? HAS_AUGMENTATION : 0) |
                 (is_clear && is_modest(cfi, code, encoding) ? MODEST : 0);
    }
    pk_map_put(&cfi->cies, offset, known);
    return known;
}

static bool check_fde(struct pk_cfi *cfi, const Dwarf_FDE *fde)
{
    unsigned cie = check_cie(cfi, fde->CIE_pointer);
    unsigned encoding = (uint8_t)cie;
    struct pk_cursor code = cursor_between(cfi, fde->start, fde->end);
    pk_cfi_read(&code, encoding, is_64_bit(cfi)); /* the start of its range, then the size */
    pk_cfi_read(&code, encoding, is_64_bit(cfi));
    if (cie & HAS_AUGMENTATION)
        pk_cursor_take(&code, pk_cursor_varint(&code));
    return cie & MODEST && is_modest(cfi, code, encoding);
}

static bool check_fde_at(struct pk_cfi *cfi, Dwarf_Off offset)
{
    uint64_t known = pk_map_get(&cfi->fdes, offset);
    if (!known) {
        Dwarf_CFI_Entry entry;
        Dwarf_Off next;
        bool is_fde = read_entry(cfi, offset, &next, &entry) == 0 && !dwarf_cfi_cie_p(&entry);
        known = CHECKED | (is_fde && check_fde(cfi, &entry.fde) ? MODEST : 0);
        pk_map_put(&cfi->fdes, offset, known);
    }
    return known & MODEST;
}

/* Like libdw, this goes on past an entry that is malformed. */
static bool check_all(struct pk_cfi *cfi)
{
    for (Dwarf_Off at = 0, next;; at = next) {
        Dwarf_CFI_Entry entry;
        int status = read_entry(cfi, at, &next, &entry);
        if (status > 0 || next <= at)
            return status > 0 || next == at;
        if (!status && !dwarf_cfi_cie_p(&entry) && !check_fde(cfi, &entry.fde))
            return false;
    }
}

/* ---- The index, which spares checking the entries that no sample needs ---- */

enum column {
    FUNCTION,
    ENTRY
};

static inline uint64_t index_value(const struct pk_cfi *cfi, size_t row, enum column column)
{
    const struct index *index = &cfi->index;
    struct pk_cursor pairs = index->pairs;
    pk_cursor_take(&pairs, row * index->pair_size + column * index->pair_size / 2);
    /* Linkers write this encoding, and every row of a table is read. */
    if (index->encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return index->address + (uint64_t)(int32_t)pk_cursor_u32(&pairs);
    struct pk_cursor value = pairs; /* so that `pairs` can stay in registers */
    return index->address + pk_cfi_read(&value, index->encoding, is_64_bit(cfi));
}

/* Only in a sorted index is libdw's search sure to find the entry that was checked. */
static bool is_sorted(const struct pk_cfi *cfi)
{
    uint64_t previous = 0;
    for (size_t row = 0; row < cfi->index.count; row++) {
        uint64_t function = index_value(cfi, row, FUNCTION);
        if (function < previous)
            return false;
        previous = function;
    }
    return true;
}

/* Also learns the address of the entries. False for a header of a kind that no linker writes. */
static bool read_header(struct pk_cfi *cfi, struct pk_bytes bytes, uint64_t address)
{
    const uint8_t *start = (const uint8_t *)bytes.data;
    struct pk_cursor header = cursor_between(cfi, start, start + bytes.size);
    uint8_t version = pk_cursor_u8(&header);
    uint8_t address_encoding = pk_cursor_u8(&header);
    uint8_t count_encoding = pk_cursor_u8(&header);
    uint8_t encoding = pk_cursor_u8(&header);
    unsigned base = address_encoding & ~(unsigned)PK_CFI_FORMAT;
    cfi->address = base == DW_EH_PE_pcrel ? address + pk_cursor_offset(&header) : 0;
    cfi->address += pk_cfi_read(&header, address_encoding, is_64_bit(cfi));
    if (header.failed || version != 1 || (base && base != DW_EH_PE_pcrel))
        return false;
    if (count_encoding == DW_EH_PE_omit || encoding == DW_EH_PE_omit)
        return true;

    uint64_t count = pk_cfi_read(&header, count_encoding, is_64_bit(cfi));
    struct pk_cursor pairs = header;
    if (count)
        pk_cfi_read(&header, encoding, is_64_bit(cfi));
    size_t pair_size = 2 * (size_t)(header.at - pairs.at);
    cfi->index = (struct index){pairs, address, count, pair_size, encoding};
    return !header.failed && count_encoding <= PK_CFI_FORMAT &&
           (encoding & ~PK_CFI_FORMAT) == DW_EH_PE_datarel &&
           pk_cursor_array(&pairs, count, pair_size) && is_sorted(cfi);
}

static bool check_entry_for(struct pk_cfi *cfi, uint64_t address)
{
    size_t low = 0;
    for (size_t high = cfi->index.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index_value(cfi, middle, FUNCTION) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && check_fde_at(cfi, index_value(cfi, low - 1, ENTRY) - cfi->address);
}

/* ---- Tables. These find the bytes that libdw finds. ---- */

static Elf_Data *file_range(const struct pk_elf_file *file, uint64_t offset, uint64_t size)
{
    return PK_CHECK_MEMORY(elf_getdata_rawchunk(file->elf, (int64_t)offset, size, ELF_T_BYTE));
}

static bool find_by_segment(struct pk_cfi *cfi, const struct pk_elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        const Elf_Data *header = file_range(file, segment.p_offset, segment.p_filesz);
        if (!header ||
            !read_header(cfi, (struct pk_bytes){header->d_buf, header->d_size}, segment.p_vaddr))
            return false;
        uint64_t offset = cfi->address - segment.p_vaddr + segment.p_offset;
        cfi->entries = file_range(file, offset, (uint64_t)file->status.st_size - offset);
        return cfi->entries;
    }
    return false;
}

static bool find_by_sections(struct pk_cfi *cfi, const struct pk_elf_section *entries,
                             const struct pk_elf_section *header)
{
    cfi->index = (struct index){0};
    cfi->entries = PK_CHECK_MEMORY(elf_rawdata(entries->handle, NULL));
    struct pk_bytes bytes = pk_section_bytes(header);
    return cfi->entries && cfi->entries->d_buf &&
           (!bytes.size || read_header(cfi, bytes, header->header.sh_addr)) &&
           (!cfi->index.count || cfi->address == entries->header.sh_addr);
}

static Dwarf_CFI *open_eh_frame(const struct pk_elf_file *file)
{
    return PK_CHECK_MEMORY(dwarf_getcfi_elf(file->elf));
}

/* While the section has no name, libdw goes by the segment. The header is the handle's own copy. */
static Dwarf_CFI *open_by_segment(const struct pk_elf_file *file, struct pk_elf_section entries)
{
    GElf_Shdr nameless = entries.header;
    nameless.sh_name = 0;
    gelf_update_shdr(entries.handle, &nameless);
    bool is_hidden = true;
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(file, &section);)
        is_hidden &= strcmp(section.name, ".eh_frame") != 0;
    Dwarf_CFI *handle = is_hidden ? open_eh_frame(file) : NULL;
    gelf_update_shdr(entries.handle, &entries.header);
    return handle;
}

PK_DEFINE_CLEANUP(struct pk_cfi, pk_cfi_destroy)

struct pk_cfi *pk_cfi_of_eh_frame(const struct pk_elf_file *file)
{
    PK_CLEANUP(pk_cfi_destroy_at) struct pk_cfi *cfi = PK_NEW(struct pk_cfi);
    *cfi = (struct pk_cfi){.identity = file->header.e_ident, .is_eh_frame = true};
    struct pk_elf_section header = {0}, entries = {0};
    bool has_section;
    while ((has_section = pk_elf_file_next_section(file, &entries)) &&
           strcmp(entries.name, ".eh_frame") != 0)
        if (strcmp(entries.name, ".eh_frame_hdr") == 0)
            header = entries;
    /* libdw overlooks an index in a later section, where gold puts it, and reads every entry. */
    if (has_section && !header.handle && entries.header.sh_type != SHT_NOBITS &&
        find_by_segment(cfi, file) && cfi->index.count)
        cfi->handle = open_by_segment(file, entries);
    else if ((has_section ? find_by_sections(cfi, &entries, &header)
                          : find_by_segment(cfi, file)) &&
             (cfi->index.count || check_all(cfi)))
        cfi->handle = open_eh_frame(file);
    return cfi->handle ? PK_TAKE(cfi) : NULL;
}

struct pk_cfi *pk_cfi_of_debug_frame(const struct pk_dwarf_file *dwarf)
{
    if (!dwarf->dwarf)
        return NULL;
    PK_CLEANUP(pk_cfi_destroy_at) struct pk_cfi *cfi = PK_NEW(struct pk_cfi);
    cfi->identity = dwarf->file->header.e_ident;
    /* libdw takes the section under any of several names. */
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(dwarf->file, &section);) {
        if (section.header.sh_type == SHT_NOBITS || section.header.sh_type == SHT_RELA ||
            !strstr(section.name, "debug_frame"))
            continue;
        cfi->entries = pk_section_data(section.handle);
        pk_map_clear(&cfi->cies);
        if (cfi->entries && cfi->entries->d_buf && !check_all(cfi))
            return NULL;
    }
    cfi->handle = dwarf_getcfi(dwarf->dwarf);
    return PK_TAKE(cfi);
}

void pk_cfi_destroy(struct pk_cfi *cfi)
{
    if (!cfi)
        return;
    if (cfi->is_eh_frame)
        dwarf_cfi_end(cfi->handle);
    pk_map_deinit(&cfi->cies);
    pk_map_deinit(&cfi->fdes);
    free(cfi);
}

Dwarf_Frame *pk_cfi_frame(struct pk_cfi *cfi, uint64_t address)
{
    if (!cfi || (cfi->index.count && !check_entry_for(cfi, address)))
        return NULL;
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    Dwarf_Frame *frame;
    return PK_CHECK_MEMORY(dwarf_cfi_addrframe(cfi->handle, address, &frame) == 0) ? frame : NULL;
}
