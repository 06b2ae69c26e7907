/*
 * Notices the CPUs that come on line. The kernel takes a CPU's own events away when it goes off
 * line, as all but one do in a suspend, and does not give them back.
 */
#pragma once

#include "format/support/vec.h"

struct pk_hotplug {
    pk_u64_vec spells; /* by CPU: tells its latest time on line from others; 0 before the first */
    uint64_t due_ns;
};

/* Call it before events are opened on `online_cpus`. */
void pk_hotplug_init(struct pk_hotplug *hotplug, const pk_u32_vec *online_cpus);
void pk_hotplug_deinit(struct pk_hotplug *hotplug);

/* Once it is due, adds the CPUs that have come on line since the last call. */
void pk_hotplug_check(struct pk_hotplug *hotplug, pk_u32_vec *arrived);

/* Has the next check give the CPU again: it is listed a little before it takes events. */
void pk_hotplug_retry(struct pk_hotplug *hotplug, uint32_t cpu);
