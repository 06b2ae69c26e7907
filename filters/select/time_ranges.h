/* The value of --time: parsing it, and fitting it to a run. */
#pragma once

#include "format/command/options.h"

struct pk_time_bound {
    enum {
        PK_BOUND_OPEN,
        PK_BOUND_ABSOLUTE,
        PK_BOUND_RELATIVE,
        PK_BOUND_SHARE
    } kind;
    uint64_t value; /* nanoseconds; for a share, billionths of a percent */
};

struct pk_time_range {
    struct pk_time_bound start, stop;
};
typedef PK_VEC(struct pk_time_range) pk_time_ranges;

/* Adds the ranges of one input's specification, which ends at a NUL or a ':'. */
struct pk_error *pk_time_parse(const char *text, pk_time_ranges *ranges);

bool pk_time_needs_span(const pk_time_ranges *ranges);

/*
 * Replaces `resolved` with inclusive ranges of instants on the run's clock, and `windows` with the
 * stretches of time that they cover, in order and joined where they meet. `span` serves
 * percentages.
 */
struct pk_error *pk_time_resolve(const pk_time_ranges *ranges, uint64_t start_ns,
                                 struct pk_range span, pk_range_vec *resolved,
                                 pk_range_vec *windows);

/* Puts windows in order, and joins those that meet. */
void pk_join_windows(pk_range_vec *windows);

/* Seconds with nine decimals. */
struct pk_seconds {
    char text[24];
};
struct pk_seconds pk_seconds(uint64_t time_ns);

/* Widens a span to take in another. A span of no time has PK_NO_TIME at both ends. */
static inline void pk_span_widen(uint64_t *first_ns, uint64_t *last_ns, uint64_t from_ns,
                                 uint64_t to_ns)
{
    *first_ns = PK_MIN(*first_ns, from_ns);
    *last_ns = PK_MAX(*last_ns + 1, to_ns + 1) - 1;
}
