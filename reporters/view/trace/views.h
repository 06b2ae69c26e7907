/* What pktrace makes of a scan. Each reads it to its end. */
#pragma once

#include "reporters/model/calls/function_profile.h"
#include "reporters/view/table/table.h"

#define PK_LISTING_WANTS                                                                           \
    (PK_CALLS_WANTS | PK_WANT_ORDER | PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD | PK_WANT_COST | \
     PK_WANT_EXTRAS)

struct pk_listing_options {
    bool nanoseconds, wall_clock;
};

/* The records as text. The scan must have PK_LISTING_WANTS. */
struct pk_error *pk_trace_list(struct pk_scan *scan, struct pk_listing_options options, int fd);

/* Each fills an empty table from a scan that has PK_CALL_SPAN_WANTS. */
struct pk_error *pk_trace_profile_table(struct pk_scan *scan, struct pk_table *table);
struct pk_error *pk_trace_histogram_table(struct pk_scan *scan, const char *function,
                                          struct pk_table *table);
