/*
 * What a recorder holds in tracefs: an instance, and perhaps the top level. Whoever finds a session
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
struct pk_trace_session {
    struct pk_tracefs tracefs;
    char name[48];
    struct tracefs_instance *instance, *journal;
    int setup_lock, owner_lock;
    struct pk_guardian guardian;
};

/* Makes the instance. Other recorders wait with their own set-up until
 * pk_trace_session_end_setup(). */
struct pk_error *pk_trace_session_begin(struct pk_trace_session *session);
void pk_trace_session_end_setup(struct pk_trace_session *session);

/* Close every file of the buffers first. */
void pk_trace_session_end(struct pk_trace_session *session);

/* Whether another recorder has changed the top level. */
bool pk_trace_session_top_is_taken(const struct pk_trace_session *session);

/* Whether any instance, or the top level, runs this tracer. */
bool pk_trace_session_tracer_is_used(const struct pk_trace_session *session, const char *tracer);

/* pk_tracefs_write(), noting first what to restore if `instance` is the top level. */
int pk_trace_session_set(struct pk_trace_session *session, struct tracefs_instance *instance,
                         const char *file, const char *lines);
