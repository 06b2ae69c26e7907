/* A thread's registers under their DWARF numbers, and the copy of its stack. */
#pragma once

#include <string.h>

#include "format/support/memory.h"

enum {
    PK_REGISTER_COUNT = 33,
    PK_MAX_SAVED_REGISTERS = 12,
    PK_NO_REGISTER = 0xff,
};

struct pk_architecture {
    uint16_t machine;
    uint8_t register_count;
    uint8_t sp, fp, pc;
    uint8_t link; /* holds the return address on entry, or PK_NO_REGISTER when the stack does */
    uint8_t saved_count;
    uint8_t saved[PK_MAX_SAVED_REGISTERS]; /* what a call preserves; the return column is last */
    uint8_t of_perf[PK_REGISTER_COUNT];    /* by perf's number */
    uint64_t perf_mask;
};

/* NULL for a machine that cannot be unwound. */
const struct pk_architecture *pk_architecture_of(uint16_t machine);

struct pk_registers {
    uint64_t known; /* a bit for each */
    uint64_t values[PK_REGISTER_COUNT];
};

static inline bool pk_register_get(const struct pk_registers *registers, uint64_t number,
                                   uint64_t *value)
{
    if (number >= PK_REGISTER_COUNT || !(registers->known >> number & 1))
        return false;
    *value = registers->values[number];
    return true;
}

static inline void pk_register_set(struct pk_registers *registers, unsigned number, uint64_t value)
{
    registers->known |= UINT64_C(1) << number;
    registers->values[number] = value;
}

static inline void pk_register_forget(struct pk_registers *registers, unsigned number)
{
    registers->known &= ~(UINT64_C(1) << number);
}

struct pk_stack_copy {
    uint64_t address;
    struct pk_bytes bytes;
    bool is_narrow; /* its words have 32 bits */
};

static inline size_t pk_stack_word_size(const struct pk_stack_copy *stack)
{
    return stack->is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
}

static inline bool pk_stack_read(const struct pk_stack_copy *stack, uint64_t address,
                                 uint64_t *value)
{
    uint64_t offset = address - stack->address;
    if (offset > stack->bytes.size || stack->bytes.size - offset < pk_stack_word_size(stack))
        return false;
    uint32_t narrow;
    if (__builtin_expect(stack->is_narrow, 0))
        *value = *(uint32_t *)memcpy(&narrow, stack->bytes.data + offset, sizeof narrow);
    else
        memcpy(value, stack->bytes.data + offset, sizeof *value);
    return true;
}
