#include "recorder/cputime/vantage.h"

#include <fcntl.h>
#include <stdio.h>

#include "format/command/command.h"

enum {
    STAY_NS = 20000000, /* a move disturbs the CPU that it leaves, too */
    AVERAGED = 16,
};

void pk_vantage_init(struct pk_vantage *vantage, size_t cpu_count)
{
    *vantage = (struct pk_vantage){.blind_cpu = PK_NO_CPU,
                                   .weight = 1,
                                   .load_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
                                   .cpu_count = (double)cpu_count,
                                   .runnable = (double)cpu_count};
    sched_getaffinity(0, sizeof vantage->allowed, &vantage->allowed);
}

void pk_vantage_deinit(struct pk_vantage *vantage)
{
    pk_close_at(&vantage->load_fd);
    sched_setaffinity(0, sizeof vantage->allowed, &vantage->allowed);
}

static bool tasks_are_queueing(struct pk_vantage *vantage)
{
    char text[64] = "";
    unsigned runnable;
    if (pread(vantage->load_fd, text, sizeof text - 1, 0) > 0 &&
        sscanf(text, "%*s %*s %*s %u", &runnable) == 1)
        vantage->runnable += (runnable - 1 - vantage->runnable) / AVERAGED; /* less this thread */
    return vantage->runnable > vantage->cpu_count + 0.5;
}

static uint32_t next_allowed(const cpu_set_t *allowed, uint32_t cpu)
{
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, allowed));
    return cpu;
}

void pk_vantage_update(struct pk_vantage *vantage)
{
    double choices = CPU_COUNT(&vantage->allowed);
    bool visits = tasks_are_queueing(vantage) && choices > 1;
    if (pk_monotonic_ns() < vantage->stays_until_ns || (!visits && vantage->blind_cpu == PK_NO_CPU))
        return;
    cpu_set_t cpus = vantage->allowed;
    vantage->blind_cpu = visits ? next_allowed(&cpus, vantage->blind_cpu) : PK_NO_CPU;
    vantage->weight = visits ? choices / (choices - 1) : 1;
    if (visits) {
        CPU_ZERO(&cpus);
        CPU_SET(vantage->blind_cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
    vantage->stays_until_ns = pk_monotonic_ns() + STAY_NS;
}
