/* The unwinder: from copied registers and stack to the addresses of the callers. */
#pragma once

#include "readers/process/space.h"
#include "readers/unwind/frame_chain.h"

struct pk_unwound {
    uint64_t address;
    enum pk_frame_role role; /* LEAF for the first, and for one that a signal interrupted */
    uint64_t sp;             /* the frame lies from here up to its caller's */
    const struct pk_runtime_frame *function; /* interned, and shown in its place; or NULL */
};
typedef PK_VEC(struct pk_unwound) pk_unwound_vec;

/* The frame that a walk has reached. */
struct pk_walk {
    const struct pk_architecture *architecture;
    struct pk_registers registers;
    struct pk_stack_copy stack;
    struct pk_frame_chain chain;
    bool interrupted; /* the program counter is not a return address */
    bool guessed_sp;  /* a frame pointer has been followed, which only bounds the stack pointer */
};

enum pk_walk_step {
    PK_WALK_NATIVE,    /* the walk is unchanged, and the unwinder takes the step */
    PK_WALK_TAKEN,     /* the walk has the caller's registers, and its `interrupted` */
    PK_WALK_OUTERMOST, /* there is no caller */
    PK_WALK_LOST,      /* the caller cannot be found */
};

/* Where a frame is in a program. Addresses are link-time ones, and lie within an instruction. */
struct pk_code_site {
    struct pk_program *program;
    uint64_t bias; /* from there to the process's addresses */
    uint64_t address;
    uint64_t callee; /* that of the frame before, if it is in this program too */
};

struct pk_unwind_guide {
    /* Is asked first about each frame, mapped or not, and may set its `function`. */
    enum pk_walk_step (*step)(void *context, struct pk_walk *walk, struct pk_unwound *frame);
    void *context;
    /* Is asked next, about each frame in a Go program. */
    enum pk_walk_step (*step_in_go)(struct pk_walk *walk, const struct pk_code_site *site);
};

/* A thread's user state, as perf copies it. */
struct pk_user_state {
    uint16_t machine;             /* EM_X86_64 or EM_AARCH64; others cannot be unwound */
    uint64_t register_mask;       /* perf's numbering */
    const void *registers;        /* 64 bits for each bit of the mask; may be unaligned */
    struct pk_bytes stack;        /* what was really copied, from the stack pointer up */
    struct pk_unwind_guide guide; /* or zeros */
    struct pk_kernel_chain chain;
};

/* The registers that pk_unwind() needs on `machine`, in perf's numbering. */
uint64_t pk_unwind_register_mask(uint16_t machine);

/*
 * Fills `frames`, leaf first, and returns how many. `whole` says that the thread's entry was
 * reached. Never invents a caller.
 */
size_t pk_unwind(struct pk_namer *namer, const struct pk_user_state *state, struct pk_space *space,
                 struct pk_unwound *frames, size_t capacity, bool *whole);
