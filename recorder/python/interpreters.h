/*
 * Notices the processes that run CPython, and has their frames captured with each sample: in the
 * kernel where that is allowed, else by stopping the thread.
 */
#pragma once

#include "readers/files/mapped_file.h"
#include "readers/runtimes/python/reader.h"
#include "recorder/cputime/meter.h"

struct pk_interpreters;

/* Costs nothing more until a Python process is seen. NULL when no event copies stacks. */
struct pk_interpreters *pk_interpreters_create(struct pk_counters *counters, struct pk_queue *queue,
                                               struct pk_meter *meter, pid_t command_pid);

/* All of these take NULL. */
void pk_interpreters_destroy(struct pk_interpreters *interpreters);

/* As the window opens and closes. At first it is closed. */
void pk_interpreters_turn(struct pk_interpreters *interpreters, bool on);

/* For the decoder. */
struct pk_python_captures *pk_interpreters_captures(struct pk_interpreters *interpreters);

/*
 * Before a command starts. Loading the BPF program takes longer than Python needs to reach its
 * script, so that is done now if the command looks like Python.
 */
void pk_interpreters_expect(struct pk_interpreters *interpreters, char *const *argv);

/* Of a process that ran before the recording began. */
void pk_interpreters_add_mapping(struct pk_interpreters *interpreters,
                                 const struct pk_mapped_file *file);

/* ---- For the drain ---- */

/* Any record but a sample. They may come out of order within a round. */
void pk_interpreters_note(struct pk_interpreters *interpreters,
                          const struct perf_event_header *record);

/* Whether the sample is to be dropped, as a stop has made one in its place. */
bool pk_interpreters_replace(struct pk_interpreters *interpreters,
                             const struct pk_sample_head *head);

/* How many of those that stops made have been lost since the last call. */
uint64_t pk_interpreters_take_lost(struct pk_interpreters *interpreters);

/* Once the rings are drained: acts on those records, and collects the samples' captures. */
void pk_interpreters_end_round(struct pk_interpreters *interpreters);

/* ---- For the thread that decodes ---- */

/* Captures a thread that is blocked, if it is Python's. */
void pk_interpreters_read_blocked(struct pk_interpreters *interpreters, int32_t pid,
                                  struct pk_python_thread thread);

/* No sample before this time remains to be decoded. */
void pk_interpreters_expire(struct pk_interpreters *interpreters, uint64_t time_ns);

/* Adds a warning to the run if a notable part of the frames could not be confirmed. */
void pk_interpreters_explain(struct pk_interpreters *interpreters, struct pk_writer *writer);
