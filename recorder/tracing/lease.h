/*
 * What a recorder holds in tracefs: an instance, and perhaps the top level. Whoever finds a lease
 * with no living owner ends it: the recorder itself, its guardian, or the next recorder.
 *
 * An owner keeps its instance's folder locked. The old values of top-level files are written to
 * the buffer of a second instance, the journal, which every recorder can reach and which lasts
 * exactly as long as the settings do.
 */
#pragma once

#include "recorder/system/tracefs.h"
#include "recorder/tracing/guardian.h"

/* Zeroed, it holds nothing. */
struct pk_lease {
    struct pk_tracefs tracefs;
    char name[48];
    struct tracefs_instance *instance, *journal;
    int setup_lock, owner_lock;
    struct pk_guardian guardian;
};

/* Makes the instance. Other recorders wait with their own set-up until pk_lease_settle(). */
struct pk_error *pk_lease_begin(struct pk_lease *lease);
void pk_lease_settle(struct pk_lease *lease);

/* Close every file of the buffers first. */
void pk_lease_end(struct pk_lease *lease);

/* Whether another recorder has changed the top level. */
bool pk_lease_top_is_taken(const struct pk_lease *lease);

/* Whether any instance, or the top level, runs this tracer. */
bool pk_lease_tracer_is_used(const struct pk_lease *lease, const char *tracer);

/* pk_tracefs_write(), noting first what to restore if `instance` is the top level. */
int pk_lease_set(struct pk_lease *lease, struct tracefs_instance *instance, const char *file,
                 const char *lines);
