/* What syscalls.bpf.c and syscalls.c share, in arrays that pkrec maps. */
#pragma once

#include <stdint.h>

enum pk_syscall_side {
    PK_SYSCALL_ENTRY,
    PK_SYSCALL_EXIT,
    PK_SYSCALL_SIDES,
};

enum {
    PK_SYSCALL_ARGUMENTS = 6,
    PK_SYSCALL_SLOTS_A_WAKE = 8192,
    PK_TID_WORDS = (4 << 20) / 64, /* the most that kernel.pid_max can be */
};

struct pk_syscall_state {
    uint32_t is_on, takes_all, inherits;
    uint32_t slots_a_ring;              /* a power of two */
    uint64_t address[PK_SYSCALL_SIDES]; /* of each tracepoint, once it has fired */
    uint64_t tids[PK_TID_WORDS];        /* a bit for each thread of the target */
};

/*
 * Each CPU has a ring, and is its only writer. A ring that has lost a record takes no more until
 * pkrec has zeroed `lost`, so the gap lies after all that it holds.
 */
struct pk_syscall_ring {
    uint64_t head, tail, lost, lost_since_ns;
    uint64_t padding[12]; /* keeps CPUs out of each other's cache lines */
};

struct pk_syscall_slot {
    uint64_t time_ns;
    int32_t pid, tid;
    int32_t number;
    uint32_t side;
    uint64_t values[PK_SYSCALL_ARGUMENTS]; /* or the result alone */
};
