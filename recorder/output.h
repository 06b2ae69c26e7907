/*
 * Where the recording goes. Unlike another command's output, a file takes its place as soon as
 * the recording has started, so that it is there after a crash.
 */
#pragma once

#include "format/support/command.h"

struct pk_recording_output {
    struct pk_destination destination; /* the target of pk_destination_options */
    bool by_default;                   /* standard output is a terminal, so it is ./run.pkd */
    bool is_open;
};

/* Refuses a file, pipe or socket that is also standard error. */
struct pk_error *pk_recording_output_open(struct pk_recording_output *output);

/* Whether what the workload prints would end up in the recording. */
bool pk_recording_output_is_stdout(const struct pk_recording_output *output);

/* Replaces the file that was there. */
struct pk_error *pk_recording_output_commit(struct pk_recording_output *output);

/* Lets a reader see the end. Takes `outcome`, and returns it or its own failure. May be repeated.
 */
struct pk_error *pk_recording_output_close(struct pk_recording_output *output,
                                           struct pk_error *outcome);
