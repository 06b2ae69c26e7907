/*
 * A hold gives only the general registers. The others become known as the thread loads them. What
 * is computed from an unknown one is unknown too, in a register or in memory, and the burst ends
 * before that reaches a general register or the flags.
 */
#pragma once

#include "recorder/branches/x86/machine.h"

/* How many of each register's first bytes are known. */
struct pk_x86_known {
    uint8_t vectors[32], masks[8];
};

/* For an instruction that `needs_more`, in place of its action. */
void pk_x86_run_on_known(struct pk_x86_known *known, struct pk_x86_machine *machine,
                         const struct pk_x86_instruction *in);
