/* The PMUs that the kernel describes in sysfs: their types, CPUs, named events and fields. */
#pragma once

#include "format/support/arena.h"
#include "recorder/events/request.h"

/* Adds the PMUs' names, in order. They belong to `arena`. */
void pk_pmu_names(struct pk_arena *arena, pk_text_vec *names);

/* Adds the names of a PMU's events, likewise. */
void pk_pmu_event_names(const char *pmu, struct pk_arena *arena, pk_text_vec *names);

/* Adds an event of `pmu` with its type and CPUs and no config, or returns false without that PMU.
 */
bool pk_pmu_add(const char *pmu, const char *name, pk_request_vec *requests);

/* The terms that a named event stands for, as "event=0x3c,umask=1", to free; or NULL. */
char *pk_pmu_event_terms(const char *pmu, const char *name);

/* What the PMU says of itself under caps/, to free; or NULL. */
char *pk_pmu_capability(const char *pmu, const char *name);

/* Puts `value` into the bits that the PMU gives `field`. */
struct pk_error *pk_pmu_set_field(const char *pmu, const char *field, uint64_t value,
                                  struct perf_event_attr *attr);

/* The attr's member "config", "config1" or "config2"; NULL for any other name. */
__u64 *pk_config_named(struct perf_event_attr *attr, const char *name);

/* Gives an event the CPUs of the PMU that its type names, if that serves one kind of core. */
void pk_pmu_keep_to_own_cores(struct pk_request *request);

/*
 * On a CPU with several kinds of core, replaces the group that begins at `first` and ends the
 * list with one copy for each kind that can run it, if it has a hardware event that names no PMU.
 */
struct pk_error *pk_pmu_split_hybrid(pk_request_vec *requests, size_t first);
