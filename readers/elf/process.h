/* What /proc says of a process that may own JIT code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pk_process {
    int32_t pid_in_namespace;
    uid_t uid;
    uint64_t started_unix; /* at or a little before its start; of one that is gone, a minute ago */
};

struct pk_process pk_process_describe(int32_t pid);
bool pk_process_runs(int32_t pid);

/* When this machine started, in Unix seconds. */
uint64_t pk_boot_unix(void);
