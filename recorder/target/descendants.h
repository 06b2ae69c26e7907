/* The children that attached processes have already. Events are inherited only by later ones. */
#pragma once

#include "recorder/target/target.h"

/* With --descendants, adds those that the target does not have yet. */
void pk_target_add_descendants(struct pk_target *target);

/* Says on standard error which children are not followed, and why. */
void pk_target_note_children(const struct pk_target *target);
