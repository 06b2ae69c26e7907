#include "recorder/stops/exposure.h"

#include <signal.h>
#include <stdio.h>

#include "recorder/stops/registers.h"
#include "recorder/system/system_files.h"

enum {
    /* A process with more is not searched, and counts as exposed. */
    MOST_DESCRIPTORS = 256,
    MOST_THREADS = 128,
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

static bool may_have_event_loop(int32_t tid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec fds = {0};
    pk_system_ids(&fds, "/proc/%d/fd", tid);
    if (fds.count > MOST_DESCRIPTORS)
        return true;
    pk_vec_each(fd, &fds) {
        char path[64], kind[32] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%u", tid, *fd);
        if (readlink(path, kind, sizeof kind - 1) > 0 &&
            (!strcmp(kind, "anon_inode:[eventpoll]") || !strcmp(kind, "anon_inode:[io_uring]")))
            return true;
    }
    return false;
}

static bool are_siblings_idle(int32_t tid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%d/task", tid);
    pk_vec_each(other, &tids)
        if (*other != (uint32_t)tid &&
            !pk_system_call_only_waits(first_number((int32_t)*other, "syscall")))
            return false;
    return true;
}

/* A signal for a process is addressed to its main thread, and SIGCHLD to the child's maker. */
bool pk_thread_is_exposed(int32_t tid, const struct pk_thread_status *status)
{
    if (!pk_thread_ignores_any(status))
        return false;
    bool is_alone = status->thread_count == 1;
    if (first_number(tid, "children") > 0 && (!is_alone || pk_thread_ignores(status, SIGCHLD)))
        return true;
    if (tid == status->pid && !is_alone &&
        (status->thread_count > MOST_THREADS || !are_siblings_idle(tid)))
        return true;
    return may_have_event_loop(tid);
}
