#include "readers/jit/jit.h"

#include <fnmatch.h>
#include <time.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "readers/files/proc.h"
#include "readers/jit/jit_log.h"

enum {
    TICK_NS = 5000000,
    MOST_TICKS_BETWEEN_TRIES = 200,
    SECOND_NS = 1000000000,
};

struct runtime {
    int32_t pid;
    struct pk_proc_identity process; /* live only */
    struct pk_jit_log map, dump;
    bool has_map, has_dump;
    bool promises_map; /* it will write one as it exits */
    struct pk_code_history from_map, from_dump;
    uint64_t read_ns; /* what was written before this time has been read */
    uint64_t ticks;   /* since it was noticed */
    bool ended, was_swept;
};

struct pk_jit {
    const struct pk_finder *finder;
    struct pk_worker worker; /* its lock guards what follows */
    PK_VEC(struct runtime *) runtimes;
    struct pk_map by_pid;
};

bool pk_is_anonymous(const char *path)
{
    static const char *const starts[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
        "[heap]", "[stack",    "[anon",          "/memfd:doublemapper"};
    for (size_t i = 0; i < PK_COUNT(starts); i++)
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    return !*path;
}

bool pk_is_jitdump(const char *path)
{
    return fnmatch("jit-[0-9]*.dump*", basename(path), 0) == 0;
}

/* ---- One process ---- */

static int open_under(const char *root, const char *path)
{
    PK_AUTO_FREE char *joined = root ? pk_format("%s/%s", root, path) : NULL;
    return joined ? pk_open_regular(joined) : -1;
}

/* Anyone can write to /tmp, and an earlier process with this pid may have left a map there. */
static int open_map_in_tmp(const struct pk_finder *finder, const struct runtime *runtime)
{
    const struct pk_proc_identity *process = &runtime->process;
    PK_AUTO_FREE char *path =
        finder->live && !runtime->ended
            ? pk_format("/proc/%d/root/tmp/perf-%d.map", runtime->pid, process->pid_in_namespace)
            : pk_format("/tmp/perf-%d.map", runtime->pid);
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_mtime < process->started_unix)
        return -1;
    uid_t owner = status.st_uid;
    bool trusted =
        !owner || owner == geteuid() || (finder->live ? owner == process->uid : !geteuid());
    return trusted ? pk_open_regular(path) : -1;
}

static void open_map(const struct pk_finder *finder, struct runtime *runtime)
{
    PK_AUTO_FREE char *path = pk_format("tmp/perf-%d.map", runtime->pid);
    int fd = open_under(finder->symfs, path);
    if (fd < 0 && !finder->other_host)
        fd = open_map_in_tmp(finder, runtime);
    runtime->map.fd = fd;
    runtime->has_map = fd >= 0;
}

static void open_dump(const struct pk_finder *finder, struct runtime *runtime,
                      const struct pk_mapped_file *file)
{
    int fd = open_under(finder->symfs, file->path);
    if (fd < 0 && finder->live) {
        PK_AUTO_FREE char *root = pk_format("/proc/%d/root", file->pid);
        fd = open_under(root, file->path);
    }
    if (fd < 0 && !finder->other_host)
        fd = pk_open_regular(file->path);
    runtime->dump.fd = fd;
    runtime->has_dump = fd >= 0;
}

static void close_logs(struct runtime *runtime)
{
    pk_close_at(&runtime->map.fd);
    pk_close_at(&runtime->dump.fd);
    runtime->map.fd = runtime->dump.fd = -1;
}

static void read_logs(const struct pk_finder *finder, struct runtime *runtime)
{
    runtime->read_ns = runtime->ended ? UINT64_MAX : pk_monotonic_ns();
    struct stat status;
    if (runtime->map.fd >= 0 && fstat(runtime->map.fd, &status) == 0 &&
        (uint64_t)status.st_size > runtime->map.offset) {
        uint64_t time_ns = finder->live ? pk_stamp_to_monotonic_ns(status.st_mtim) : 0;
        pk_perf_map_read(&runtime->map, runtime->ended, time_ns, &runtime->from_map);
    }
    pk_jitdump_read(&runtime->dump, &runtime->from_dump);
    if (runtime->ended)
        close_logs(runtime);
}

static void runtime_destroy(struct runtime *runtime)
{
    close_logs(runtime);
    pk_code_history_deinit(&runtime->from_map);
    pk_code_history_deinit(&runtime->from_dump);
    free(runtime);
}

static bool lists_code(const struct runtime *runtime)
{
    return runtime->has_map || runtime->has_dump || (runtime->promises_map && !runtime->ended);
}

/* ---- Following live processes ---- */

static void refresh(const struct pk_finder *finder, struct runtime *runtime)
{
    runtime->ended |= !finder->live || !pk_proc_runs(runtime->pid);
    if (!runtime->has_map)
        open_map(finder, runtime);
    read_logs(finder, runtime);
}

/* Most programs with executable anonymous memory never write a map: look less and less often. */
static bool is_due(struct runtime *runtime)
{
    uint64_t ticks = ++runtime->ticks;
    return !runtime->ended &&
           (lists_code(runtime) || !(ticks & (ticks - 1)) || ticks % MOST_TICKS_BETWEEN_TRIES == 0);
}

static struct pk_error *follow(void *context)
{
    struct pk_jit *jit = context;
    PK_LOCKED(&jit->worker.lock);
    while (!jit->worker.stopping) {
        bool any_runs = false;
        pk_vec_each(runtime, &jit->runtimes) {
            if (is_due(*runtime))
                refresh(jit->finder, *runtime);
            any_runs |= !(*runtime)->ended;
        }
        uint64_t next_ns = pk_monotonic_ns() + TICK_NS;
        struct timespec next = {(time_t)(next_ns / SECOND_NS), (long)(next_ns % SECOND_NS)};
        if (any_runs)
            pthread_cond_clockwait(&jit->worker.changed, &jit->worker.lock, CLOCK_MONOTONIC, &next);
        else
            pthread_cond_wait(&jit->worker.changed, &jit->worker.lock);
    }
    return NULL;
}

/* ---- All processes ---- */

struct pk_jit *pk_jit_create(const struct pk_finder *finder)
{
    struct pk_jit *jit = PK_NEW(struct pk_jit);
    *jit = (struct pk_jit){.finder = finder};
    return jit;
}

void pk_jit_destroy(struct pk_jit *jit)
{
    if (!jit)
        return;
    pk_worker_stop(&jit->worker);
    pk_vec_each(runtime, &jit->runtimes)
        runtime_destroy(*runtime);
    pk_vec_free(&jit->runtimes);
    pk_map_deinit(&jit->by_pid);
    free(jit);
}

static struct runtime *add_runtime(struct pk_jit *jit, int32_t pid)
{
    struct runtime *runtime = PK_NEW(struct runtime);
    *runtime = (struct runtime){.pid = pid, .map.fd = -1, .dump.fd = -1};
    pk_vec_push(&jit->runtimes, runtime);
    pk_map_put_pointer(&jit->by_pid, (uint32_t)pid, runtime);
    if (!jit->finder->live)
        return runtime;
    runtime->process = pk_proc_identify(pid);
    runtime->ended = !pk_proc_runs(pid);
    runtime->promises_map = pk_proc_was_given(pid, "-XX:+DumpPerfMapAtExit");
    open_map(jit->finder, runtime);
    if (!jit->worker.has_thread)
        pk_worker_start(&jit->worker, follow, jit);
    pthread_cond_broadcast(&jit->worker.changed);
    return runtime;
}

void pk_jit_notice(struct pk_jit *jit, const struct pk_mapped_file *file)
{
    PK_LOCKED(&jit->worker.lock);
    struct runtime *runtime = pk_map_get_pointer(&jit->by_pid, (uint32_t)file->pid);
    if (!runtime || (jit->finder->live && runtime->ended && pk_proc_runs(file->pid)))
        runtime = add_runtime(jit, file->pid);
    if (!runtime->has_dump && pk_is_jitdump(file->path)) {
        open_dump(jit->finder, runtime, file);
        runtime->read_ns = 0;
    }
}

/* With the lock held: the process, with all that it wrote before `time_ns`. */
static struct runtime *current(struct pk_jit *jit, int32_t pid, uint64_t time_ns)
{
    struct runtime *runtime =
        pk_map_get_pointer(&jit->by_pid, (uint32_t)pid) ?: add_runtime(jit, pid);
    if (runtime->read_ns <= time_ns && runtime->read_ns != UINT64_MAX)
        refresh(jit->finder, runtime);
    return runtime;
}

bool pk_jit_has_names(struct pk_jit *jit, int32_t pid)
{
    PK_LOCKED(&jit->worker.lock);
    return lists_code(current(jit, pid, UINT64_MAX));
}

bool pk_jit_may_name_later(struct pk_jit *jit, int32_t pid)
{
    PK_LOCKED(&jit->worker.lock);
    const struct runtime *runtime = current(jit, pid, UINT64_MAX);
    return !runtime->ended && lists_code(runtime);
}

const struct pk_code_version *pk_jit_find(struct pk_jit *jit, int32_t pid, uint64_t address,
                                          uint64_t time_ns, uint64_t *until_ns)
{
    PK_LOCKED(&jit->worker.lock);
    struct runtime *runtime = current(jit, pid, time_ns);
    const struct pk_code_version *dumped =
        pk_code_history_certain(&runtime->from_dump, address, time_ns, until_ns);
    return dumped->function.size
               ? dumped
               : pk_code_history_certain(&runtime->from_map, address, time_ns, until_ns);
}

const struct pk_code_version *pk_jit_find_to_unwind(struct pk_jit *jit, int32_t pid,
                                                    uint64_t address, uint64_t time_ns)
{
    PK_LOCKED(&jit->worker.lock);
    const struct runtime *runtime = current(jit, pid, time_ns);
    const struct pk_code_history *const histories[] = {&runtime->from_dump, &runtime->from_map};
    for (size_t i = 0; i < PK_COUNT(histories); i++) {
        const struct pk_code_version *version =
            histories[i]->has_rules ? pk_code_history_version(histories[i], address, time_ns)
                                    : NULL;
        if (version && (version->table.entries.size || pk_is_python_trampoline(&version->function)))
            return version;
    }
    return NULL;
}

void pk_jit_sweep(struct pk_jit *jit)
{
    if (!jit->finder->live)
        return;
    PK_LOCKED(&jit->worker.lock);
    size_t kept = 0;
    pk_vec_each(item, &jit->runtimes) {
        struct runtime *runtime = *item;
        if (!runtime->was_swept) {
            runtime->was_swept = runtime->ended;
            jit->runtimes.items[kept++] = runtime;
            continue;
        }
        if (pk_map_get_pointer(&jit->by_pid, (uint32_t)runtime->pid) == runtime)
            pk_map_remove(&jit->by_pid, (uint32_t)runtime->pid);
        runtime_destroy(runtime);
    }
    jit->runtimes.count = kept;
}
