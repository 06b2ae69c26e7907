/*
 * Captures Python frames without the kernel's help, by stopping the thread. They belong with the
 * registers and stack of the same instant, so each stop makes a sample of its own, and the clock's
 * samples of that thread are dropped for as long as stops keep coming.
 */
#pragma once

#include "readers/runtimes/python/captures.h"
#include "recorder/cputime/meter.h"

/* All of it stays the caller's. */
struct pk_python_stops_setup {
    struct pk_counters *counters;
    struct pk_queue *queue;
    struct pk_meter *meter;
    pid_t command_pid; /* of a PK_TARGET_COMMAND */
    struct pk_python_captures *captures;

    /* False unless the process runs Python now. Called on several threads. */
    bool (*find)(void *context, int32_t pid, struct pk_python_process *process);
    void *context;
};

struct pk_python_stops;

/* It is turned off at first. */
struct pk_python_stops *pk_python_stops_create(const struct pk_python_stops_setup *setup);
void pk_python_stops_destroy(struct pk_python_stops *stops);

void pk_python_stops_turn(struct pk_python_stops *stops, bool on);

/* Begins to stop a process and, until they call exec, its forks. Else tells the captures why not.
 */
void pk_python_stops_add(struct pk_python_stops *stops, int32_t pid, bool is_fork);

/* ---- For the drain ---- */

/* Whether a stop stands for this sample of the kernel's. */
bool pk_python_stops_replace(struct pk_python_stops *stops, const struct pk_sample_head *head);

/* The thread has called exec, so nothing stands for its samples since its last stop. */
void pk_python_stops_end_thread(struct pk_python_stops *stops, int32_t tid);

/* All samples that stops stood for have been drained. */
void pk_python_stops_forget_thread(struct pk_python_stops *stops, int32_t tid);

/* How many samples have found the queue full since the last call. */
uint64_t pk_python_stops_take_lost(struct pk_python_stops *stops);
