/* What is known only at the end of a run: its last facts, and what the user should be told. */
#pragma once

#include "recorder/cputime/meter.h"
#include "recorder/run/drain.h"
#include "recorder/run/window.h"

struct pk_ending {
    uint64_t time_ns;
    uint64_t open_ns;     /* how long the window was open */
    const char *ended_by; /* as PK_FACT_ENDED_BY */
    int exit_status;      /* or -1 */
    int signal;           /* that killed the command and did not come to pkrec, or 0 */
    struct pk_drain_counts counts;
    struct pk_meter_result meter;
    const struct pk_bursts *bursts; /* or NULL */
    PK_VEC(char *) warnings;
};

void pk_ending_deinit(struct pk_ending *ending);

/* Fills in `warnings`. */
void pk_ending_explain(struct pk_ending *ending, const struct pk_window *window);

void pk_ending_write(const struct pk_ending *ending, struct pk_writer *writer);
