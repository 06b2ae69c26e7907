/*
 * The kprobe and uprobe events of one recording, in a group of their own. They are removed at its
 * end; after a kill, by a guardian; and failing that by the next pkrec. No other group is touched.
 */
#pragma once

#include "recorder/system/tracefs.h"
#include "recorder/tracing/guardian.h"

/* Zeroed, it has not begun. */
struct pk_probe_group {
    struct pk_tracefs tracefs;
    struct pk_guardian guardian;
    char name[40];
    int owner_lock; /* on the group's folder, once it has one: its owner lives */
};

struct pk_error *pk_probe_group_begin(struct pk_probe_group *group);
void pk_probe_group_end(struct pk_probe_group *group);

/* Refuses a kind of probe that this kernel lacks, or that this user may not define. */
struct pk_error *pk_probe_group_check(const struct pk_probe_group *group, bool in_kernel);

/* Adds a place to the event with this number. `type` is "p" or "r"; `place` has the arguments. */
struct pk_error *pk_probe_group_define(struct pk_probe_group *group, bool in_kernel,
                                       const char *type, size_t event, const char *place);

/* For perf_event_attr.config. */
struct pk_error *pk_probe_group_event_id(const struct pk_probe_group *group, size_t event,
                                         uint64_t *id);

/* Removes the groups whose owners are dead. Needs the set-up lock; see pk_tracefs_lock_setup(). */
void pk_probe_groups_remove_abandoned(const struct pk_tracefs *tracefs);
