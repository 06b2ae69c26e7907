#include "recorder/stops/registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "format/support/memory.h"

#ifdef __x86_64__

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

size_t pk_registers_as_perf(const struct user_regs_struct *registers, uint64_t mask,
                            uint64_t *values)
{
    const struct user_regs_struct *r = registers;
    const uint64_t all[] = {r->rax, r->rbx,    r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp,
                            r->rip, r->eflags, r->cs,  r->ss,  r->ds,  r->es,  r->fs,  r->gs,
                            r->r8,  r->r9,     r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    size_t count = 0;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (mask >> i & 1)
            values[count++] = all[i];
    return count;
}

uint64_t pk_registers_ip(const struct user_regs_struct *registers)
{
    return registers->rip;
}

bool pk_system_call_is_fragile(long number)
{
    return number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2 ||
           number == SYS_rt_sigtimedwait || number == SYS_semop || number == SYS_semtimedop ||
           number == SYS_io_getevents || number == SYS_io_uring_enter;
}

/* close has done its work even when it fails. */
bool pk_registers_were_interrupted(const struct user_regs_struct *registers)
{
    bool wide = pk_registers_are_64_bit(registers);
    int64_t result = wide ? (int64_t)registers->rax : (int32_t)registers->rax;
    return pk_registers_in_system_call(registers) && result == -EINTR &&
           registers->orig_rax != (wide ? SYS_close : CLOSE_32);
}

void pk_registers_restart(int32_t tid, struct user_regs_struct *registers, uint64_t slept_ms)
{
    bool is_epoll = pk_registers_are_64_bit(registers) && (registers->orig_rax == SYS_epoll_wait ||
                                                           registers->orig_rax == SYS_epoll_pwait);
    if (is_epoll && (int32_t)registers->r10 > 0)
        registers->r10 -= PK_MIN(slept_ms, (uint32_t)registers->r10);
    registers->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, tid, 0, registers);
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

uint64_t pk_registers_ip(const struct user_regs_struct *registers)
{
    return 0;
}

bool pk_system_call_is_fragile(long number)
{
    return false;
}

bool pk_registers_were_interrupted(const struct user_regs_struct *registers)
{
    return false;
}

void pk_registers_restart(int32_t tid, struct user_regs_struct *registers, uint64_t slept_ms)
{
}

bool pk_registers_call_exec(int32_t tid, uint64_t address, uint64_t path, uint64_t argv,
                            uint64_t envp)
{
    return false;
}

#endif
