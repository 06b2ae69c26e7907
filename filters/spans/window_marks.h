/*
 * --during and --outside select times of their own for each thread, and leave marks among the
 * records where a thread enters or leaves them. spec/format.md describes those.
 */
#pragma once

#include "format/command/facts.h"
#include "format/support/map.h"
#include "format/support/vec.h"

static inline bool pk_is_window_mark(const struct pk_sideband *record)
{
    return record->flags & PK_SIDEBAND_WINDOW && record->type == PK_SIDEBAND_COMM;
}

static inline bool pk_run_has_window_marks(const struct pk_run *run)
{
    return pk_run_fact(run, PK_FACT_THREADS_START);
}

/* Whether a thread is selected before its first mark. It is not once --during has been at work. */
static inline bool pk_run_starts_selected(const struct pk_run *run)
{
    const char *state = pk_run_fact(run, PK_FACT_THREADS_START);
    return !state || strcmp(state, "out") != 0;
}

/* Idle threads, and those that the recording does not name, are told apart by their CPU. */
static inline uint64_t pk_window_key(int32_t tid, uint32_t cpu)
{
    return tid > 0 ? (uint32_t)tid : pk_pair(1, cpu);
}
