/* An input as JSON describes it, in pkinfo and in every table. */
#pragma once

#include "filters/select/summary.h"
#include "format/command/output.h"

/*
 * An input's JSON object, without its closing brace. Unless the scan had
 * PK_WANT_TRACES, it may not know the events of the trace records.
 */
void pk_summary_write_json(struct pk_output *out, const struct pk_summary *summary,
                           bool wanted_traces);
