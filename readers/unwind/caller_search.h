/*
 * Finds an x86-64 frame's caller where no rule leads to it. What the stack suggests counts only if
 * the code confirms it.
 */
#pragma once

#include "readers/unwind/walk.h"

/* For the frame at `site`, whose `rule` has failed. Leaves the caller's registers in the walk. */
bool pk_search_for_caller(struct pk_walk *walk, const struct pk_code_site *site,
                          const struct pk_rule *rule);
