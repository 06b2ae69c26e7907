/* The state of one walk up a thread's stack. */
#pragma once

#include "readers/process/space.h"
#include "readers/unwind/frame_chain.h"
#include "readers/unwind/rules/frame_rules.h"

struct pk_unwound {
    uint64_t address;        /* 0 for a frame of which nothing is known */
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
    bool interrupted;  /* the program counter is not a return address */
    bool guessed_sp;   /* a frame pointer has been followed, which only bounds the stack pointer */
    bool skipped_one;  /* the last step passed over a frame whose function cannot be told */
    bool doubts_table; /* of this frame: it has been tried */

    struct pk_namer *namer;
    struct pk_space *space;
    uint64_t time_ns; /* of the sample */
};

enum pk_walk_step {
    PK_WALK_NATIVE,    /* the walk is unchanged, and the unwinder takes the step */
    PK_WALK_TAKEN,     /* the walk has the caller's registers, and its `interrupted` */
    PK_WALK_OUTERMOST, /* there is no caller */
    PK_WALK_LOST,      /* the caller cannot be found */
    PK_WALK_PAST_COPY, /* it lies where the copy does not reach; the walk is unchanged */
};

/* Where a frame is in a program. Addresses are link-time ones, and lie within an instruction. */
struct pk_code_site {
    struct pk_program *program; /* NULL unless it is in a file whose code can be read */
    uint64_t bias;              /* from there to the process's addresses */
    uint64_t address;
};

/* For an address within an instruction. The program stays open while three more are located. */
struct pk_code_site pk_walk_locate(const struct pk_walk *walk, uint64_t address);

/* The rule for the frame at `site`, or NULL. */
const struct pk_rule *pk_walk_rule(const struct pk_walk *walk, const struct pk_code_site *site,
                                   enum pk_rule_question question);

static inline uint64_t pk_walk_pc(const struct pk_walk *walk)
{
    return walk->registers.values[walk->architecture->pc];
}

static inline uint64_t pk_walk_sp(const struct pk_walk *walk)
{
    return walk->registers.values[walk->architecture->sp];
}

/*
 * A return address without arm64's authentication code. That takes all the bits that the kernel's
 * size of addresses leaves, from 39 to 52, and the highest mapping shows the size.
 */
static inline uint64_t pk_walk_code_address(const struct pk_walk *walk, uint64_t address)
{
    const struct pk_space *space = walk->space;
    if (walk->architecture->link == PK_NO_REGISTER || !space->mappings.count)
        return address;
    uint64_t highest = space->mappings.items[space->mappings.count - 1].last | UINT32_MAX;
    return address & UINT64_MAX >> __builtin_clzll(highest);
}

/* An address within the frame's instruction. */
static inline uint64_t pk_unwound_inside(const struct pk_unwound *frame)
{
    return frame->address - (frame->role == PK_ROLE_RETURN);
}
