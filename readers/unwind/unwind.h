/* The unwinder: from copied registers and stack to the addresses of the callers. */
#pragma once

#include "readers/process/space.h"

/* A thread's user state, as perf copies it. */
struct pk_user_state {
    uint16_t machine;       /* EM_X86_64 or EM_AARCH64; others cannot be unwound */
    uint64_t register_mask; /* perf's numbering */
    const void *registers;  /* 64 bits for each bit of the mask; may be unaligned */
    struct pk_bytes stack;  /* what was really copied, from the stack pointer up */
};

struct pk_unwound {
    uint64_t address;
    enum pk_frame_role role; /* LEAF for the first, and for one that a signal interrupted */
};

/* The registers that pk_unwind() needs on `machine`, in perf's numbering. */
uint64_t pk_unwind_register_mask(uint16_t machine);

/*
 * Fills `frames`, leaf first, and returns how many. `whole` says that the thread's entry was
 * reached. Never invents a caller.
 */
size_t pk_unwind(struct pk_namer *namer, const struct pk_user_state *state, struct pk_space *space,
                 struct pk_unwound *frames, size_t capacity, bool *whole);
