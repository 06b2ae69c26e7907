/*
 * Runs for 300 ms and sleeps for 700 ms, then prints how many nanoseconds it was running,
 * preempted, stalled and asleep. A stall is a gap with no context switch: a hypervisor took the CPU
 * away.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/stepper_burn.h"

enum {
    WORK_NS = 300000000,
    SLEEP_US = 700000,
    STALL_NS = 500000
};

static int64_t running_ns, preempted_ns, stalled_ns, asleep_ns;

static long context_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

__attribute__((noinline)) static void work(void)
{
    long switches = context_switches();
    int64_t last_ns = read_clock_ns(CLOCK_MONOTONIC);
    while (running_ns < WORK_NS) {
        for (int turn = 0; turn < 20000; turn++)
            __asm__ volatile("");
        /* The counts on both sides of the clock's reading agree, so a switch lands in its own gap.
         */
        long before = switches, seen;
        int64_t now_ns;
        do {
            seen = context_switches();
            now_ns = read_clock_ns(CLOCK_MONOTONIC);
            switches = context_switches();
        } while (seen != switches);
        int64_t gap_ns = now_ns - last_ns;
        *(switches != before  ? &preempted_ns
          : gap_ns > STALL_NS ? &stalled_ns
                              : &running_ns) += gap_ns;
        last_ns = now_ns;
    }
}

__attribute__((noinline)) static void nap(void)
{
    int64_t began_ns = read_clock_ns(CLOCK_MONOTONIC);
    usleep(SLEEP_US);
    asleep_ns = read_clock_ns(CLOCK_MONOTONIC) - began_ns;
}

int main(void)
{
    work();
    nap();
    printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", running_ns, preempted_ns,
           stalled_ns, asleep_ns);
    return 0;
}
