#include "recorder/target/descendants.h"

#include <errno.h>

#include "format/command/notes.h"
#include "format/support/map.h"
#include "recorder/events/kernel.h"
#include "recorder/system/system_files.h"

struct process {
    uint32_t pid;
    struct pk_proc_stat stat;
};

typedef PK_VEC(struct process) process_vec;

/* The living children of the target that are no part of it, but for the recorder itself. */
static void find_children(const struct pk_target *target, process_vec *children)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map followed = {0};
    pk_vec_each(pid, &target->processes)
        pk_map_put(&followed, *pid, true);
    PK_CLEANUP(pk_vec_free) pk_u32_vec everyone = {0};
    pk_system_ids(&everyone, "/proc");
    uint32_t own_pid = (uint32_t)getpid();
    pk_vec_each(pid, &everyone) {
        struct pk_proc_stat stat;
        if (*pid != own_pid && !pk_map_get(&followed, *pid) &&
            pk_proc_stat_read(*pid, *pid, &stat) && pk_map_get(&followed, stat.parent_pid) &&
            (!stat.ended || stat.thread_count > 1))
            pk_vec_push(children, {*pid, stat});
    }
}

static bool may_watch(uint32_t pid)
{
    struct perf_event_attr attr = pk_dummy_attr();
    PK_AUTO_CLOSE int fd = pk_event_open(&attr, (struct pk_scope){.pid = (int)pid, .cpu = -1}, -1);
    return fd >= 0 || errno == ESRCH; /* its first thread may have ended */
}

void pk_target_add_descendants(struct pk_target *target)
{
    for (size_t known = 0; target->options->descendants && known < target->processes.count;) {
        known = target->processes.count;
        PK_CLEANUP(pk_vec_free) process_vec children = {0};
        find_children(target, &children);
        pk_vec_each(child, &children) {
            if (!may_watch(child->pid))
                continue;
            pk_vec_push(&target->processes, child->pid);
            pk_vec_push(&target->living, {child->pid, child->stat.birth_ticks});
        }
    }
}

void pk_target_note_children(const struct pk_target *target)
{
    if (target->kind != PK_TARGET_PROCESSES)
        return;
    PK_CLEANUP(pk_vec_free) process_vec children = {0};
    find_children(target, &children);
    size_t count = 0;
    pk_vec_each(child, &children)
        if (!target->options->descendants || !may_watch(child->pid))
            children.items[count++] = *child;
    if (!count)
        return;
    const struct process *first = children.items;
    PK_AUTO_FREE char *others = count > 1
                                    ? pk_format("children, %u and %zu more,", first->pid, count - 1)
                                    : pk_format("a child, %u,", first->pid);
    pk_note("process %u has %s that pkrec is not following; %s", first->stat.parent_pid, others,
            target->options->descendants ? "that takes root"
                                         : "add --descendants to record children that exist "
                                           "already");
}
