/* Kernel code that is in no file, such as BPF programs, as of the record being decoded. */
#pragma once

#include "format/support/vec.h"
#include "readers/elf/symbols.h"

/* By rising address, without overlap. It owns the names. Zeroed, it is empty. */
typedef PK_VEC(struct pk_function) pk_declared_code;

void pk_declared_code_deinit(pk_declared_code *code);

/* Replaces whatever overlaps it. With a NULL name, nothing is there any more. */
void pk_declared_code_set(pk_declared_code *code, uint64_t start, uint32_t size, const char *name);

/* Its size is 0 if there is none. The name lasts until the next change. */
struct pk_function pk_declared_code_find(const pk_declared_code *code, uint64_t address);
