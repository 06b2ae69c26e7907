/* Steps through the frames of the code that HotSpot generates for x86-64. */
#pragma once

#include "readers/runtimes/hotspot/jvm.h"

/*
 * For a walk that has reached the code cache. Sets the frame's function, to NULL if that cannot be
 * confirmed.
 */
enum pk_walk_step pk_jvm_step(struct pk_jvm *jvm, struct pk_walk *walk,
                              const struct pk_runtime_frame **function);
