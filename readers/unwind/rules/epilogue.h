/* Unwind rules for x86 code that has no table, from what it does on its way to a return. */
#pragma once

#include "readers/code/instructions.h"
#include "readers/unwind/rules/frame_rules.h"

/*
 * Follows the code from the instruction at `address`. False unless it reaches a return with every
 * change of the stack pointer known; code that restores it from a frame pointer never does.
 */
bool pk_rule_from_epilogue(struct pk_program *program, const struct pk_disassembler *disassembler,
                           uint64_t address, bool is_return, struct pk_rule *rule);
