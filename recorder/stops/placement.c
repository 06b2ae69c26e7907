#include "recorder/stops/placement.h"

#include <stdio.h>

#include "format/command/command.h"
#include "recorder/system/system_files.h"
#include "recorder/system/threads.h"

enum {
    LOOK_INTERVAL_NS = 10000000,
    STAY_NS = 1000000000,
    DOUBTS_TO_MOVE = 3,
};

static bool has_spare_cpu(const struct pk_lane_placement *placement)
{
    /* The fourth field begins with the number of runnable threads, this one among them. */
    PK_AUTO_FREE char *load = pk_system_text("/proc/loadavg");
    int at = 0;
    if (!load || sscanf(load, "%*s %*s %*s %n", &at) < 0 || !at)
        return false;
    return strtol(load + at, NULL, 10) - 1 <= CPU_COUNT(&placement->others);
}

static void move(struct pk_lane_placement *placement, bool away)
{
    placement->is_away =
        away && !sched_setaffinity(0, sizeof placement->others, &placement->others);
    placement->doubts = 0;
    if (!placement->is_away)
        pk_pin_this_thread(placement->cpu);
}

void pk_lane_placement_init(struct pk_lane_placement *placement, uint32_t cpu)
{
    *placement = (struct pk_lane_placement){.cpu = cpu};
    sched_getaffinity(getpid(), sizeof placement->others, &placement->others);
    CPU_CLR(cpu, &placement->others);
    move(placement, false);
}

void pk_lane_placement_return(struct pk_lane_placement *placement)
{
    placement->look_at_ns = pk_monotonic_ns() + STAY_NS;
    if (placement->is_away)
        move(placement, false);
}

void pk_lane_placement_review(struct pk_lane_placement *placement)
{
    uint64_t now_ns = pk_monotonic_ns();
    if (now_ns < placement->look_at_ns)
        return;
    bool is_first = !placement->look_at_ns, is_spare = has_spare_cpu(placement);
    placement->look_at_ns = now_ns + LOOK_INTERVAL_NS;
    placement->doubts = is_spare == placement->is_away ? 0 : placement->doubts + 1;
    if (placement->doubts >= (is_first ? 1 : DOUBTS_TO_MOVE))
        move(placement, is_spare);
}
