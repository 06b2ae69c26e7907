/* Durations in buckets that double, for pklatency and pktrace. */
#pragma once

#include "reporters/model/latency/durations.h"
#include "reporters/view/table/table.h"

/*
 * Adds a section for at least one duration, and the columns if the table has none. Its title
 * begins with `name`, and counts `noun`: "calls". `event` is the section's, and may be NULL.
 */
struct pk_section *pk_table_add_histogram(struct pk_table *table, const char *event,
                                          const char *name, const char *noun,
                                          const struct pk_durations *durations);
