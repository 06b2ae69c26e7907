/*
 * Go's frames. All that is needed is in the program's file, so nothing attaches to a process, and
 * a perf.data is served as a live recording is.
 */
#pragma once

#include "readers/unwind/unwind.h"

/* As pk_unwind_guide's `step_in_go`. */
enum pk_walk_step pk_go_step(struct pk_walk *walk, const struct pk_code_site *site,
                             uint64_t callee);

/* As its `plain_rule_in_go`. */
bool pk_go_plain_rule(const struct pk_walk *walk, const struct pk_code_site *site,
                      struct pk_rule *plain);
