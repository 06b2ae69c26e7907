#include "recorder/cputime/machine_time.h"

#include <inttypes.h>
#include <stdio.h>

#include "recorder/system/system_files.h"

static bool cgroup_time(int cgroup_fd, uint64_t *busy_ns)
{
    PK_AUTO_FREE char *text = pk_system_text("/proc/self/fd/%d/cpu.stat", cgroup_fd);
    uint64_t us = 0;
    bool found = text && sscanf(text, "usage_usec %" SCNu64, &us) == 1;
    *busy_ns = us * 1000;
    return found;
}

bool pk_machine_time(const struct pk_target *target, uint64_t *busy_ns)
{
    if (target->cgroup_fd >= 0)
        return !target->options->cpus.count && cgroup_time(target->cgroup_fd, busy_ns);
    PK_AUTO_FREE char *text = pk_system_text("/proc/stat");
    uint64_t ticks = 0;
    /* The first line is the sum. Idle, I/O wait and steal are not time that anything was given. */
    for (const char *line = text; line && (line = strstr(line, "\ncpu")); line++) {
        uint32_t cpu;
        uint64_t user, nice, system, irq, softirq;
        if (sscanf(line,
                   "\ncpu%" SCNu32 "%" SCNu64 "%" SCNu64 "%" SCNu64 "%*s%*s%" SCNu64 "%" SCNu64,
                   &cpu, &user, &nice, &system, &irq, &softirq) == 6 &&
            pk_target_samples_cpu(target, cpu))
            ticks += user + nice + system + irq + softirq;
    }
    *busy_ns = pk_ticks_to_ns(ticks);
    return text;
}
