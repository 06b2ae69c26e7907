/* A plan's events, open on each thread and CPU of the target and joined to the rings. */
#pragma once

#include "recorder/events/plan.h"
#include "recorder/rings/dedup.h"
#include "recorder/rings/sizes.h"
#include "recorder/rings/syscalls.h"
#include "recorder/target/target.h"

struct pk_counter {
    int fd;
    uint32_t request; /* index in the plan */
    uint64_t id;      /* the kernel's */
    struct pk_ring *ring;
};

/* Zeroed but for `plan` and `target`, it has none. */
struct pk_counters {
    struct pk_plan *plan;
    struct pk_target *target;
    pk_ring_vec rings;
    struct pk_ring_sizes ring_sizes;
    struct pk_syscall_rings *syscalls; /* or NULL */
    pthread_mutex_t lock; /* the thread that opens counters holds it to change these two */
    PK_VEC(struct pk_counter) open;
    struct pk_map request_of_id;
    struct pk_dedup dedup;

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

/* These three are safe on any thread. The first makes an ioctl on each group with this duty. */
bool pk_counters_control(struct pk_counters *counters, enum pk_duty duty, unsigned long command,
                         uintptr_t argument);
void pk_counters_turn(struct pk_counters *counters, enum pk_duty duty, bool on);
const struct pk_request *pk_counters_request(struct pk_counters *counters, uint64_t id);

/* What the clock has counted while it was on, in ended tasks too; 0 if that cannot be told. */
uint64_t pk_counters_clock_ns(const struct pk_counters *counters);

/* Turns all off for good, and gives each ring its kernel_lost. */
void pk_counters_stop(struct pk_counters *counters);
