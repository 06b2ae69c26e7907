#include "recorder/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <stdio.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "recorder/events/kernel.h"
#include "recorder/system/system_files.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define FIELD(member) offsetof(struct pk_target_options, member)

const struct pk_option pk_target_option_table[] = {
    {"pid", 'p', "LIST", "every thread of these running processes", pk_parse_ids, FIELD(pids)},
    {"descendants", 0, NULL, "with --pid, the children that exist already too", pk_parse_flag,
     FIELD(descendants)},
    {"tid", 't', "LIST", "only these running threads", pk_parse_ids, FIELD(tids)},
    {"all-cpus", 'a', NULL, "the whole machine", pk_parse_flag, FIELD(all_cpus)},
    {"cpu", 'C', "LIST", "all that runs on these CPUs, such as 0,2-3", pk_parse_cpus, FIELD(cpus)},
    {"cgroup", 'G', "NAME", "all that runs in this cgroup", pk_parse_text, FIELD(cgroup)},
    {0},
};

void pk_target_options_deinit(struct pk_target_options *options)
{
    pk_vec_free(&options->pids);
    pk_vec_free(&options->tids);
    pk_vec_free(&options->cpus);
}

static bool contains(const pk_u32_vec *ids, uint32_t wanted)
{
    pk_vec_each(id, ids)
        if (*id == wanted)
            return true;
    return false;
}

struct pk_error *pk_list_cpus(const char *state, pk_u32_vec *cpus)
{
    PK_AUTO_FREE char *list = pk_system_text(CPU_FOLDER "%s", state);
    if (!list)
        return pk_fail_errno(errno, "cannot read the list of CPUs; is /sys mounted?");
    PK_CLEANUP(pk_vec_free) pk_range_vec ranges = {0};
    PK_TRY(pk_parse_cpus(list, &ranges));
    pk_vec_each(range, &ranges)
        for (uint64_t cpu = range->first; cpu <= range->last; cpu++)
            pk_vec_push(cpus, (uint32_t)cpu);
    return NULL;
}

static struct pk_error *find_cpus(struct pk_target *target)
{
    PK_TRY(pk_list_cpus("online", &target->online_cpus));
    pk_error_ignore(pk_list_cpus("possible", &target->possible_cpus));
    if (target->possible_cpus.count < target->online_cpus.count)
        pk_vec_append(&target->possible_cpus, target->online_cpus.items, target->online_cpus.count);
    pk_vec_each(range, &target->options->cpus) {
        for (uint64_t cpu = range->first; cpu <= range->last; cpu++) {
            if (contains(&target->online_cpus, (uint32_t)cpu))
                continue;
            PK_AUTO_FREE char *list = pk_system_text(CPU_FOLDER "online");
            return pk_fail("CPU %" PRIu64 " is not online; this machine has %s", cpu,
                           list ?: "others");
        }
    }
    return NULL;
}

static struct pk_error *attach(struct pk_target *target, uint32_t id)
{
    bool is_thread = target->kind == PK_TARGET_THREADS;
    PK_AUTO_FREE char *status = pk_system_text("/proc/%u/status", id);
    PK_AUTO_FREE char *group = status ? pk_system_field(status, "Tgid") : NULL;
    uint32_t pid = group ? (uint32_t)strtoul(group, NULL, 10) : 0;
    uint32_t watched = is_thread ? id : pid;
    struct pk_proc_stat task;
    if (!pk_proc_stat_read(pid, watched, &task))
        return pk_fail("there is no %s %u", is_thread ? "thread" : "process", id);
    if (!contains(&target->processes, pid))
        pk_vec_push(&target->processes, pid);
    if (is_thread && !contains(&target->threads, id))
        pk_vec_push(&target->threads, id);
    pk_vec_push(&target->living, {watched, task.birth_ticks});
    return NULL;
}

/* A version 1 hierarchy that has the controller takes it from the unified one. */
static char *find_cgroup_root(void)
{
    FILE *mounts = PK_CHECK_MEMORY(setmntent("/proc/self/mounts", "re"));
    if (!mounts)
        return NULL;
    char *root = NULL;
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        bool has_controller =
            strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");
        if (has_controller || (!root && strcmp(mount->mnt_type, "cgroup2") == 0)) {
            free(root);
            root = pk_strdup(mount->mnt_dir);
        }
    }
    endmntent(mounts);
    return root;
}

static struct pk_error *open_cgroup(struct pk_target *target, const char *name)
{
    PK_AUTO_FREE char *root = find_cgroup_root();
    if (!root)
        return pk_fail("no cgroup file system with the perf_event controller is mounted");
    PK_AUTO_FREE char *path = strncmp(name, root, strlen(root)) == 0
                                  ? pk_strdup(name)
                                  : pk_format("%s/%s", root, name + (*name == '/'));
    target->cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return target->cgroup_fd < 0 ? pk_fail_errno(errno, "cannot open the cgroup %s", path) : NULL;
}

static struct pk_error *choose_kind(struct pk_target *target, bool has_command)
{
    const struct pk_target_options *options = target->options;
    bool cpu_wide = options->all_cpus || options->cgroup;
    if (options->pids.count && options->tids.count)
        return pk_fail_usage("give --pid for whole processes or --tid for threads, not both");
    if (options->descendants && !options->pids.count)
        return pk_fail_usage("--descendants needs --pid; a command's children are always recorded");
    if (options->pids.count || options->tids.count) {
        target->kind = options->pids.count ? PK_TARGET_PROCESSES : PK_TARGET_THREADS;
        return cpu_wide ? pk_fail_usage("--pid and --tid do not go with -a or --cgroup") : NULL;
    }
    if (!cpu_wide && !options->cpus.count && !has_command)
        return pk_fail_usage("nothing to record; give a command, as in `pkrec -- ./cmd`, or "
                             "--pid, --tid, --cpu or -a");
    target->kind = cpu_wide || options->cpus.count ? PK_TARGET_CPUS : PK_TARGET_COMMAND;
    if (!cpu_wide && options->cpus.count && has_command && !pk_may_watch_cpus()) {
        pk_note("recording only the command on those CPUs; all that runs there needs root "
                "or `sudo sysctl kernel.perf_event_paranoid=0`");
        target->kind = PK_TARGET_COMMAND;
    }
    return NULL;
}

struct pk_error *pk_target_init(struct pk_target *target, const struct pk_target_options *options,
                                bool has_command)
{
    *target = (struct pk_target){.options = options, .cgroup_fd = -1};
    PK_TRY(find_cpus(target));
    PK_TRY(choose_kind(target, has_command));
    pk_vec_each(id, options->pids.count ? &options->pids : &options->tids)
        PK_TRY(attach(target, *id));
    return options->cgroup ? open_cgroup(target, options->cgroup) : NULL;
}

void pk_target_deinit(struct pk_target *target)
{
    pk_vec_free(&target->online_cpus);
    pk_vec_free(&target->possible_cpus);
    pk_vec_free(&target->processes);
    pk_vec_free(&target->threads);
    pk_vec_free(&target->living);
    pk_close_at(&target->cgroup_fd);
}

bool pk_target_samples_cpu(const struct pk_target *target, uint32_t cpu)
{
    return !target->options->cpus.count || pk_ranges_contain(&target->options->cpus, cpu);
}

bool pk_target_lists_thread(const struct pk_target *target, uint32_t tid)
{
    return target->kind != PK_TARGET_THREADS || contains(&target->threads, tid);
}

void pk_target_find_threads(const struct pk_target *target, pk_u32_vec *tids)
{
    pk_vec_each(pid, &target->processes)
        pk_system_ids(tids, "/proc/%u/task", *pid);
}

static bool still_lives(const struct pk_target *target, const struct pk_living *living)
{
    struct pk_proc_stat task;
    if (!pk_proc_stat_read(living->id, living->id, &task) ||
        task.birth_ticks != living->birth_ticks)
        return false;
    /* A process outlives its first thread. */
    return !task.ended || (target->kind == PK_TARGET_PROCESSES && task.thread_count > 1);
}

bool pk_target_has_ended(struct pk_target *target)
{
    while (target->living.count &&
           !still_lives(target, &target->living.items[target->living.count - 1]))
        target->living.count--;
    return pk_target_is_attached(target) && !target->living.count;
}
