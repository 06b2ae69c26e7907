/* One run: setting it up, watching over it, and ending it. */
#pragma once

#include "recorder/run/recording.h"

/* Leaves the workload running if the run ended first. Only the `first` run gives advice. */
struct pk_error *pk_record_run(struct pk_recording *recording, bool first);
