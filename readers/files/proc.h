/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "readers/files/mapped_file.h"

struct pk_proc_identity {
    int32_t pid_in_namespace;
    uid_t uid;
    uint64_t started_unix; /* at or a little before its start; of one that is gone, a minute ago */
};

struct pk_proc_identity pk_proc_identify(int32_t pid);
bool pk_proc_runs(int32_t pid);

/* Whether one of its arguments or environment variables contains `text`. */
bool pk_proc_was_given(int32_t pid, const char *text);

static inline uint64_t pk_timespec_ns(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A file's time stamp on the monotonic clock, and no later than now. */
uint64_t pk_stamp_to_monotonic_ns(struct timespec stamp);

/* When this machine started, in Unix seconds. */
uint64_t pk_boot_unix(void);

/* The ways to a file that a process has mapped, best first. */
enum pk_route {
    PK_ROUTE_MAPPING, /* exact, but needs privilege */
    PK_ROUTE_ROOT,
    PK_ROUTE_PROGRAM, /* reaches a deleted one */
    PK_ROUTE_PATH,    /* all that is left once the process is gone */
    PK_ROUTE_COUNT,
};

char *pk_route_path(const struct pk_mapped_file *file, enum pk_route route);
