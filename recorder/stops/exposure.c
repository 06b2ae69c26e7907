#include "recorder/stops/exposure.h"

#include <signal.h>
#include <stdio.h>

#include "recorder/stops/registers.h"
#include "recorder/system/system_files.h"

enum {
    /* A process with more is not searched, and counts as exposed. */
    MOST_DESCRIPTORS = 256,
    MOST_THREADS = 128,
    MOST_BUSY_THREADS = 24,
};

/* What a process may have open that makes calls fragile. */
struct descriptors {
    bool event_loop, socket;
};

/* The number that a file of the thread's begins with, or -1. */
static long first_number(int32_t tid, const char *name)
{
    PK_AUTO_FREE char *text = pk_system_text("/proc/%d/task/%d/%s", tid, tid, name);
    char *end = text;
    long number = text ? strtol(text, &end, 10) : 0;
    return end == text ? -1 : number;
}

bool pk_thread_is_in_fragile_call(int32_t tid)
{
    return pk_system_call_is_fragile(first_number(tid, "syscall"));
}

/* Whether it has mostly run its own code, and has never written, which a signal could cut short. */
static bool only_computes(int32_t tid)
{
    struct pk_proc_stat task;
    if (!pk_proc_stat_read((uint32_t)tid, (uint32_t)tid, &task) ||
        2 * task.user_ticks <= task.cpu_ticks)
        return false;
    PK_AUTO_FREE char *io = pk_system_text("/proc/%d/task/%d/io", tid, tid);
    return io && strstr(io, "\nsyscw: 0\n");
}

static struct descriptors find_descriptors(int32_t tid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec fds = {0};
    pk_system_ids(&fds, "/proc/%d/fd", tid);
    struct descriptors found = {.event_loop = fds.count > MOST_DESCRIPTORS};
    for (size_t i = 0; i < fds.count && !found.event_loop; i++) {
        char path[64], kind[32] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%u", tid, fds.items[i]);
        if (readlink(path, kind, sizeof kind - 1) < 0)
            continue;
        found.event_loop =
            !strcmp(kind, "anon_inode:[eventpoll]") || !strcmp(kind, "anon_inode:[io_uring]");
        found.socket |=
            fds.items[i] > STDERR_FILENO && !strncmp(kind, "socket:", strlen("socket:"));
    }
    return found;
}

/* Whether each merely waits or, for at most `most_busy` of them, computes. */
static bool are_siblings_safe(int32_t tid, unsigned most_busy)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%d/task", tid);
    unsigned busy = 0;
    pk_vec_each(other, &tids) {
        if (*other == (uint32_t)tid)
            continue;
        long call = first_number((int32_t)*other, "syscall");
        if (call >= 0 ? !pk_system_call_only_waits(call)
                      : ++busy > most_busy || !only_computes((int32_t)*other))
            return false;
    }
    return tids.count;
}

/* A signal for a process is addressed to its main thread, and SIGCHLD to the child's maker. */
bool pk_thread_is_exposed(int32_t tid, const struct pk_thread_status *status)
{
    if (!pk_thread_ignores_any(status))
        return false;
    bool is_alone = status->thread_count == 1;
    if (first_number(tid, "children") > 0 && (!is_alone || pk_thread_ignores(status, SIGCHLD)))
        return true;
    if (tid != status->pid)
        return !only_computes(tid) && find_descriptors(tid).event_loop;
    struct descriptors found = find_descriptors(tid);
    return found.event_loop || status->thread_count > MOST_THREADS ||
           (!is_alone && !are_siblings_safe(tid, found.socket ? 0 : MOST_BUSY_THREADS));
}
