/* What a foreign event counts, where only its name tells. */
#pragma once

/* The event of `perf record --off-cpu`, whose samples are waits. */
#define PK_PERF_OFF_CPU_EVENT "offcpu-time"

/* "ns", "cycles" or "events", as pk_event.unit. */
const char *pk_unit_of_event(const char *name);
