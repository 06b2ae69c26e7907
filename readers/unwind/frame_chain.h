/*
 * Steps by frame pointer, within the stack copy and beyond it. At the sample's instant the kernel
 * followed the frame pointers too, wherever they led, and kept the return addresses. Those reach
 * stacks that were not copied, but only the caller can know that the code there keeps a frame
 * pointer.
 */
#pragma once

#include "readers/unwind/rules/registers.h"

/* The user part of the kernel's call chain: 64-bit addresses, perhaps unaligned. Or zeros. */
struct pk_kernel_chain {
    const char *addresses;
    size_t count;
};

struct pk_frame_chain {
    struct pk_kernel_chain rest;
    uint64_t fp;      /* of the frame whose return address is the first of `rest` */
    bool is_followed; /* the walk has left the copy, and knows no register but the pc */
};

/* For a walk that starts from these registers. */
struct pk_frame_chain pk_frame_chain_begin(struct pk_kernel_chain chain,
                                           const struct pk_architecture *architecture,
                                           const struct pk_registers *registers);

struct pk_walk;

/* Leaves the caller's registers in the walk, or returns false. */
bool pk_step_by_frame_pointer(struct pk_walk *walk);

/* The same, but the frame may be on another stack, or past the end of the copy. */
bool pk_step_by_frame_chain(struct pk_walk *walk);

/* What a copy shows of the kernel's steps, for a walk that goes on without the copy. */
struct pk_chain_in_copy {
    uint64_t count, digest; /* of their return addresses */
    uint64_t next_fp;
};

/* `fp` is the sample's. False if that takes the chain itself to tell. */
bool pk_frame_chain_survey(const struct pk_stack_copy *stack, uint64_t fp,
                           struct pk_chain_in_copy *found);

/* Passes those steps in the walk's chain, or drops a chain that has others. */
void pk_frame_chain_pass(struct pk_walk *walk, const struct pk_chain_in_copy *found);

/* What the kernel's chain has for the return address that lay in `slot`, or 0. */
uint64_t pk_frame_chain_address_of(const struct pk_walk *walk, uint64_t slot);

/*
 * The caller that frame pointers pass over on arm64, when the function at `pc` still has its return
 * address in the link register; else 0. The walk needs no registers.
 */
uint64_t pk_caller_in_link_register(const struct pk_walk *walk, uint64_t pc, uint64_t link);
