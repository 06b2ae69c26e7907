/*
 * Sampling while tasks are being born. A task that inherits a clock starts a whole period afresh,
 * so a brief one is sampled at fixed offsets, or never. For such spells, samples come instead from
 * a clock that runs free of the tasks:
 *
 * - Each CPU's own timer, behind a filter of pids. It also sees processes end.
 * - Where that is not allowed, a strobe: a very fast inherited clock, turned on for an instant at
 *   a random moment of each period.
 */
#pragma once

#include "recorder/target/counters.h"

struct pk_free_clock;

/* The plan must have a free clock. Nothing runs until it is first called for. */
struct pk_free_clock *pk_free_clock_create(struct pk_counters *counters);

struct pk_strobe_counts {
    uint64_t due, missed; /* it misses its moment on a machine that is too busy */
};

/* Ends it for good. Its samples can still be weighed. */
struct pk_strobe_counts pk_free_clock_stop(struct pk_free_clock *clock);
void pk_free_clock_destroy(struct pk_free_clock *clock);

/* It runs only while the window is open, which at first it is not. */
void pk_free_clock_set_window(struct pk_free_clock *clock, bool open);

/* Keeps it running for the next hundred samples or so for each of `tasks`. */
void pk_free_clock_call_for(struct pk_free_clock *clock, uint32_t tasks);

/* Counts a sample against those; one of a steady thread, which had no need of it, counts more. */
void pk_free_clock_spend(struct pk_free_clock *clock, bool is_steady);

/* The latest sample does not count against those. */
void pk_free_clock_prolong(struct pk_free_clock *clock);

/* Whether this time, a recent one, lies in a spell. */
bool pk_free_clock_is_running(struct pk_free_clock *clock, uint64_t time_ns);

/* Whether it is running, or is about to. */
bool pk_free_clock_is_active(struct pk_free_clock *clock);

/* The time that a sample of the free clock stands for, or 0 when it is to be dropped. */
uint64_t pk_free_clock_weigh(struct pk_free_clock *clock, uint64_t time_ns, uint32_t cpu);
