/* pkreport --live: a table of the latest samples of a stream, redrawn as they come. */
#pragma once

#include "reporters/view/report/report.h"
#include "reporters/view/table/print.h"

struct pk_live_options {
    uint64_t interval_ms; /* between tables */
    uint64_t window_ms;   /* how long a sample counts after it came; 0 for ever */
};

/* Runs until the input ends, or in the browser until the user leaves. */
struct pk_error *pk_report_live(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *report_options,
                                const struct pk_live_options *options,
                                const struct pk_table_options *table_options,
                                struct pk_destination *destination);
