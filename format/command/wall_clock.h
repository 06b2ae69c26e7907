/* Dates and times of day as users write them, in ISO 8601. */
#pragma once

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

/* The Unix time of an instant on the clock of a run whose `wall_ns` is known. */
static inline uint64_t pk_run_unix_ns(const struct pk_run *run, uint64_t time_ns)
{
    return run->wall_ns + time_ns - run->start_ns;
}
