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

/* Idle, I/O wait and steal are not time that anything was given. */
static bool add_busy_time(const char *line, uint64_t *busy_ns)
{
    uint64_t user, nice, system, irq, softirq;
    if (sscanf(line, "%*s%" SCNu64 "%" SCNu64 "%" SCNu64 "%*s%*s%" SCNu64 "%" SCNu64, &user, &nice,
               &system, &irq, &softirq) != 5)
        return false;
    *busy_ns += pk_ticks_to_ns(user + nice + system + irq + softirq);
    return true;
}

bool pk_machine_time(const struct pk_target *target, uint64_t *busy_ns)
{
    if (target->cgroup_fd >= 0)
        return !target->options->cpus.count && cgroup_time(target->cgroup_fd, busy_ns);
    PK_AUTO_FREE char *text = pk_system_text("/proc/stat");
    *busy_ns = 0;
    /* The first line is the sum, and alone has the CPUs that are off line. */
    if (!text || !target->options->cpus.count)
        return text && add_busy_time(text, busy_ns);
    pk_vec_each(cpu, &target->online_cpus) {
        PK_AUTO_FREE char *key = pk_format("\ncpu%u ", *cpu);
        const char *line = strstr(text, key);
        if (pk_target_samples_cpu(target, *cpu) && !(line && add_busy_time(line, busy_ns)))
            return false;
    }
    return true;
}
