/* The value of --time: parsing it, and fitting it to a run. */
#pragma once

#include "format/command/options.h"
#include "format/command/wall_clock.h"
#include "readers/input/folder_files.h"

struct pk_time_bound {
    enum {
        PK_BOUND_OPEN,
        PK_BOUND_ABSOLUTE,
        PK_BOUND_RELATIVE,
        PK_BOUND_SHARE,
        PK_BOUND_FROM_END,
        PK_BOUND_WALL,       /* Unix time */
        PK_BOUND_STEADY,     /* the same, but without the steps of a folder's last run */
        PK_BOUND_TIME_OF_DAY /* until its day is known */
    } kind;
    uint64_t value; /* nanoseconds; for a share, billionths of a percent */
    struct pk_wall_time time_of_day;
};

struct pk_time_range {
    struct pk_time_bound start, stop;
};
typedef PK_VEC(struct pk_time_range) pk_time_ranges;

/* The length of the first input's specification: up to a ':' that is not in a time of day. */
size_t pk_time_part_length(const char *text);

/* Adds the ranges of that specification. */
struct pk_error *pk_time_parse(const char *text, pk_time_ranges *ranges);

/* Whether they depend on when the input's records begin or end. */
bool pk_time_needs_span(const pk_time_ranges *ranges);

/* Gives times of day their dates: the latest that meet `wall_span`, or else the nearest to it. */
void pk_time_choose_days(pk_time_ranges *ranges, struct pk_range wall_span);

/* Has times count back from a folder's end, rather than from each run's. */
void pk_time_set_end(pk_time_ranges *ranges, const struct pk_folder_end *end);

/* Adds ranges of Unix time outside which nothing in that folder is selected. */
void pk_time_wall_limits(const pk_time_ranges *ranges, const struct pk_folder_end *end,
                         pk_range_vec *limits);

bool pk_time_uses_wall_clock(const pk_time_ranges *ranges);

/*
 * Replaces `placed` with the ranges, with Unix times moved to the run's clock. `span` is as below.
 * `end` is that of the folder, or NULL.
 */
void pk_time_place(const pk_time_ranges *ranges, const struct pk_run *run, struct pk_range span,
                   const struct pk_folder_end *end, pk_time_ranges *placed);

/*
 * Replaces `resolved` with inclusive ranges of instants on the run's clock, and `windows` with the
 * stretches of time that they cover, in order and joined where they meet. `span` serves
 * percentages and times from the end. The ranges hold no wall-clock times.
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
