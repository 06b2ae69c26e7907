/* Finds the gaps of a run from its facts and the selection, and states them for later commands. */
#pragma once

#include "filters/select/time_ranges.h"
#include "filters/spans/gaps.h"
#include "format/command/facts.h"

/* `filters` are the options in force, and `windows` those of their --time, or NULL. */
void pk_gaps_find(struct pk_gaps *gaps, const struct pk_run *run, const pk_text_vec *filters,
                  const pk_range_vec *windows);

/* Widens the windows to those of another part of the run. */
void pk_gaps_add_part(struct pk_gaps *gaps, const struct pk_run *part);

/* States the windows, if the run is cut, for the commands that come later. */
void pk_gaps_write(const struct pk_gaps *gaps, struct pk_writer *writer);
