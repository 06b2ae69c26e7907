#include "readers/elf/image.h"

#include <assert.h>
#include <elf.h>

void pk_elf_image_write(pk_u8_vec *image, uint16_t machine, const struct pk_image_section *sections,
                        size_t count)
{
    assert(!image->count);
    size_t header_count = count + 2; /* with the null section, and that of the names */
    PK_AUTO_FREE Elf64_Shdr *headers = pk_alloc(header_count, sizeof *headers);
    pk_vec_extend(image, sizeof(Elf64_Ehdr) + header_count * sizeof *headers);
    size_t names_at = image->count;
    pk_vec_push(image, 0);
    for (size_t i = 0; i < count; i++) {
        headers[i + 1].sh_name = (Elf64_Word)(image->count - names_at);
        pk_vec_append(image, (const uint8_t *)sections[i].name, strlen(sections[i].name) + 1);
    }
    headers[count + 1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = image->count - names_at};
    for (size_t i = 0; i < count; i++) {
        headers[i + 1] =
            (Elf64_Shdr){headers[i + 1].sh_name, SHT_PROGBITS, .sh_addr = sections[i].address,
                         .sh_offset = image->count, .sh_size = sections[i].bytes.size};
        pk_vec_append(image, (const uint8_t *)sections[i].bytes.data, sections[i].bytes.size);
    }
    const Elf64_Ehdr header = {
        {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof *headers,
        .e_shnum = (Elf64_Half)header_count,
        .e_shstrndx = (Elf64_Half)(count + 1),
    };
    memcpy(mempcpy(image->items, &header, sizeof header), headers, header_count * sizeof *headers);
}
