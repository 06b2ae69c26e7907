/* The x87 unit, for long double. Its opcodes are so regular that one stub table holds them all. */
#include "recorder/branches/x86/machine.h"

enum {
    FIRST_OPCODE = 0xd8,
    FIRST_ON_REGISTERS = 0xc0, /* of the ModRM bytes */
    MEMORY_FORMS = 8,
    FORMS = MEMORY_FORMS + 64,
    STUB_STRIDE = 4,
    EXCEPTIONS = 0x3f,
    EXCEPTION_PENDING = 0x80,
    LARGEST_OPERAND = 10, /* what is larger is an environment, with pointers to code */
};

/* For each opcode: its eight forms with memory at RSI, then those on registers. */
PK_X86_STUB(x87, ".irp opcode,0xd8,0xd9,0xda,0xdb,0xdc,0xdd,0xde,0xdf\n"
                 ".set .Lform,6\n.rept 8\n.byte \\opcode,.Lform,0xc3,0xcc\n"
                 ".set .Lform,.Lform+8\n.endr\n"
                 ".set .Lform,0xc0\n.rept 64\n.byte \\opcode,.Lform,0xc3,0xcc\n"
                 ".set .Lform,.Lform+1\n.endr\n"
                 ".endr")

static const char *stub_of(const struct pk_x86_instruction *in)
{
    size_t form = in->modrm < FIRST_ON_REGISTERS
                      ? in->modrm >> 3 & 7U
                      : in->modrm - FIRST_ON_REGISTERS + 0U + MEMORY_FORMS;
    return pk_x86_stub_x87 + STUB_STRIDE * ((size_t)(in->opcode - FIRST_OPCODE) * FORMS + form);
}

/* The only operand that is kept is one in memory, with the right that it needs as its index. */
static void run(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    struct pk_x86_operand memory = in->operands[0];
    if (~machine->fpu.cwd & EXCEPTIONS || machine->fpu.swd & EXCEPTION_PENDING ||
        memory.size > LARGEST_OPERAND)
        pk_x86_end(machine, PK_BURST_UNHANDLED);
    if (machine->end || in->mnemonic == ZYDIS_MNEMONIC_FWAIT)
        return;
    if (in->mnemonic == ZYDIS_MNEMONIC_FNSTSW && !memory.size) {
        pk_x86_set_register(machine, PK_RAX, sizeof machine->fpu.swd, machine->fpu.swd);
        return;
    }
    uint8_t bytes[LARGEST_OPERAND] = {0};
    if (memory.index == PK_MAY_READ)
        pk_x86_access(machine, machine->address, bytes, memory.size, PK_MAY_READ);
    _Alignas(16) struct user_fpregs_struct ours;
    __asm__ volatile("fxsave64 (%[ours])\nfxrstor64 (%[theirs])\n"
                     "add $0x7f, %%al\nsahf\n" PK_X86_CALL_STUB "lahf\nseto %%al\n"
                     "fxsave64 (%[theirs])\nfxrstor64 (%[ours])"
                     : "+a"(machine->flags)
                     : [ours] "c"(&ours), [theirs] "d"(&machine->fpu),
                       "S"(bytes), [stub] "D"(stub_of(in))
                     : "cc", "memory");
    if (memory.index == PK_MAY_WRITE)
        pk_x86_access(machine, machine->address, bytes, memory.size, PK_MAY_WRITE);
}

const struct pk_x86_operation pk_x86_x87 = {.run = run};
