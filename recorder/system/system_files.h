/* Reading the small text files of /proc and /sys. */
#pragma once

#include "format/command/options.h"

/* The file at the formatted path without its last newline, for the caller to free; or NULL. */
PK_PRINTF(1, 2) char *pk_system_text(const char *format, ...);

/* The number in /proc/sys/kernel/NAME, or `otherwise`. */
int64_t pk_kernel_setting(const char *name, int64_t otherwise);

/* Adds the names in the formatted folder that are numbers, such as a process's threads. */
PK_PRINTF(2, 3) void pk_system_ids(pk_u32_vec *ids, const char *format, ...);

/* What follows "KEY:" and its blanks on a line of `text`, for the caller to free; or NULL. */
char *pk_system_field(const char *text, const char *key);

/* Whether our process ids are those that tracepoints and BPF programs see. */
bool pk_in_host_pid_namespace(void);

struct pk_proc_stat {
    char comm[16];
    bool ended;            /* but not yet reaped */
    bool running;          /* or waiting for a CPU */
    bool busy;             /* running, or waiting for a CPU or inside the kernel */
    bool exiting;          /* or ended */
    bool ignores_children; /* its process has SIGCHLD ignored */
    uint32_t parent_pid;
    uint64_t cpu_ticks, user_ticks;
    uint64_t reaped_ns; /* the CPU time of the children that its process has reaped */
    uint64_t thread_count;
    uint64_t birth_ticks; /* tells it from a later task with its id */
};

/* For the times in /proc. */
static inline uint64_t pk_ticks_to_ns(uint64_t ticks)
{
    return ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* The CPU that a thread is on or last ran on, from its open stat file; or -1. */
int64_t pk_proc_stat_cpu(int fd);

/* False when there is no such thread. `pid` may be any thread of its process. */
bool pk_proc_stat_read(uint32_t pid, uint32_t tid, struct pk_proc_stat *task);
