/*
 * Finds an x86-64 frame's caller where no rule leads to it. What the stack suggests counts only if
 * the code confirms it. Each leaves the caller's registers in the walk, or returns false.
 */
#pragma once

#include "readers/unwind/rules/frame_rules.h"
#include "readers/unwind/walk.h"

/* For the frame at `site`, whose `rule` has failed. */
bool pk_search_for_caller(struct pk_walk *walk, const struct pk_code_site *site,
                          const struct pk_rule *rule);

/* For a walk that has returned from `callee` into the kernel's trampoline for return probes. */
bool pk_search_past_return_probe(struct pk_walk *walk, const struct pk_code_site *callee);

/* Whether it is the page where the kernel keeps that trampoline. `mapping` may be NULL. */
bool pk_is_return_probe(const struct pk_mapping *mapping);
