/* Moves between general registers, flags and memory. */
#include "recorder/branches/x86/machine.h"

static void move(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0, pk_x86_read(machine, in, 1));
}

static void move_signed(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0,
                 (uint64_t)pk_x86_extend(pk_x86_read(machine, in, 1), in->operands[1].size));
}

static void move_swapped(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0,
                 __builtin_bswap64(pk_x86_read(machine, in, 1)) >> (64 - 8 * in->operands[0].size));
}

/* Either way the source is read, and a 32-bit register loses its upper half. */
static void move_if(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t source = pk_x86_read(machine, in, 1);
    pk_x86_write(machine, in, 0,
                 pk_x86_holds(machine, in->opcode) ? source : pk_x86_read(machine, in, 0));
}

static void set_if(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0, pk_x86_holds(machine, in->opcode));
}

static void load_address(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0, machine->address - machine->registers[in->segment]);
}

static void exchange(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t first = pk_x86_read(machine, in, 0);
    move(machine, in);
    pk_x86_write(machine, in, 1, first);
}

static void extend_in_rax(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_set_register(machine, PK_RAX, in->size,
                        (uint64_t)pk_x86_extend(machine->registers[PK_RAX], in->size / 2U));
}

static void extend_into_rdx(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_set_register(machine, PK_RDX, in->size,
                        (uint64_t)(pk_x86_extend(machine->registers[PK_RAX], in->size) >> 63));
}

static void change_carry(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    if (in->mnemonic != ZYDIS_MNEMONIC_CMC)
        machine->flags |= PK_X86_CF;
    if (in->mnemonic != ZYDIS_MNEMONIC_STC)
        machine->flags ^= PK_X86_CF;
}

static void change_direction(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    machine->backwards = in->mnemonic == ZYDIS_MNEMONIC_STD;
}

static void set_flags(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    (void)in;
    machine->flags =
        (uint16_t)((machine->flags & PK_X86_OF) | (machine->registers[PK_RAX] & 0xff00));
}

/* A stop would have aborted any transaction. */
static void test_transaction(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    (void)in;
    machine->flags = PK_X86_ZF;
}

static void do_nothing(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    (void)machine;
    (void)in;
}

/* clang-format off */
#define NOTHING(name) PK_X86_ROW(name, do_nothing, PK_X86_NO_OPERANDS)

const struct pk_x86_operation pk_x86_moves[] = {
    PK_X86_ROW(MOV, move) PK_X86_ROW(MOVZX, move) PK_X86_ROW(MOVNTI, move)
    PK_X86_ROW(MOVSX, move_signed) PK_X86_ROW(MOVSXD, move_signed) PK_X86_ROW(MOVBE, move_swapped)
    PK_X86_CONDITIONS(CMOV, move_if) PK_X86_CONDITIONS(SET, set_if)
    PK_X86_ROW(LEA, load_address) PK_X86_ROW(XCHG, exchange)
    PK_X86_ROW(CBW, extend_in_rax) PK_X86_ROW(CWDE, extend_in_rax) PK_X86_ROW(CDQE, extend_in_rax)
    PK_X86_ROW(CWD, extend_into_rdx) PK_X86_ROW(CDQ, extend_into_rdx)
    PK_X86_ROW(CQO, extend_into_rdx)
    PK_X86_ROW(CLC, change_carry) PK_X86_ROW(STC, change_carry) PK_X86_ROW(CMC, change_carry)
    PK_X86_ROW(CLD, change_direction) PK_X86_ROW(STD, change_direction) PK_X86_ROW(SAHF, set_flags)
    PK_X86_ROW(XTEST, test_transaction)
    NOTHING(NOP) NOTHING(ENDBR64) NOTHING(PAUSE) NOTHING(LFENCE) NOTHING(SFENCE) NOTHING(MFENCE)
    NOTHING(PREFETCHT0) NOTHING(PREFETCHT1) NOTHING(PREFETCHT2) NOTHING(PREFETCHNTA)
    NOTHING(PREFETCH) NOTHING(PREFETCHW)
    {0},
};
/* clang-format on */
