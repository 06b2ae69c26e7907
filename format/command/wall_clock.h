/* The wall clock: times as users write them, in ISO 8601, and as a run has them. */
#pragma once

#include "format/command/output.h"
#include "format/pkd.h"
#include "format/support/scanner.h"

struct pk_wall_time {
    bool has_date, has_zone; /* without a zone it is local */
    int year, month, day, hour, minute, second;
    uint32_t fraction_ns;
    int zone_minutes; /* east of UTC */
};

/* "14:02", "14:02:10.5", "2027-01-02" or "2027-01-02T14:02:10"; a time may end in "Z" or "+01:00".
 */
bool pk_wall_scan(struct pk_scanner *text, struct pk_wall_time *time);

/*
 * In nanoseconds of Unix time, and 0 if earlier. A time without a date is taken `days` after the
 * day of `near_ns`.
 */
uint64_t pk_wall_unix_ns(const struct pk_wall_time *time, uint64_t near_ns, int days);

/* Local time to the second, with its zone, as pk_wall_scan() takes it. */
struct pk_wall_text {
    char text[40];
};
struct pk_wall_text pk_wall_text(uint64_t unix_ns);

/* ---- A run's wall clock. Its `wall_ns` must be known. ---- */

/* "TIME_NS UNIX_NS", one for each step of the wall clock or suspend, in order. */
#define PK_FACT_WALL_STEP "wall_step"

/* A stretch of the run's clock between steps, in which Unix time is `offset_ns` ahead of it. */
struct pk_wall_stretch {
    uint64_t first_ns, until_ns; /* the last stretch lasts until PK_NO_TIME */
    __int128_t offset_ns;
    size_t next_fact;
};

/* Moves to the next stretch, or from a zeroed one to the first. False after the last. */
bool pk_wall_next_stretch(const struct pk_run *run, struct pk_wall_stretch *stretch);

struct pk_wall_stretch pk_wall_stretch_at(const struct pk_run *run, uint64_t time_ns);

static inline uint64_t pk_run_unix_ns(const struct pk_run *run, uint64_t time_ns)
{
    return time_ns + (uint64_t)pk_wall_stretch_at(run, time_ns).offset_ns;
}

/* An error that names `option`, if the run lacks a wall clock. `name` is the input's. */
struct pk_error *pk_wall_check(const struct pk_run *run, const char *name, const char *option);

/* Shows many times of a run. Set `run`, and zero the rest, whenever the run or its facts change. */
struct pk_wall_clock {
    const struct pk_run *run;
    struct pk_wall_stretch stretch; /* of the latest time, as is the text of its second */
    uint64_t unix_s;
    struct pk_wall_text second;
};

/* PK_NO_TIME stays so. */
uint64_t pk_wall_clock_unix_ns(struct pk_wall_clock *clock, uint64_t time_ns);

enum pk_wall_style {
    PK_WALL_NANOSECONDS = 1, /* else microseconds */
    PK_WALL_AS_PERF = 2,     /* a space for the T, and no zone */
};

/* Local time, as in "2027-01-02T14:02:10.123456+0100". No time counts as the run's start. */
void pk_wall_clock_write(struct pk_wall_clock *clock, uint64_t time_ns, unsigned style,
                         struct pk_output *out);

/* The same for a Unix time. */
void pk_wall_write(uint64_t unix_ns, unsigned style, struct pk_output *out);
