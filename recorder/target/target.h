/* What is recorded: a launched command, running processes or threads, CPUs, or a cgroup. */
#pragma once

#include "format/command/options.h"

struct pk_target_options {
    pk_u32_vec pids, tids;
    pk_range_vec cpus;
    bool all_cpus, descendants;
    const char *cgroup;
};

/* For a group whose target is a struct pk_target_options. */
extern const struct pk_option pk_target_option_table[];
void pk_target_options_deinit(struct pk_target_options *options);

enum pk_target_kind {
    PK_TARGET_COMMAND,
    PK_TARGET_PROCESSES,
    PK_TARGET_THREADS,
    PK_TARGET_CPUS, /* all that runs on them, or all of a cgroup that does */
};

struct pk_target {
    enum pk_target_kind kind;
    const struct pk_target_options *options;
    pk_u32_vec online_cpus; /* at the start */
    pk_u32_vec possible_cpus;
    pk_u32_vec processes; /* those of --pid, --descendants or --tid, each once */
    pk_u32_vec threads;   /* those of --tid, each once */
    int cgroup_fd;        /* or -1 */

    /* The processes or threads not yet seen to have ended. */
    PK_VEC(struct pk_living {
        uint32_t id;
        uint64_t birth_ticks;
    }) living;
};

/* With a command and another target, the command only sets how long the recording lasts. */
struct pk_error *pk_target_init(struct pk_target *target, const struct pk_target_options *options,
                                bool has_command);
void pk_target_deinit(struct pk_target *target);

/* Adds those that are "online", or "possible". */
struct pk_error *pk_list_cpus(const char *state, pk_u32_vec *cpus);

bool pk_target_samples_cpu(const struct pk_target *target, uint32_t cpu);
bool pk_target_lists_thread(const struct pk_target *target, uint32_t tid);

/* Adds the threads that the target's processes have now. */
void pk_target_find_threads(const struct pk_target *target, pk_u32_vec *tids);

static inline bool pk_target_is_attached(const struct pk_target *target)
{
    return target->kind == PK_TARGET_PROCESSES || target->kind == PK_TARGET_THREADS;
}

/* Whether every attached process or thread has exited. */
bool pk_target_has_ended(struct pk_target *target);
