/* Where pauses and selections, this command's and earlier ones, leave out a thread's records. */
#pragma once

#include "filters/select/time_ranges.h"
#include "format/command/facts.h"
#include "format/pkd.h"

/* Zeroed, there are none. Free `windows` when done. */
struct pk_gaps {
    bool is_cut;          /* by time */
    pk_range_vec windows; /* then the times that are left, in order and apart */
    bool has_unplaced;    /* there may be others, at unknown times, as under --cpu */
};

/* `filters` are the options in force, and `windows` those of their --time, or NULL. */
void pk_gaps_find(struct pk_gaps *gaps, const struct pk_run *run, const pk_text_vec *filters,
                  const pk_range_vec *windows);

/* Widens the windows to those of another part of the run. */
void pk_gaps_add_part(struct pk_gaps *gaps, const struct pk_run *part);

/* States the windows, if the run is cut, for the commands that come later. */
void pk_gaps_write(const struct pk_gaps *gaps, struct pk_writer *writer);

/* The last instant that no gap parts from `time_ns`. */
uint64_t pk_gaps_window_end(const struct pk_gaps *gaps, uint64_t time_ns);
