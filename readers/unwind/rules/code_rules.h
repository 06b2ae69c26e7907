/* Rules for code that the unwind tables leave out or get wrong. Addresses are link-time ones. */
#pragma once

#include "readers/unwind/rules/frame_rules.h"

struct pk_rule pk_rule_without_table(struct pk_program *program,
                                     const struct pk_architecture *architecture, uint64_t address,
                                     bool is_return);

/*
 * Whether a table gives the rule of a function's entry from `start` to `address`, though the code
 * there builds a frame. Assembly often declares its functions, and says nothing more.
 */
bool pk_rule_ignores_prologue(struct pk_program *program, const struct pk_rule *rule,
                              uint64_t start, uint64_t address);

/* Whether a return address is the start of a function, and follows no call. */
bool pk_is_planted(struct pk_program *program, uint64_t address);

bool pk_is_arm64_signal_return(const struct pk_program *program, uint64_t address);
