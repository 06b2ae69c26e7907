/*
 * Where a lane runs. On its own CPU it takes a ticking thread's place at once, and wakes no other.
 * But if a CPU is idle, a tracee then resumes there with cold caches, which costs twice as much as
 * the stop. So while the machine has a CPU to spare, a lane that only traces keeps off its own.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct pk_lane_placement {
    uint32_t cpu;
    cpu_set_t others; /* that this process may use */
    bool is_away;
    unsigned doubts; /* how many looks in a row have spoken against that */
    uint64_t look_at_ns;
};

/* Each is called on the lane's thread. */
void pk_lane_placement_init(struct pk_lane_placement *placement, uint32_t cpu);
void pk_lane_placement_review(struct pk_lane_placement *placement);

/* For a hold: brings the lane to its own CPU, to stay for a while. */
void pk_lane_placement_return(struct pk_lane_placement *placement);
