/* Wraps sections in an ELF file in memory, since libdw reads nothing else. */
#pragma once

#include "format/pkd.h"
#include "format/support/vec.h"

struct pk_image_section {
    const char *name;
    uint64_t address;
    struct pk_bytes bytes;
};

/* Fills an empty `image` with a 64-bit, little-endian file. The sections are numbered from 1. */
void pk_elf_image_write(pk_u8_vec *image, uint16_t machine, const struct pk_image_section *sections,
                        size_t count);
