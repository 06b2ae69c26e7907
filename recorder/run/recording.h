/* A whole recording: what its runs share, and running them in turn. */
#pragma once

#include "recorder/probes/probes.h"
#include "recorder/run/control.h"
#include "recorder/run/options.h"
#include "recorder/target/workload.h"

struct pk_recording {
    struct pk_record_options *options;
    struct pk_signals signals;
    struct pk_target target;
    struct pk_probes *probes; /* or NULL */
    struct pk_plan plan;
    struct pk_control control;
    struct pk_writer *writer;
    struct pk_launch launch;
    struct pk_workload workload; /* of the latest run */
    bool stopped;                /* by --control, or because the target has ended */
};

/* `recording` starts zeroed, and needs pk_recording_deinit() whatever comes of this. */
struct pk_error *pk_recording_init(struct pk_recording *recording,
                                   struct pk_record_options *options);
void pk_recording_deinit(struct pk_recording *recording);

/*
 * Records each run and closes the output. The last run's workload may still be running.
 * `*failed_status` is the first status other than 0 of the workloads before it.
 */
struct pk_error *pk_recording_run(struct pk_recording *recording, int *failed_status);

/* Waits for the workload, passing signals on. Returns its status, or 0 when there is none. */
int pk_recording_await_workload(struct pk_recording *recording);
