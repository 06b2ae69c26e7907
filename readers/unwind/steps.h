/* One step to a frame's caller, by its rule. */
#pragma once

#include "readers/unwind/rules/frame_rules.h"
#include "readers/unwind/walk.h"

/* Unless it is TAKEN, the walk is unchanged. */
enum pk_walk_step pk_step_by_rule(struct pk_walk *walk, const struct pk_rule *rule);

/* For a frame whose rule could not say where its return address lies, when that has been found. */
bool pk_step_through_slot(struct pk_walk *walk, const struct pk_rule *rule, uint64_t slot);
