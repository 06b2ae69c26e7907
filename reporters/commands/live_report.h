/* pkreport --live. */
#pragma once

#include "reporters/commands/live.h"
#include "reporters/view/report/report.h"

struct pk_error *pk_report_live(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *report_options,
                                const struct pk_live_options *options,
                                const struct pk_table_options *table_options,
                                struct pk_destination *destination);
