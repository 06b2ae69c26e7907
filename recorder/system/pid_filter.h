/* A BPF program that lets a CPU-wide event sample only chosen processes. */
#pragma once

#include <stdint.h>

#include "recorder/system/bpf_hook.h"

/*
 * It errs towards sampling: pids that agree in their low bits pass together, and so does any pid
 * above the newest that it has been told of, since a process runs before its birth is heard of.
 */
struct pk_pid_filter;

/* NULL where this user may not load BPF, or the kernel's pids are not ours. */
struct pk_pid_filter *pk_pid_filter_create(void);
void pk_pid_filter_destroy(struct pk_pid_filter *filter);

void pk_pid_filter_add(struct pk_pid_filter *filter, int32_t pid);
void pk_pid_filter_remove(struct pk_pid_filter *filter, int32_t pid);

/* No process up to `pid` passes any longer unless it was added. */
void pk_pid_filter_exclude_up_to(struct pk_pid_filter *filter, int32_t pid);

/*
 * The program's descriptor, for PERF_EVENT_IOC_SET_BPF and for the caller to close; or -1. A sample
 * that passes goes on to `hook`, which may be NULL.
 */
int pk_pid_filter_load(const struct pk_pid_filter *filter, const struct pk_bpf_hook *hook);
