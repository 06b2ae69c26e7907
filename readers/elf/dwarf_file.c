#include "readers/elf/dwarf_file.h"

#include <libdeflate.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_COMPRESSION_RATIO = 1024,
};

static bool is_needed(const char *name, enum pk_dwarf_use use)
{
    static const char *const for_lines[] = {"info", "abbrev",      "line",   "line_str", "str",
                                            "addr", "str_offsets", "ranges", "rnglists", "types"};
    if (use == PK_DWARF_FOR_UNWINDING)
        return strcmp(name, "frame") == 0;
    for (size_t i = 0; i < PK_COUNT(for_lines); i++)
        if (strcmp(name, for_lines[i]) == 0)
            return true;
    return false;
}

static bool decompress(uint32_t method, struct pk_bytes packed, void *buffer, size_t size)
{
    if (method == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(buffer, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    pk_must(inflater);
    bool done = method == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(inflater, packed.data, packed.size, buffer, size,
                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

/* libelf would do this with zlib, at a third of the speed, and it does not know zstd. */
static bool inflate_section(struct pk_dwarf_file *dwarf, struct pk_section *section)
{
    GElf_Chdr header;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !gelf_getchdr(section->handle, &header) ||
        header.ch_size / MAX_COMPRESSION_RATIO > data->d_size)
        return false;
    size_t header_size = gelf_fsize(dwarf->file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct pk_bytes packed = {(char *)data->d_buf + header_size, data->d_size - header_size};
    void *buffer = malloc(header.ch_size);
    pk_vec_push(&dwarf->inflated, buffer);
    if (!buffer || !decompress(header.ch_type, packed, buffer, header.ch_size))
        return false;
    *data = (Elf_Data){buffer, ELF_T_BYTE, data->d_version, header.ch_size, 0, 1};
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return true;
}

/* Whether libdw should see the section. It would open the file that a dwz link names, unchecked. */
static bool prepare_section(struct pk_dwarf_file *dwarf, struct pk_section *section,
                            enum pk_dwarf_use use)
{
    const char *stem = strstr(section->name, "debug_");
    if (!stem)
        return strcmp(section->name, ".gnu_debugaltlink") != 0;
    return is_needed(stem + strlen("debug_"), use) &&
           (!(section->header.sh_flags & SHF_COMPRESSED) || inflate_section(dwarf, section));
}

void pk_dwarf_file_open(struct pk_dwarf_file *dwarf, const struct pk_elf_file *file,
                        enum pk_dwarf_use use)
{
    dwarf->file = file ? pk_elf_file_reopen(file) : NULL;
    if (!dwarf->file)
        return;
    /* libdw loads every debug section that has contents. These headers are the handle's copy. */
    for (struct pk_section section = {0}; pk_elf_file_next_section(dwarf->file, &section);) {
        if (!prepare_section(dwarf, &section, use))
            section.header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section.handle, &section.header);
    }
    dwarf->dwarf = dwarf_begin_elf(dwarf->file->elf, DWARF_C_READ, NULL);
    if (pk_elf_file_was_rewritten(dwarf->file))
        pk_dwarf_file_close(dwarf);
}

void pk_dwarf_file_close(struct pk_dwarf_file *dwarf)
{
    dwarf_end(dwarf->dwarf);
    pk_elf_file_close(dwarf->file);
    pk_vec_each(buffer, &dwarf->inflated)
        free(*buffer);
    pk_vec_free(&dwarf->inflated);
    *dwarf = (struct pk_dwarf_file){0};
}
