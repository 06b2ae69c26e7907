/* pkrec's command line. */
#pragma once

#include "recorder/branches/options.h"
#include "recorder/events/options.h"
#include "recorder/run/output.h"
#include "recorder/run/window.h"
#include "recorder/target/target.h"

struct pk_record_options {
    struct pk_event_options events;
    struct pk_branch_options branches;
    struct pk_target_options target;
    struct pk_tracing_options tracing;
    struct pk_recording_output output;
    struct pk_schedule schedule;
    const char *control;
    uint64_t repeats;  /* 0 for one run */
    size_t ring_bytes; /* 0 for the default */
    bool dry_run, list;

    char **command;  /* the workload's words, or NULL */
    char **own_argv; /* pkrec's */
};

/* When to record, and the rest; for a group whose target is a struct pk_record_options. */
extern const struct pk_option pk_record_option_table[];

/* Refuses options that contradict each other. */
struct pk_error *pk_record_options_check(const struct pk_record_options *options);
void pk_record_options_deinit(struct pk_record_options *options);
