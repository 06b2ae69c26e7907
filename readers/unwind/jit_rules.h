/* Rules for generated code that keeps no frame pointer: from a jitdump, or for Python's
 * trampolines. */
#pragma once

#include "readers/unwind/rules/frame_rules.h"
#include "readers/unwind/walk.h"

/*
 * For the walk's frame, which is in `binary`. `callee` is inside the frame before it, or 0.
 * PK_RULE_NONE where nothing is known.
 */
struct pk_rule pk_jit_rule(const struct pk_walk *walk, struct pk_binary *binary, uint64_t callee);

/* Whether a walk has found one of Python's trampolines there. */
bool pk_is_known_trampoline(const struct pk_binary *binary, uint64_t address);
