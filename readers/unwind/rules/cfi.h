/*
 * A table of call frame information. libdw makes room for any register that an entry names, and
 * again for each state that it remembers, so an entry is checked before libdw runs it.
 */
#pragma once

#include "readers/dwarf/dwarf_file.h"

struct pk_cfi;

/* Each gives NULL when there is no such table, or none that can be used. The file must outlive it.
 */
struct pk_cfi *pk_cfi_of_eh_frame(const struct pk_elf_file *file);
struct pk_cfi *pk_cfi_of_debug_frame(const struct pk_dwarf_file *dwarf);
void pk_cfi_destroy(struct pk_cfi *cfi);

/* The rules at a link-time address, for the caller to free; or NULL. `cfi` may be NULL. */
Dwarf_Frame *pk_cfi_frame(struct pk_cfi *cfi, uint64_t address);
