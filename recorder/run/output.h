/*
 * Where the recording goes. Unlike another command's output, a file takes its place while the
 * recording goes on, so that it is there after a crash.
 */
#pragma once

#include "format/command/command.h"
#include "format/pkd.h"

struct pk_recording_output {
    struct pk_destination destination; /* the target of pk_destination_options */
    bool by_default;                   /* standard output is a terminal, so it is ./run.pkd */
    bool is_open;
    bool is_new; /* no file had its name */
    off_t size;  /* at the last check */
};

/* Refuses a file, pipe or socket that is also standard error. */
struct pk_error *pk_recording_output_open(struct pk_recording_output *output);

/* Whether what the workload prints would end up in the recording. */
bool pk_recording_output_is_stdout(const struct pk_recording_output *output);

/* At the start of a run: puts the file in its place, unless that would replace an older one. */
struct pk_error *pk_recording_output_commit(struct pk_recording_output *output);

/* Fails if the file has shrunk. A later write would hide that, so call it often. */
struct pk_error *pk_recording_output_check(struct pk_recording_output *output);

/*
 * Flushes the writer. Only once that has worked is an older file replaced, so it outlives whatever
 * fails before.
 */
struct pk_error *pk_recording_output_flush(struct pk_recording_output *output,
                                           struct pk_writer *writer);

/* After a failure: removes a new file that is still empty. Allocates nothing. */
void pk_recording_output_abandon(const struct pk_recording_output *output);

/* Lets a reader see the end. Takes `outcome`, and returns it or its own failure. May be repeated.
 */
struct pk_error *pk_recording_output_close(struct pk_recording_output *output,
                                           struct pk_error *outcome);
