/* Loops in the recorded control flow. */
#pragma once

#include "reporters/model/blocks/flow.h"

/* Marks, in a finished flow, the stretch whose backward branch closes each loop. */
void pk_find_loops(struct pk_flow *flow, const struct pk_branch_sites *sites);
