/* What --dry-run and --list print. */
#pragma once

#include "format/command/output.h"
#include "recorder/events/plan.h"

/* Each event's attributes that are not 0, under the names that `perf record -vv` has for them. */
void pk_print_plan(struct pk_output *out, const struct pk_plan *plan);

/* The events that this user can record here. A `pattern` keeps those whose name or kind has it. */
void pk_print_events(struct pk_output *out, const char *pattern);
