#include "recorder/target/hotplug.h"

#include <stdio.h>
#include <sys/stat.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "recorder/target/target.h"

enum {
    CHECK_INTERVAL_NS = 250000000
};

/*
 * No event tells of a suspend, and the list of CPUs is the same after it. But this folder is made
 * anew each time that the CPU comes up, and sysfs does not reuse an inode's number.
 */
static uint64_t spell_of(uint32_t cpu)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 1;
}

static bool has_arrived(struct pk_hotplug *hotplug, uint32_t cpu)
{
    pk_vec_extend(&hotplug->spells, (size_t)cpu + 1);
    uint64_t before = hotplug->spells.items[cpu];
    hotplug->spells.items[cpu] = spell_of(cpu);
    return hotplug->spells.items[cpu] != before;
}

void pk_hotplug_init(struct pk_hotplug *hotplug, const pk_u32_vec *online_cpus)
{
    *hotplug = (struct pk_hotplug){.due_ns = pk_monotonic_ns() + CHECK_INTERVAL_NS};
    pk_vec_each(cpu, online_cpus)
        has_arrived(hotplug, *cpu);
}

void pk_hotplug_deinit(struct pk_hotplug *hotplug)
{
    pk_vec_free(&hotplug->spells);
}

void pk_hotplug_check(struct pk_hotplug *hotplug, pk_u32_vec *arrived)
{
    uint64_t now_ns = pk_monotonic_ns();
    if (now_ns < hotplug->due_ns)
        return;
    hotplug->due_ns = now_ns + CHECK_INTERVAL_NS;
    PK_CLEANUP(pk_vec_free) pk_u32_vec online = {0};
    pk_error_ignore(pk_list_cpus("online", &online));
    pk_vec_each(cpu, &online)
        if (has_arrived(hotplug, *cpu))
            pk_vec_push(arrived, *cpu);
}

void pk_hotplug_retry(struct pk_hotplug *hotplug, uint32_t cpu)
{
    hotplug->spells.items[cpu] = 0;
}
