/*
 * System calls by way of a BPF program and rings of its own, which slows a call a quarter as much
 * as perf's two samples do. They reach the queue as the samples that perf would have written.
 */
#pragma once

#include "recorder/events/plan.h"
#include "recorder/rings/queue.h"

struct pk_syscall_rings;

/* The default `ring_bytes`. The fewer the CPUs, the longer the drain may have to wait for one. */
size_t pk_syscall_ring_bytes(size_t cpu_count);

/*
 * Stands in for the plan's raw_syscalls:*, on `all_tasks` or else on none so far. A ring holds as
 * many calls as one of perf's of `ring_bytes`. NULL if the plan, the user or the kernel rules it
 * out; the caller then opens those events itself.
 */
struct pk_syscall_rings *pk_syscall_rings_create(const struct pk_plan *plan, const pk_u32_vec *cpus,
                                                 size_t ring_bytes, bool all_tasks);
void pk_syscall_rings_destroy(struct pk_syscall_rings *rings);

/* The id of its samples for a request, or 0 if that is not one of its own or `rings` is NULL. */
uint64_t pk_syscall_rings_id(const struct pk_syscall_rings *rings,
                             const struct pk_request *request);

/* Both are safe on any thread. */
void pk_syscall_rings_add_thread(struct pk_syscall_rings *rings, uint32_t tid);
void pk_syscall_rings_turn(struct pk_syscall_rings *rings, bool on);

/* It becomes readable as the rings fill. */
int pk_syscall_rings_fd(const struct pk_syscall_rings *rings);

/* Queues what the rings hold, and returns how many losses it has told of. */
uint64_t pk_syscall_rings_drain(struct pk_syscall_rings *rings, struct pk_queue *queue, bool last);
