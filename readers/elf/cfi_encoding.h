/* The addresses in call frame information. libdw steps through entries, but leaves these encoded.
 */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "format/support/cursor.h"

enum {
    PK_CFI_FORMAT = 0x0f, /* the bits of an encoding that give the size and sign */
    PK_CFI_BASE = 0x70,   /* and those that say what the value counts from */
};

/* The value without its base. Fails the cursor for an encoding that has no fixed size. */
static inline uint64_t pk_cfi_read(struct pk_cursor *cursor, unsigned encoding, bool is_64_bit)
{
    switch ((encoding & PK_CFI_BASE) == DW_EH_PE_aligned ? DW_EH_PE_omit
                                                         : encoding & PK_CFI_FORMAT) {
    case DW_EH_PE_absptr:
        return is_64_bit ? pk_cursor_u64(cursor) : pk_cursor_u32(cursor);
    case DW_EH_PE_udata2:
        return pk_cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)pk_cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return pk_cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)pk_cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return pk_cursor_u64(cursor);
    default:
        pk_cursor_fail(cursor);
        return 0;
    }
}

/* How the entries of this CIE give addresses; DW_EH_PE_omit when that cannot be told. */
static inline unsigned pk_cfi_address_encoding(const Dwarf_CIE *cie, bool is_64_bit)
{
    struct pk_cursor data = pk_cursor_over(cie->augmentation_data, cie->augmentation_data_size, 0);
    unsigned encoding = DW_EH_PE_absptr;
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            encoding = pk_cursor_u8(&data);
        if (*letter == 'L')
            pk_cursor_u8(&data);
        if (*letter == 'P')
            pk_cfi_read(&data, pk_cursor_u8(&data), is_64_bit);
    }
    return data.failed ? DW_EH_PE_omit : encoding;
}
