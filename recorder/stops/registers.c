#include "recorder/stops/registers.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "format/support/memory.h"

#ifdef __x86_64__

#include <sys/reg.h>

enum {
    CODE_SEGMENT_64 = 0x33,
    CLOSE_32 = 6,
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
};

/* Unlike PTRACE_GETREGSET, this has one layout for 32-bit and 64-bit threads. */
bool pk_registers_get(int32_t tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

bool pk_registers_in_system_call(const struct user_regs_struct *registers)
{
    return (int32_t)registers->orig_rax >= 0;
}

bool pk_registers_are_64_bit(const struct user_regs_struct *registers)
{
    return registers->cs == CODE_SEGMENT_64;
}

uint64_t pk_registers_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

uint64_t pk_registers_pc(const struct user_regs_struct *registers)
{
    return registers->rip;
}

void pk_registers_set_thread_pointer(struct user_regs_struct *registers, uint64_t address)
{
    registers->fs_base = address;
}

/* The index of each in the structure, by perf's numbers. */
static const uint8_t PLACES[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, EFLAGS, CS,  SS,
                                 DS,  ES,  FS,  GS,  R8,  R9,  R10, R11, R12, R13,    R14, R15};

struct user_regs_struct pk_registers_from_perf(const uint64_t *values)
{
    struct user_regs_struct registers = {0};
    for (size_t i = 0; i < PK_COUNT(PLACES); i++)
        if (PK_SAMPLED_REGISTERS >> i & 1)
            memcpy((uint64_t *)&registers + PLACES[i], values++, sizeof *values);
    return registers;
}

size_t pk_registers_as_perf(const struct user_regs_struct *registers, uint64_t mask,
                            uint64_t *values)
{
    size_t count = 0;
    for (size_t i = 0; i < PK_COUNT(PLACES); i++)
        if (mask >> i & 1)
            memcpy(&values[count++], (const uint64_t *)registers + PLACES[i], sizeof *values);
    return count;
}

bool pk_system_call_only_waits(long number)
{
    return number == SYS_futex || number == SYS_nanosleep || number == SYS_clock_nanosleep ||
           number == SYS_poll || number == SYS_ppoll || number == SYS_select ||
           number == SYS_pselect6 || number == SYS_pause || number == SYS_restart_syscall;
}

bool pk_system_call_is_fragile(long number)
{
    return number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2 ||
           number == SYS_rt_sigtimedwait || number == SYS_semop || number == SYS_semtimedop ||
           number == SYS_io_getevents || number == SYS_io_uring_enter || number == SYS_write ||
           number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg ||
           number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_accept ||
           number == SYS_accept4 || number == SYS_connect;
}

/* close has done its work even when it fails. */
enum pk_call_fate pk_registers_restart(int32_t tid)
{
    struct user_regs_struct registers;
    if (!pk_registers_get(tid, &registers) || !pk_registers_in_system_call(&registers))
        return PK_CALL_UNHARMED;
    bool wide = pk_registers_are_64_bit(&registers);
    int64_t result = wide ? (int64_t)registers.rax : (int32_t)registers.rax;
    if (wide && (registers.orig_rax == SYS_write || registers.orig_rax == SYS_sendto) &&
        result > 0 && registers.rax < registers.rdx)
        return PK_CALL_CUT_SHORT;
    if (result != -EINTR || registers.orig_rax == (wide ? SYS_close : CLOSE_32))
        return PK_CALL_UNHARMED;
    registers.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    return PK_CALL_RESTARTED;
}

bool pk_registers_call_exec(int32_t tid, uint64_t address, uint64_t path, uint64_t argv,
                            uint64_t envp)
{
    struct user_regs_struct registers;
    if (!pk_registers_get(tid, &registers))
        return false;
    registers.rip = address;
    registers.rax = SYS_execve;
    registers.rdi = path;
    registers.rsi = argv;
    registers.rdx = envp;
    return ptrace(PTRACE_SETREGS, tid, 0, &registers) == 0;
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool pk_registers_get(int32_t tid, struct user_regs_struct *registers)
{
    return false;
}

bool pk_registers_in_system_call(const struct user_regs_struct *registers)
{
    return false;
}

bool pk_registers_are_64_bit(const struct user_regs_struct *registers)
{
    return false;
}

uint64_t pk_registers_sp(const struct user_regs_struct *registers)
{
    return 0;
}

uint64_t pk_registers_pc(const struct user_regs_struct *registers)
{
    return 0;
}

size_t pk_registers_as_perf(const struct user_regs_struct *registers, uint64_t mask,
                            uint64_t *values)
{
    return 0;
}

void pk_registers_set_thread_pointer(struct user_regs_struct *registers, uint64_t address)
{
}

struct user_regs_struct pk_registers_from_perf(const uint64_t *values)
{
    return (struct user_regs_struct){0};
}

bool pk_system_call_is_fragile(long number)
{
    return false;
}

bool pk_system_call_only_waits(long number)
{
    return false;
}

enum pk_call_fate pk_registers_restart(int32_t tid)
{
    return PK_CALL_UNHARMED;
}

bool pk_registers_call_exec(int32_t tid, uint64_t address, uint64_t path, uint64_t argv,
                            uint64_t envp)
{
    return false;
}

#endif
