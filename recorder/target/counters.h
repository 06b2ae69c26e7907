/* A plan's events, open on each thread and CPU of the target and joined to the rings. */
#pragma once

#include "recorder/events/plan.h"
#include "recorder/rings/dedup.h"
#include "recorder/rings/sizes.h"
#include "recorder/rings/syscalls.h"
#include "recorder/target/hotplug.h"
#include "recorder/target/target.h"

struct pk_counter {
    int fd;
    uint32_t request; /* index in the plan */
    uint64_t id;      /* the kernel's */
    struct pk_ring *ring;
    bool is_of_cpu; /* and not of a thread */
};

/* Zeroed but for `plan` and `target`, it has none. */
struct pk_counters {
    struct pk_plan *plan;
    struct pk_target *target;
    bool is_open;
    pk_u32_vec cpus;   /* those that have rings */
    pk_ring_vec rings; /* they never move; more are added under the lock of `dedup` */
    struct pk_ring_sizes ring_sizes;
    struct pk_map ring_of;             /* by use and CPU */
    struct pk_syscall_rings *syscalls; /* or NULL */
    pthread_mutex_t lock; /* the thread that opens counters holds it to change these two */
    PK_VEC(struct pk_counter) open;
    struct pk_map request_of_id;
    struct pk_dedup dedup;
    struct pk_hotplug hotplug;
    uint64_t last_id;      /* the kernel's ids rise */
    _Atomic int filter_fd; /* the program that the free clock has been given, or 0 */

    struct pk_map attached; /* the running threads that have been given events, by tid */
    unsigned attach_passes;
    /*
     * A thread that was half made when its parent got events has inherited none, and is not yet in
     * /proc. These were busy at that moment, and may still be making one.
     */
    PK_VEC(struct pk_parent {
        uint32_t tid;
        uint64_t cpu_ticks;
    }) parents;
};

/* Opens them all, off. `command_pid` is for a PK_TARGET_COMMAND; `ring_bytes` may be 0. */
struct pk_error *pk_counters_open(struct pk_counters *counters, pid_t command_pid,
                                  size_t ring_bytes);
void pk_counters_deinit(struct pk_counters *counters);

/* Opens more, off, on threads that `parents` may have made. Call it while any of those is left. */
void pk_counters_catch_up(struct pk_counters *counters);

/* Opens more, off, on a process that the kernel has taken its own from. */
struct pk_error *pk_counters_reattach(struct pk_counters *counters, uint32_t pid);

/*
 * Opens more, off, for a CPU that has come on line: its own, in place of those that it had; and if
 * it is new, its rings and those of these threads. ENODEV means that it is not ready.
 */
struct pk_error *pk_counters_follow_cpu(struct pk_counters *counters, uint32_t cpu,
                                        const pk_u32_vec *tids);

/* NULL if the CPU has none. */
struct pk_ring *pk_counters_ring(const struct pk_counters *counters, enum pk_ring_use use,
                                 uint32_t cpu);

/* These four are safe on any thread. The first makes an ioctl on each group with this duty. */
bool pk_counters_control(struct pk_counters *counters, enum pk_duty duty, unsigned long command,
                         uintptr_t argument);
void pk_counters_turn(struct pk_counters *counters, enum pk_duty duty, bool on);
bool pk_counters_filter_free_clock(struct pk_counters *counters, int program_fd); /* takes it */
const struct pk_request *pk_counters_request(struct pk_counters *counters, uint64_t id);

/* What the clock has counted while it was on, in ended tasks too; 0 if that cannot be told. */
uint64_t pk_counters_clock_ns(const struct pk_counters *counters);

/* Turns all off for good, and gives each ring its kernel_lost. */
void pk_counters_stop(struct pk_counters *counters);
