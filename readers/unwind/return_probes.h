/* Under a return probe, the kernel keeps the true return address to itself. For x86-64. */
#pragma once

#include "readers/unwind/walk.h"

/*
 * For a walk that has returned from `callee` into the kernel's trampoline. Leaves the caller's
 * registers in it if the frame pointers or the code tell the caller, or returns false.
 */
bool pk_search_past_return_probe(struct pk_walk *walk, const struct pk_code_site *callee);
