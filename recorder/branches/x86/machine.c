#include "recorder/branches/x86/machine.h"

#include <cpuid.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    DIRECTION_FLAG = 1 << 10,
    OVERFLOW_SHIFT = 11,
    LEGACY_VECTORS = 16,
    /* XSAVE's parts. The CPU says where each lies. */
    XSAVE_LEAF = 0xd,
    PART_YMM_UPPER = 2,
    PART_MASKS = 5,
    PART_ZMM_UPPER = 6,
    PART_ZMM_LATER = 7,
    PARTS_IN_USE_AT = 512,
    XSAVE_SIZE = 2688, /* up to the end of those */
};

/* ---- Loading ---- */

/* CPUID traps in a virtual machine, so it is asked once. */
static size_t part_offset(unsigned part)
{
    static _Thread_local unsigned offsets[PART_ZMM_LATER + 1];
    unsigned size, unused;
    if (!offsets[part])
        __cpuid_count(XSAVE_LEAF, part, size, offsets[part], unused, unused);
    return offsets[part];
}

static void spread(union pk_x86_vector *vectors, size_t at, const uint8_t *saved, size_t size)
{
    for (size_t i = 0; i < LEGACY_VECTORS; i++)
        memcpy(vectors[i].bytes + at, saved + i * size, size);
}

bool pk_x86_machine_load_vectors(struct pk_x86_machine *machine, int32_t tid)
{
    uint8_t saved[XSAVE_SIZE] = {0};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &(struct iovec){saved, sizeof saved}) < 0)
        return false;
    memcpy(&machine->fpu, saved, sizeof machine->fpu);
    memset(machine->vectors, 0, sizeof machine->vectors);
    memset(machine->masks, 0, sizeof machine->masks);
    spread(machine->vectors, 0, (const uint8_t *)machine->fpu.xmm_space, PK_X86_LANE);
    unsigned in_use = saved[PARTS_IN_USE_AT];
    if (in_use >> PART_YMM_UPPER & 1)
        spread(machine->vectors, PK_X86_LANE, saved + part_offset(PART_YMM_UPPER), PK_X86_LANE);
    if (in_use >> PART_MASKS & 1)
        memcpy(machine->masks, saved + part_offset(PART_MASKS), sizeof machine->masks);
    if (in_use >> PART_ZMM_UPPER & 1)
        spread(machine->vectors, PK_X86_WIDEST / 2, saved + part_offset(PART_ZMM_UPPER),
               PK_X86_WIDEST / 2);
    if (in_use >> PART_ZMM_LATER & 1)
        spread(machine->vectors + LEGACY_VECTORS, 0, saved + part_offset(PART_ZMM_LATER),
               PK_X86_WIDEST);
    return true;
}

void pk_x86_machine_load(struct pk_x86_machine *machine, const struct user_regs_struct *from)
{
    const uint64_t registers[PK_X86_REGISTER_COUNT] = {
        from->rax, from->rcx, from->rdx, from->rbx,     from->rsp,    from->rbp, from->rsi,
        from->rdi, from->r8,  from->r9,  from->r10,     from->r11,    from->r12, from->r13,
        from->r14, from->r15, from->rip, from->fs_base, from->gs_base};
    memcpy(machine->registers, registers, sizeof registers);
    machine->flags = (uint16_t)(from->eflags << 8 | (from->eflags >> OVERFLOW_SHIFT & 1));
    machine->backwards = from->eflags & DIRECTION_FLAG;
    machine->end = PK_BURST_GOES_ON;
}

/* ---- Vector operands ---- */

/* Memory under an element that is masked off is not touched, and so cannot fault. */
static void access_unmasked(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                            uint8_t *bytes, size_t size, enum pk_right right)
{
    size_t element = in->mask ? in->operation->element : size;
    uint64_t wanted = in->mask ? machine->masks[in->mask] : 1;
    for (size_t at = 0; at < size; at += element, wanted >>= 1)
        if (wanted & 1)
            pk_x86_access(machine, machine->address + at, bytes + at, element, right);
}

static void read_memory(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                        size_t size, union pk_x86_vector *value)
{
    if (in->broadcast) {
        uint64_t element = pk_x86_load(machine, machine->address, in->broadcast);
        for (size_t at = 0; at < PK_X86_WIDEST; at += in->broadcast)
            memcpy(value->bytes + at, &element, in->broadcast);
    } else if (in->operation->traits & (PK_X86_ALIGNED | PK_X86_UNALIGNED)) {
        access_unmasked(machine, in, value->bytes, size, PK_MAY_READ);
    } else {
        pk_x86_access(machine, machine->address, value->bytes, size, PK_MAY_READ);
    }
}

void pk_x86_read_vector(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                        unsigned which, union pk_x86_vector *value)
{
    struct pk_x86_operand operand = in->operands[which];
    *value = (union pk_x86_vector){0};
    if (operand.kind == PK_X86_VECTOR)
        for (unsigned i = 0; i < operand.size / PK_X86_LANE; i++)
            value->lanes[i] = machine->vectors[operand.index].lanes[i];
    else if (operand.kind == PK_X86_MEMORY)
        read_memory(machine, in, operand.size, value);
    else
        value->words[0] = pk_x86_read(machine, in, which);
}

uint64_t pk_x86_signs(const union pk_x86_vector *value, unsigned size, unsigned element)
{
    uint64_t signs = 0;
    for (unsigned end = size; end; end -= element)
        signs = signs << 1 | value->bytes[end - 1] >> 7;
    return signs;
}

static void write_register(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                           const union pk_x86_vector *value)
{
    unsigned size = in->operands[0].size, element = in->operation->element;
    union pk_x86_vector *vector = &machine->vectors[in->operands[0].index];
    for (unsigned i = 0; i < PK_COUNT(vector->lanes); i++)
        if (i * PK_X86_LANE < size ? !in->mask : in->clears_upper)
            vector->lanes[i] = i * PK_X86_LANE < size ? value->lanes[i] : (pk_x86_lane){0};
    uint64_t wanted = machine->masks[in->mask];
    for (unsigned at = 0; in->mask && at < size; at += element, wanted >>= 1)
        if (wanted & 1)
            memcpy(vector->bytes + at, value->bytes + at, element);
        else if (in->zeroes_masked)
            memset(vector->bytes + at, 0, element);
}

void pk_x86_write_vector(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                         const union pk_x86_vector *value)
{
    struct pk_x86_operand operand = in->operands[0];
    if (operand.kind == PK_X86_VECTOR)
        write_register(machine, in, value);
    else if (operand.kind == PK_X86_MEMORY)
        access_unmasked(machine, in, (uint8_t *)value->bytes, operand.size, PK_MAY_WRITE);
    else if (operand.kind != PK_X86_MASK)
        pk_x86_write(machine, in, 0, value->words[0]);
    else if (in->operation->element)
        machine->masks[operand.index] =
            pk_x86_signs(value, in->operands[1].size, in->operation->element) &
            (in->mask ? machine->masks[in->mask] : UINT64_MAX);
    else
        pk_x86_end(machine, PK_BURST_UNHANDLED);
}
