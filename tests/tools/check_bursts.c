/*
 * check_bursts COUNT BRANCHES COMMAND...: takes up to COUNT bursts from the command, and compares
 * each with the branches that it then takes when it is single-stepped. Prints the totals on
 * standard error, and kills the command. With PK_HELD set, the bursts have only what a hold gives.
 */
#include <stdio.h>

#ifdef __x86_64__

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "readers/code/instructions.h"
#include "readers/process/memory.h"
#include "recorder/branches/burst.h"
#include "recorder/stops/hold.h"
#include "recorder/stops/registers.h"

enum {
    MOST_BRANCHES = 4096,
    /* Of the command's CPU time. */
    START_US = 30000,
    PAUSE_US = 200,
};

static pid_t child;
static struct pk_disassembler *disassembler;

/* Passes signals on. False once it has exited. */
static bool await_trap(enum __ptrace_request resume)
{
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        if (WSTOPSIG(status) == SIGTRAP)
            return true;
        ptrace(resume, child, 0, (long)WSTOPSIG(status));
    }
    return false;
}

static long used_us(void)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(child, &clock) == 0)
        clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Or until it exits or stops. */
static void let_run(long time_us)
{
    siginfo_t report = {0};
    for (long goal_us = used_us() + time_us; !report.si_pid && used_us() < goal_us;) {
        usleep(PAUSE_US);
        waitid(P_PID, (id_t)child, &report, WEXITED | WNOWAIT | WNOHANG);
    }
}

static struct pk_instruction instruction_at(uint64_t address)
{
    char bytes[16];
    struct pk_memory memory = pk_memory_of_process(child, SIZE_MAX);
    struct pk_bytes code = {bytes, pk_memory_read_some(&memory, address, bytes, sizeof bytes)};
    return pk_disassembler_decode(disassembler, code, address);
}

static uint64_t step(void)
{
    ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    return await_trap(PTRACE_SINGLESTEP)
               ? (uint64_t)ptrace(PTRACE_PEEKUSER, child, offsetof(struct user_regs_struct, rip), 0)
               : 0;
}

/* A branch to the very next instruction cannot be seen by stepping, so it is taken on trust. */
static bool agrees(const struct pk_burst *burst, uint64_t address)
{
    const struct perf_branch_entry *expected = burst->branches, *end = expected + burst->count;
    for (uint32_t i = 0; i < burst->instructions; i++) {
        struct pk_instruction instruction = instruction_at(address);
        uint64_t next = step();
        while (next == address && instruction.target != address)
            next = step();
        if (expected < end && expected->from == address && expected->to == next)
            expected++;
        else if (next != address + instruction.length)
            return false;
        address = next;
    }
    return expected == end && address == burst->address;
}

int main(int argc, char **argv)
{
    static struct perf_branch_entry branches[MOST_BRANCHES];
    struct pk_burst_taker *taker;
    if (argc < 4 || pk_burst_taker_create(1, &taker) ||
        pk_disassembler_create(EM_X86_64, &disassembler))
        return 2;
    child = fork();
    if (!child) {
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL);
    unsigned long wanted = strtoul(argv[1], NULL, 10), count = 0, taken = 0, wrong = 0,
                  unhandled = 0;
    struct pk_burst burst = {.branches = branches,
                             .capacity =
                                 (uint32_t)PK_MIN(strtoul(argv[2], NULL, 10), MOST_BRANCHES),
                             .filter = PERF_SAMPLE_BRANCH_ANY};
    /* Its clock stands still. */
    struct pk_thread_hold hold = {.clock_fd = open("/dev/zero", O_RDONLY | O_CLOEXEC)};
    for (; count < wanted; ptrace(PTRACE_CONT, child, 0, 0)) {
        let_run(count ? PAUSE_US : START_US);
        ptrace(PTRACE_INTERRUPT, child, 0, 0);
        struct pk_stop stop = {.tid = child};
        if (!await_trap(PTRACE_CONT) || !pk_registers_get(child, &stop.registers))
            break;
        if (getenv("PK_HELD")) {
            stop.hold = &hold;
            wrong += pk_find_thread_pointer(child) != stop.registers.fs_base;
        }
        if (pk_registers_in_system_call(&stop.registers) || !pk_burst_take(taker, &stop, &burst))
            continue;
        count++;
        taken += burst.count;
        unhandled += burst.end == PK_BURST_UNHANDLED;
        wrong += !agrees(&burst, stop.registers.rip);
    }
    fprintf(stderr, "bursts %lu branches %lu unhandled %lu wrong %lu\n", count, taken, unhandled,
            wrong);
    pk_burst_taker_destroy(taker);
    pk_disassembler_destroy(disassembler);
    return 0;
}

#else

int main(void)
{
    return 2;
}

#endif
