/*
 * --focus, --ignore and --hide, for trace records. A traced call's own time is its duration less
 * its callees', so no record can be taken out without changing another call. They are flagged
 * instead, with PK_RECORD_EXCLUDED and PK_TRACE_HIDDEN, for the pairing of calls to follow.
 */
#pragma once

#include "filters/select/patterns.h"

struct pk_call_marker;

/* The patterns must outlive it. */
struct pk_call_marker *pk_call_marker_create(const struct pk_patterns *focus,
                                             const struct pk_patterns *ignore,
                                             const struct pk_patterns *hide);
void pk_call_marker_destroy(struct pk_call_marker *marker);

/* Takes every batch that has trace records, with its losses and order, before any selection. */
void pk_call_marker_apply(struct pk_call_marker *marker, const struct pk_item *item,
                          struct pk_batch *batch);

/* Whether the run has had a function tracer's record. If not, flagged records can simply go. */
bool pk_call_marker_saw_calls(const struct pk_call_marker *marker);

void pk_call_marker_end_segment(struct pk_call_marker *marker);
void pk_call_marker_end_run(struct pk_call_marker *marker);
