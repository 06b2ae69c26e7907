/*
 * The samples of `perf record --off-cpu`, which perf's BPF program measures. Most are sums by
 * thread and stack, written at the end under made-up times. From perf 6.16 a long wait is a sample
 * of its own, taken as it ends.
 */
#pragma once

#include "readers/perf/decode/events.h"
#include "readers/process/processes.h"

/* The first of the made-up times. */
#define PK_PERF_DUMMY_TIME_NS (UINT64_MAX << 32)

enum {
    PK_PERF_BPF_WAIT_DEPTH = 32 /* frames that the program keeps */
};

bool pk_perf_is_bpf_wait(const struct pk_perf_event *event);

/* Makes a parsed sample that of the thread which waited. False when it is malformed. */
bool pk_perf_bpf_wait_parse(const struct pk_processes *tasks, struct pk_perf_sample *sample);
