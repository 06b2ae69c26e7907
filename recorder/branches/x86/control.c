/* Branches, the stack, and the instructions whose outcome cannot be known. */
#include <linux/perf_event.h>

#include "recorder/branches/x86/machine.h"

static void push_value(struct pk_x86_machine *machine, unsigned size, uint64_t value)
{
    pk_x86_store(machine, machine->registers[PK_RSP] -= size, size, value);
}

static uint64_t pop_value(struct pk_x86_machine *machine, unsigned size)
{
    machine->registers[PK_RSP] += size;
    return pk_x86_load(machine, machine->registers[PK_RSP] - size, size);
}

static void push(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    push_value(machine, in->size, pk_x86_read(machine, in, 0));
}

/* A destination's address is taken after the pop. */
static void pop(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    if (in->base == PK_RSP)
        machine->address += in->size;
    pk_x86_write(machine, in, 0, pop_value(machine, in->size));
}

static void leave(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    machine->registers[PK_RSP] = machine->registers[PK_RBP];
    pk_x86_set_register(machine, PK_RBP, in->size, pop_value(machine, in->size));
}

/* No program has code where the upper bits are set, and the branch itself may fault. */
static void go(struct pk_x86_machine *machine, uint64_t target, uint8_t type)
{
    if (target >> 47)
        pk_x86_end(machine, PK_BURST_FAULT);
    machine->registers[PK_RIP] = target;
    machine->branch = type;
}

static uint64_t target_of(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    return pk_x86_read(machine, in, 0) + (in->has_immediate ? machine->registers[PK_RIP] : 0);
}

static void jump(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    go(machine, target_of(machine, in), in->has_immediate ? PERF_BR_UNCOND : PERF_BR_IND);
}

static void jump_if(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    if (pk_x86_holds(machine, in->opcode))
        go(machine, target_of(machine, in), PERF_BR_COND);
}

static void jump_if_no_count(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    if (!pk_x86_truncate(machine->registers[PK_RCX], in->operation->element))
        go(machine, target_of(machine, in), PERF_BR_COND);
}

static void call(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t target = target_of(machine, in);
    push_value(machine, sizeof target, machine->registers[PK_RIP]);
    go(machine, target, in->has_immediate ? PERF_BR_CALL : PERF_BR_IND_CALL);
}

static void go_back(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    go(machine, pop_value(machine, sizeof(uint64_t)), PERF_BR_RET);
    machine->registers[PK_RSP] += (uint16_t)in->immediate;
}

static void end_burst(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_end(machine, in->operation->detail);
}

const struct pk_x86_operation pk_x86_unhandled = {.run = end_burst, .detail = PK_BURST_UNHANDLED};

/* clang-format off */
#define ENDS(name, why) PK_X86_ROW(name, end_burst, PK_X86_NO_OPERANDS, .detail = PK_BURST_##why)

const struct pk_x86_operation pk_x86_control[] = {
    PK_X86_ROW(PUSH, push) PK_X86_ROW(POP, pop) PK_X86_ROW(LEAVE, leave)
    PK_X86_ROW(JMP, jump) PK_X86_ROW(CALL, call) PK_X86_ROW(RET, go_back)
    PK_X86_CONDITIONS(J, jump_if)
    PK_X86_ROW(JECXZ, jump_if_no_count, .element = 4)
    PK_X86_ROW(JRCXZ, jump_if_no_count, .element = 8)
    ENDS(SYSCALL, SYSTEM_CALL) ENDS(SYSENTER, SYSTEM_CALL) ENDS(INT, SYSTEM_CALL)
    ENDS(RDTSC, CLOCK) ENDS(RDTSCP, CLOCK) ENDS(RDPMC, CLOCK) ENDS(RDPID, CLOCK) ENDS(LSL, CLOCK)
    ENDS(RDRAND, CLOCK) ENDS(RDSEED, CLOCK)
    ENDS(INT3, FAULT) ENDS(UD2, FAULT) ENDS(HLT, FAULT)
    {0},
};
/* clang-format on */
