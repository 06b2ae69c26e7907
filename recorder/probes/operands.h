/* This machine's registers and operands, in the syntax of the kernel's probes. */
#pragma once

#include "recorder/probes/probe.h"

struct pk_calling_convention {
    const char *arguments[PK_CALL_ARGUMENTS];
    const char *result;
    const char *return_address;        /* at an entry, a return or a tail jump */
    unsigned pushed_bytes;             /* by a call */
    const char *goroutine, *stack_top; /* Go's; else NULL */
};

const struct pk_calling_convention *pk_calling_convention(bool is_go);

/*
 * The fetch for an assembler's operand: a register, a constant, or memory at a constant distance
 * from a register. NULL for any other. It lasts as long as `arena`.
 */
const char *pk_operand_fetch(struct pk_bytes operand, struct pk_arena *arena);

/*
 * Finds out when the conditional jump `code` is taken, and the fetch that tells. False for the few
 * that compilers do not use to leave a function.
 */
bool pk_jump_condition_decode(struct pk_bytes code, struct pk_jump_condition *condition,
                              const char **operand, struct pk_arena *arena);

bool pk_jump_is_taken(struct pk_jump_condition condition, uint64_t operand);

/* Whether the kernel will step over the instruction `code` as the CPU would run it. */
bool pk_can_probe_instruction(struct pk_bytes code);
