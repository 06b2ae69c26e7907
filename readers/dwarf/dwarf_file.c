#include "readers/dwarf/dwarf_file.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include "format/command/jobs.h"
#include "format/command/library.h"
#include "readers/elf/relocatable.h"

enum {
    NOT_COMPRESSED = 0,     /* but copied all the same, to be relocated */
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_COMPRESSION_RATIO = 1024,
    USUAL_RATIO = 4, /* of compression; a size that a header claims is not yet known to be true */
};

struct packed_section {
    struct pk_elf_section section;
    GElf_Chdr header;
    struct pk_bytes packed;
    void *buffer; /* NULL until it is inflated */
};
typedef PK_VEC(struct packed_section) packed_vec;

static bool is_needed(const char *name, enum pk_dwarf_use use)
{
    static const char *const for_lines[] = {"info", "abbrev",      "line",   "line_str", "str",
                                            "addr", "str_offsets", "ranges", "rnglists", "types"};
    if (use == PK_DWARF_AS_PACKAGE)
        return strncmp(name, "loc", strlen("loc")) != 0;
    if (use == PK_DWARF_FOR_UNWINDING)
        return strcmp(name, "frame") == 0;
    for (size_t i = 0; i < PK_COUNT(for_lines); i++)
        if (strcmp(name, for_lines[i]) == 0)
            return true;
    return false;
}

static bool decompress(uint32_t method, struct pk_bytes packed, void *buffer, size_t size)
{
    if (method == NOT_COMPRESSED)
        return packed.size == size && memcpy(buffer, packed.data, size);
    if (method == COMPRESSED_BY_ZSTD)
        return PK_CHECK_MEMORY(ZSTD_decompress(buffer, size, packed.data, packed.size) == size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    pk_must(inflater);
    bool done = method == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(inflater, packed.data, packed.size, buffer, size,
                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

/* libelf would do this with zlib, at a third of the speed, and it does not know zstd. */
static void inflate(struct packed_section *section)
{
    size_t size = section->header.ch_size;
    /* Unlike malloc, this may fail without ending the command. */
    void *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return;
    pk_prefault(buffer, PK_MIN(size, USUAL_RATIO * section->packed.size));
    if (decompress(section->header.ch_type, section->packed, buffer, size))
        section->buffer = buffer;
    else
        munmap(buffer, size);
}

static void inflate_one(void *sections, size_t index, size_t core)
{
    (void)core;
    inflate(&((packed_vec *)sections)->items[index]);
}

static int compare_size_falling(const void *a, const void *b)
{
    return PK_COMPARE(((const struct packed_section *)b)->header.ch_size,
                      ((const struct packed_section *)a)->header.ch_size);
}

/* libdw loads every debug section that has contents. This header is the handle's own copy. */
static void hide(struct pk_elf_section *section)
{
    section->header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section->handle, &section->header);
}

void pk_section_replace_data(Elf_Scn *handle, struct pk_bytes bytes)
{
    /* libdw asks for one or the other, depending on its version. */
    Elf_Data *forms[] = {pk_section_data(handle), elf_rawdata(handle, NULL)};
    for (size_t i = 0; i < PK_COUNT(forms); i++)
        if (forms[i])
            *forms[i] = (Elf_Data){(void *)bytes.data, ELF_T_BYTE, EV_CURRENT, bytes.size, 0, 1};
}

static void install(struct pk_dwarf_file *dwarf, struct packed_section *packed)
{
    struct pk_elf_section *section = &packed->section;
    if (!packed->buffer) {
        hide(section);
        return;
    }
    size_t size = packed->header.ch_size;
    pk_vec_push(&dwarf->inflated, (struct pk_bytes){packed->buffer, size});
    dwarf->inflated_bytes += size;
    if (dwarf->file->header.e_type == ET_REL)
        pk_relocate(dwarf->file, section, packed->buffer, size);
    pk_section_replace_data(section->handle, (struct pk_bytes){packed->buffer, size});
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section->handle, &section->header);
}

static bool add_packed(packed_vec *sections, const struct pk_elf_file *file,
                       const struct pk_elf_section *section)
{
    struct packed_section packed = {.section = *section};
    const Elf_Data *data = pk_section_data(section->handle);
    if (!data || !data->d_buf)
        return false;
    packed.header.ch_size = data->d_size;
    bool is_compressed = section->header.sh_flags & SHF_COMPRESSED;
    if (is_compressed && (!gelf_getchdr(section->handle, &packed.header) ||
                          packed.header.ch_size / MAX_COMPRESSION_RATIO > data->d_size))
        return false;
    size_t header_size = is_compressed ? gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT) : 0;
    packed.packed =
        (struct pk_bytes){(char *)data->d_buf + header_size, data->d_size - header_size};
    pk_vec_push(sections, packed);
    return true;
}

static void prepare_sections(struct pk_dwarf_file *dwarf, enum pk_dwarf_use use)
{
    PK_CLEANUP(pk_vec_free) packed_vec packed = {0};
    for (struct pk_elf_section section = {0}; pk_elf_file_next_section(dwarf->file, &section);) {
        const char *stem =
            section.header.sh_type == SHT_RELA ? NULL : strstr(section.name, "debug_");
        /* libdw would open the file that a dwz link names, unchecked. */
        bool is_shown = stem ? is_needed(stem + strlen("debug_"), use)
                             : strcmp(section.name, ".gnu_debugaltlink") != 0;
        if (is_shown && stem &&
            (section.header.sh_flags & SHF_COMPRESSED || dwarf->file->header.e_type == ET_REL))
            is_shown = add_packed(&packed, dwarf->file, &section);
        if (!is_shown)
            hide(&section);
    }
    pk_vec_sort(&packed, compare_size_falling);
    pk_for_each(packed.count, inflate_one, &packed);
    pk_vec_each(section, &packed)
        install(dwarf, section);
    pk_elf_file_release_pages(dwarf->file);
}

static Dwarf *begin(const struct pk_elf_file *file)
{
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    return PK_CHECK_MEMORY(dwarf_begin_elf(file->elf, DWARF_C_READ, NULL));
}

void pk_dwarf_file_open(struct pk_dwarf_file *dwarf, const struct pk_elf_file *file,
                        enum pk_dwarf_use use)
{
    dwarf->file = file ? pk_elf_file_reopen(file) : NULL;
    if (!dwarf->file || pk_elf_file_is_stale(dwarf->file))
        return;
    prepare_sections(dwarf, use);
    if (use == PK_DWARF_AS_PACKAGE)
        return;
    dwarf->dwarf = begin(dwarf->file);
    /* libdw passes over some failed allocations. One that malloc() got round does not recur. */
    if (errno == ENOMEM) {
        dwarf_end(dwarf->dwarf);
        dwarf->dwarf = begin(dwarf->file);
        pk_must(errno != ENOMEM);
    }
    if (dwarf->dwarf)
        dwarf_new_oom_handler(dwarf->dwarf, pk_out_of_memory);
}

void pk_dwarf_file_close(struct pk_dwarf_file *dwarf)
{
    dwarf_end(dwarf->dwarf);
    pk_elf_file_close(dwarf->file);
    pk_vec_each(buffer, &dwarf->inflated)
        munmap((void *)buffer->data, buffer->size);
    pk_vec_free(&dwarf->inflated);
    *dwarf = (struct pk_dwarf_file){0};
}

struct pk_bytes pk_dwarf_file_section(const struct pk_dwarf_file *dwarf, const char *suffix)
{
    /* libdw has inflated a .zdebug section in place. */
    struct pk_elf_section section;
    const Elf_Data *data = pk_elf_file_dwarf_section(dwarf->file, suffix, &section)
                               ? pk_section_data(section.handle)
                               : NULL;
    return data && data->d_buf ? (struct pk_bytes){data->d_buf, data->d_size}
                               : (struct pk_bytes){"", 0};
}

size_t pk_dwarf_file_shrink(const struct pk_dwarf_file *dwarf)
{
    pk_elf_file_release_pages(dwarf->file);
    return dwarf->inflated_bytes;
}
