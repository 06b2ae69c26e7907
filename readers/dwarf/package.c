#include "readers/dwarf/package.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "format/command/library.h"
#include "format/support/cursor.h"
#include "format/support/source.h"
#include "readers/elf/image.h"

/* The columns of the index. GNU's for DWARF 4 has the same numbers, but no range lists. */
enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8,
};

struct joined {
    pk_u8_vec image;
    Elf *elf;
    Dwarf *dwarf;
};

struct pk_package {
    struct pk_dwarf_file file;
    const struct pk_dwarf_file *main;
    uint32_t column_count, unit_count, slot_count;
    struct pk_cursor ids, rows, columns, offsets, sizes; /* the tables of .debug_cu_index */
    PK_VEC(struct joined) joined;
    size_t unit_bytes;
};

struct unit_header {
    uint64_t id;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
};

/* ---- The index ---- */

static bool read_index(struct pk_package *package)
{
    struct pk_bytes bytes = pk_dwarf_file_section(&package->file, "cu_index");
    struct pk_cursor index = pk_cursor_over(bytes.data, bytes.size, 0);
    uint32_t version = pk_cursor_u32(&index);
    package->column_count = pk_cursor_u32(&index);
    package->unit_count = pk_cursor_u32(&index);
    package->slot_count = pk_cursor_u32(&index);
    uint64_t row_bytes = package->column_count * (uint64_t)sizeof(uint32_t);
    package->ids = pk_cursor_split(&index, package->slot_count * (uint64_t)sizeof(uint64_t));
    package->rows = pk_cursor_split(&index, package->slot_count * (uint64_t)sizeof(uint32_t));
    package->columns = pk_cursor_split(&index, row_bytes);
    package->offsets = pk_cursor_split(&index, row_bytes * package->unit_count);
    package->sizes = pk_cursor_split(&index, row_bytes * package->unit_count);
    return !index.failed && (version == 2 || version == 5);
}

static uint32_t u32_at(struct pk_cursor table, uint64_t index)
{
    pk_cursor_array(&table, index, sizeof(uint32_t));
    return pk_cursor_u32(&table);
}

/* Rows count from 1; 0 is none. */
static uint32_t row_of(const struct pk_package *package, uint64_t id)
{
    uint64_t mask = package->slot_count - 1;
    uint64_t slot = id & mask;
    for (uint32_t tries = 0; tries < package->slot_count; tries++) {
        struct pk_cursor ids = package->ids;
        pk_cursor_array(&ids, slot, sizeof id);
        uint32_t row = u32_at(package->rows, slot);
        if (!row || pk_cursor_u64(&ids) == id)
            return row <= package->unit_count ? row : 0;
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    return 0;
}

static struct pk_bytes part_of(const struct pk_package *package, uint32_t row, enum column wanted,
                               const char *suffix)
{
    struct pk_bytes section = pk_dwarf_file_section(&package->file, suffix);
    for (uint32_t column = 0; column < package->column_count; column++) {
        if (u32_at(package->columns, column) != wanted)
            continue;
        uint64_t cell = (uint64_t)(row - 1) * package->column_count + column;
        uint64_t offset = u32_at(package->offsets, cell);
        uint64_t size = u32_at(package->sizes, cell);
        if (offset + size <= section.size)
            return (struct pk_bytes){section.data + offset, size};
    }
    return (struct pk_bytes){"", 0};
}

/* ---- One unit as a .dwo file ---- */

static void append_number(pk_u8_vec *bytes, uint64_t value, size_t size)
{
    pk_vec_append(bytes, (const uint8_t *)&value, PK_MIN(size, sizeof value));
}

static struct pk_bytes bytes_of(const pk_u8_vec *bytes)
{
    return (struct pk_bytes){(const char *)bytes->items, bytes->count};
}

/* All units share one table of strings, which can be most of the package. */
static void gather_strings(const struct pk_package *package, uint32_t row,
                           const struct unit_header *unit, pk_u8_vec *offsets, pk_u8_vec *strings)
{
    struct pk_bytes all = pk_dwarf_file_section(&package->file, "str.dwo");
    struct pk_bytes part = part_of(package, row, COLUMN_STR_OFFSETS, "str_offsets.dwo");
    size_t at = unit->version < 5 ? 0 : PK_MIN(part.size, 2 * (size_t)unit->offset_size);
    pk_vec_append(offsets, (const uint8_t *)part.data, at);
    for (; part.size - at >= unit->offset_size; at += unit->offset_size) {
        uint64_t offset = 0;
        memcpy(&offset, part.data + at, unit->offset_size);
        append_number(offsets, strings->count, unit->offset_size);
        if (offset < all.size && strings->count <= all.size)
            pk_vec_append(strings, (const uint8_t *)all.data + offset,
                          strnlen(all.data + offset, all.size - offset));
        pk_vec_push(strings, 0);
    }
}

/* Returns a descriptor, or -1. */
static int extract(struct pk_package *package, uint32_t row, const struct unit_header *unit)
{
    PK_CLEANUP(pk_vec_free) pk_u8_vec offsets = {0};
    PK_CLEANUP(pk_vec_free) pk_u8_vec strings = {0};
    PK_CLEANUP(pk_vec_free) pk_u8_vec image = {0};
    gather_strings(package, row, unit, &offsets, &strings);
    const struct pk_image_section sections[] = {
        {".debug_info.dwo", .bytes = part_of(package, row, COLUMN_INFO, "info.dwo")},
        {".debug_abbrev.dwo", .bytes = part_of(package, row, COLUMN_ABBREV, "abbrev.dwo")},
        {".debug_rnglists.dwo", .bytes = part_of(package, row, COLUMN_RNGLISTS, "rnglists.dwo")},
        {".debug_str_offsets.dwo", .bytes = bytes_of(&offsets)},
        {".debug_str.dwo", .bytes = bytes_of(&strings)},
    };
    pk_elf_image_write(&image, package->file.file->header.e_machine, sections, PK_COUNT(sections));
    package->unit_bytes += image.count;
    int fd = memfd_create("pk-unit", MFD_CLOEXEC);
    if (fd < 0 || pk_write_all(fd, image.items, image.count) == 0)
        return fd;
    close(fd);
    return -1;
}

/* ---- A skeleton that names that file ---- */

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

#define TWO_BYTE_CODE(code) (((code)&0x7f) | 0x80), ((code) >> 7)

static const uint8_t SKELETON_ABBREV[] = {1,
                                          DW_TAG_compile_unit,
                                          DW_CHILDREN_no, /* */
                                          TWO_BYTE_CODE(DW_AT_GNU_dwo_name),
                                          DW_FORM_string, /* */
                                          TWO_BYTE_CODE(DW_AT_GNU_dwo_id),
                                          DW_FORM_data8, /* */
                                          TWO_BYTE_CODE(DW_AT_GNU_addr_base),
                                          DW_FORM_data8, /* */
                                          TWO_BYTE_CODE(DW_AT_GNU_ranges_base),
                                          DW_FORM_data8, /* */
                                          DW_AT_low_pc,
                                          DW_FORM_addr, /* */
                                          0,
                                          0,
                                          0};

/* In GNU's form for DWARF 4, which libdw joins to a unit of either version. */
static void write_skeleton(pk_u8_vec *info, Dwarf_Die *original, const struct unit_header *unit,
                           const char *path)
{
    Dwarf_Addr base = 0;
    dwarf_lowpc(original, &base);
    append_number(info, 0, sizeof(uint32_t)); /* length */
    append_number(info, 4, sizeof(uint16_t)); /* version */
    append_number(info, 0, sizeof(uint32_t)); /* offset of the abbreviations */
    pk_vec_push(info, unit->address_size);
    pk_vec_push(info, SKELETON_ABBREV[0]);
    pk_vec_append(info, (const uint8_t *)path, strlen(path) + 1);
    append_number(info, unit->id, sizeof(uint64_t));
    append_number(info,
                  number_of(original, DW_AT_addr_base) ?: number_of(original, DW_AT_GNU_addr_base),
                  sizeof(uint64_t));
    append_number(info, number_of(original, DW_AT_GNU_ranges_base), sizeof(uint64_t));
    append_number(info, base, unit->address_size);
    uint32_t length = (uint32_t)(info->count - sizeof length);
    memcpy(info->items, &length, sizeof length);
}

/* Its tables of addresses are the program's own, which are too large to copy for each unit. */
static struct joined open_skeleton(const struct pk_package *package, const pk_u8_vec *info)
{
    static const char *const borrowed[] = {"addr", "ranges"};
    const struct pk_image_section sections[] = {
        {".debug_addr", .bytes = {"", 1}},
        {".debug_ranges", .bytes = {"", 1}},
        {".debug_info", .bytes = bytes_of(info)},
        {".debug_abbrev", .bytes = {(const char *)SKELETON_ABBREV, sizeof SKELETON_ABBREV}},
    };
    struct joined joined = {0};
    pk_elf_image_write(&joined.image, package->file.file->header.e_machine, sections,
                       PK_COUNT(sections));
    joined.elf = PK_CHECK_MEMORY(elf_memory((char *)joined.image.items, joined.image.count));
    for (size_t i = 0; joined.elf && i < PK_COUNT(borrowed); i++)
        pk_section_replace_data(elf_getscn(joined.elf, i + 1),
                                pk_dwarf_file_section(package->main, borrowed[i]));
    joined.dwarf =
        joined.elf ? PK_CHECK_MEMORY(dwarf_begin_elf(joined.elf, DWARF_C_READ, NULL)) : NULL;
    return joined;
}

/* ---- The package ---- */

struct pk_package *pk_package_create(const struct pk_elf_file *file,
                                     const struct pk_dwarf_file *main)
{
    if (!file || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    struct pk_package *package = PK_NEW(struct pk_package);
    package->main = main;
    pk_dwarf_file_open(&package->file, file, PK_DWARF_AS_PACKAGE);
    if (package->file.file && read_index(package))
        return package;
    pk_package_destroy(package);
    return NULL;
}

void pk_package_destroy(struct pk_package *package)
{
    if (!package)
        return;
    pk_vec_each(joined, &package->joined) {
        dwarf_end(joined->dwarf);
        elf_end(joined->elf);
        pk_vec_free(&joined->image);
    }
    pk_vec_free(&package->joined);
    pk_dwarf_file_close(&package->file);
    free(package);
}

bool pk_package_find(struct pk_package *package, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    struct unit_header unit;
    if (pk_elf_file_is_stale(package->file.file) ||
        dwarf_cu_info(skeleton->cu, &unit.version, NULL, NULL, NULL, &unit.id, &unit.address_size,
                      &unit.offset_size) != 0)
        return false;
    uint32_t row = row_of(package, unit.id);
    PK_AUTO_CLOSE int fd = row ? extract(package, row, &unit) : -1;
    if (fd < 0 || pk_elf_file_is_stale(package->file.file))
        return false;
    PK_AUTO_FREE char *path = pk_format("/proc/self/fd/%d", fd);
    PK_CLEANUP(pk_vec_free) pk_u8_vec info = {0};
    write_skeleton(&info, skeleton, &unit, path);
    struct joined joined = open_skeleton(package, &info);
    pk_vec_push(&package->joined, joined);
    if (!joined.dwarf)
        return false;
    dwarf_new_oom_handler(joined.dwarf, pk_out_of_memory);
    Dwarf_CU *cu;
    return PK_CHECK_MEMORY(dwarf_get_units(joined.dwarf, NULL, &cu, NULL, NULL, NULL, split) == 0 &&
                           split->addr);
}

size_t pk_package_shrink(const struct pk_package *package)
{
    return package ? pk_dwarf_file_shrink(&package->file) + package->unit_bytes : 0;
}
