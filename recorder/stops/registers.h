/* A stopped thread's registers. Only x86-64 is known: elsewhere nothing is ever stopped. */
#pragma once

#include <stddef.h>

#include "recorder/stops/stop.h"

#ifdef __x86_64__
#define PK_CAN_STOP true
#else
#define PK_CAN_STOP false
#endif

/* These act on a tracee of the calling thread, and fail once it has been killed. */
bool pk_registers_get(int32_t tid, struct user_regs_struct *registers);

enum pk_call_fate {
    PK_CALL_UNHARMED, /* or there is none */
    PK_CALL_RESTARTED,
    PK_CALL_CUT_SHORT, /* a write of fewer bytes than were asked for */
};

/* If its call has failed with EINTR, has that made again unless a handler runs first. */
enum pk_call_fate pk_registers_restart(int32_t tid);

/* Has it call execve, through the `syscall` instruction at `address`. */
bool pk_registers_call_exec(int32_t tid, uint64_t address, uint64_t path, uint64_t argv,
                            uint64_t envp);

/* Whether they belong to a thread on its way out of a system call. */
bool pk_registers_in_system_call(const struct user_regs_struct *registers);

/* Whether the call with this number can end early even if no handler runs; see signal(7). */
bool pk_system_call_is_fragile(long number);

/* Whether it is a sleep that goes on unnoticed after any waking. */
bool pk_system_call_only_waits(long number);

bool pk_registers_are_64_bit(const struct user_regs_struct *registers);
uint64_t pk_registers_sp(const struct user_regs_struct *registers);
uint64_t pk_registers_pc(const struct user_regs_struct *registers);

void pk_registers_set_thread_pointer(struct user_regs_struct *registers, uint64_t address);

enum {
    PK_SAMPLED_REGISTERS = 0xff0fff, /* by perf's numbers, all that a sample can have */
    PK_SAMPLED_REGISTER_COUNT = __builtin_popcount(PK_SAMPLED_REGISTERS),
};

/* From a sample with those. The rest are 0. */
struct user_regs_struct pk_registers_from_perf(const uint64_t *values);

/* Stores those in a mask of perf's numbers, as a sample holds them, and returns how many. */
size_t pk_registers_as_perf(const struct user_regs_struct *registers, uint64_t mask,
                            uint64_t *values);
