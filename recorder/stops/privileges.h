/*
 * A program that is traced as it execs is denied the privileges of its file. Before it has run one
 * instruction it can exec once more, untraced, and get them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a tracee's program is one that should have gained any. */
bool pk_exec_lost_privileges(int32_t pid);

/* For one that is stopped at the exit of its execve: sets it to repeat the call, if that can be. */
bool pk_exec_repeat(int32_t pid);
