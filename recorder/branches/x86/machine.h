/* The state of an interpreted thread, and access to an instruction's operands. */
#pragma once

#include <sys/user.h>

#include "recorder/branches/memory/pages.h"
#include "recorder/branches/x86/instruction.h"

/* The flags as `lahf; seto %al` leaves them in AX. */
enum pk_x86_flag {
    PK_X86_OF = 1,
    PK_X86_CF = 1 << 8,
    PK_X86_PF = 1 << 10,
    PK_X86_AF = 1 << 12,
    PK_X86_ZF = 1 << 14,
    PK_X86_SF = 1 << 15,
};

enum {
    PK_X86_LANE = 16,
    PK_X86_WIDEST = 64,
};

typedef long long pk_x86_lane __attribute__((vector_size(PK_X86_LANE)));

union pk_x86_vector {
    uint8_t bytes[PK_X86_WIDEST];
    uint64_t words[PK_X86_WIDEST / sizeof(uint64_t)];
    pk_x86_lane lanes[PK_X86_WIDEST / PK_X86_LANE];
};

struct pk_x86_machine {
    uint64_t registers[PK_X86_REGISTER_COUNT];
    uint16_t flags;
    bool backwards; /* the direction flag */
    uint64_t masks[8];
    union pk_x86_vector vectors[32];
    _Alignas(16) struct user_fpregs_struct fpu; /* x87 and MXCSR */

    struct pk_pages *pages;
    uint64_t address; /* of the running instruction's memory operand */
    uint8_t branch;   /* the PERF_BR_* type of the branch that it took, or 0 */
    /* Once this is set, all else is meaningless, so an action need not stop at a failed access. */
    enum pk_burst_end end;
};

void pk_x86_machine_load(struct pk_x86_machine *machine, const struct user_regs_struct *registers);

/* All the rest, from a tracee of the calling thread. False if it has been killed. */
bool pk_x86_machine_load_vectors(struct pk_x86_machine *machine, int32_t tid);

static inline void pk_x86_end(struct pk_x86_machine *machine, enum pk_burst_end end)
{
    if (!machine->end)
        machine->end = end;
}

static inline void pk_x86_access(struct pk_x86_machine *machine, uint64_t address, void *buffer,
                                 size_t size, enum pk_right right)
{
    pk_x86_end(machine, pk_pages_access(machine->pages, address, buffer, size, right));
}

/* ---- Numbers of 1, 2, 4 or 8 bytes ---- */

static inline uint64_t pk_x86_truncate(uint64_t value, unsigned size)
{
    return value & UINT64_MAX >> (64 - 8 * size);
}

static inline int64_t pk_x86_extend(uint64_t value, unsigned size)
{
    return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline uint64_t pk_x86_load(struct pk_x86_machine *machine, uint64_t address, unsigned size)
{
    const uint8_t *bytes = pk_pages_at_hand(machine->pages, address, sizeof(uint64_t), PK_MAY_READ);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    else
        pk_x86_access(machine, address, &value, size, PK_MAY_READ);
    return pk_x86_truncate(value, size);
}

static inline void pk_x86_store(struct pk_x86_machine *machine, uint64_t address, unsigned size,
                                uint64_t value)
{
    uint8_t *bytes = pk_pages_at_hand(machine->pages, address, sizeof value, PK_MAY_WRITE);
    if (!bytes) {
        pk_x86_access(machine, address, &value, size, PK_MAY_WRITE);
        return;
    }
    uint64_t old;
    memcpy(&old, bytes, sizeof old);
    old ^= pk_x86_truncate(old ^ value, size);
    memcpy(bytes, &old, sizeof old);
}

static inline void pk_x86_set_register(struct pk_x86_machine *machine, unsigned index,
                                       unsigned size, uint64_t value)
{
    uint64_t old = size < sizeof(uint32_t) ? machine->registers[index] : 0;
    machine->registers[index] = old ^ pk_x86_truncate(old ^ value, size);
}

/* An immediate is sign-extended, and all else zero-extended. */
static inline uint64_t pk_x86_read(struct pk_x86_machine *machine,
                                   const struct pk_x86_instruction *in, unsigned which)
{
    struct pk_x86_operand operand = in->operands[which];
    if (operand.kind == PK_X86_GENERAL)
        return pk_x86_truncate(machine->registers[operand.index], operand.size);
    if (operand.kind == PK_X86_IMMEDIATE)
        return (uint64_t)in->immediate;
    if (operand.kind == PK_X86_MEMORY)
        return pk_x86_load(machine, machine->address, operand.size);
    return operand.kind == PK_X86_MASK ? machine->masks[operand.index]
                                       : machine->registers[operand.index] >> 8 & 0xff;
}

static inline void pk_x86_write(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                                unsigned which, uint64_t value)
{
    struct pk_x86_operand operand = in->operands[which];
    if (operand.kind == PK_X86_GENERAL)
        pk_x86_set_register(machine, operand.index, operand.size, value);
    else if (operand.kind == PK_X86_MEMORY)
        pk_x86_store(machine, machine->address, operand.size, value);
    else if (operand.kind == PK_X86_MASK)
        machine->masks[operand.index] = value;
    else
        ((uint8_t *)&machine->registers[operand.index])[1] = (uint8_t)value;
}

/* Sets the flags as CMP does. */
void pk_x86_compare(struct pk_x86_machine *machine, unsigned size, uint64_t first, uint64_t second);

/* Whether the condition in the low four bits of an opcode holds. */
static inline bool pk_x86_holds(const struct pk_x86_machine *machine, unsigned opcode)
{
    /* The last two take OF's place to mean that SF differs from it. */
    static const uint16_t tested[] = {
        PK_X86_OF, PK_X86_CF, PK_X86_ZF, PK_X86_CF | PK_X86_ZF,
        PK_X86_SF, PK_X86_PF, PK_X86_OF, PK_X86_OF | PK_X86_ZF,
    };
    unsigned test = opcode >> 1 & 7, flags = machine->flags;
    flags ^= flags >> 15 & (test >= 6);
    return !!(flags & tested[test]) != (opcode & 1);
}

/* Makes a row of a table for each condition. */
/* clang-format off */
#define PK_X86_CONDITION(prefix, name, run) \
    PK_X86_ROW(prefix##name, run) PK_X86_ROW(prefix##N##name, run)
#define PK_X86_CONDITIONS(prefix, run) \
    PK_X86_CONDITION(prefix, O, run) PK_X86_CONDITION(prefix, B, run) \
    PK_X86_CONDITION(prefix, Z, run) PK_X86_CONDITION(prefix, BE, run) \
    PK_X86_CONDITION(prefix, S, run) PK_X86_CONDITION(prefix, P, run) \
    PK_X86_CONDITION(prefix, L, run) PK_X86_CONDITION(prefix, LE, run)
/* clang-format on */

/* ---- Vectors ---- */

/* These two take general registers too. What is read is padded with zeros. */
void pk_x86_read_vector(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                        unsigned which, union pk_x86_vector *value);

/* To the first operand, under the write mask. A mask register takes each element's sign. */
void pk_x86_write_vector(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                         const union pk_x86_vector *value);

/* A bit for each element of the first `size` bytes. */
uint64_t pk_x86_signs(const union pk_x86_vector *value, unsigned size, unsigned element);
