/* The CPU time of a target that is whole CPUs or a cgroup. */
#pragma once

#include "recorder/target/target.h"

/* How long it has been busy, since some moment in the past. False when the kernel does not say. */
bool pk_machine_time(const struct pk_target *target, uint64_t *busy_ns);
