/* Keeps a command from writing over its own input, or into a recording that another is writing. */
#pragma once

#include <sys/stat.h>

#include "format/support/error.h"

/*
 * A command declares each file that it reads, and the one that its output would destroy. Whichever
 * comes second fails if they are the same regular file. Safe on any thread.
 */
struct pk_error *pk_guard_input(const struct stat *file);
struct pk_error *pk_guard_output(const struct stat *file, const char *name);

/* Forgets those files, for a process that runs one command after another. */
void pk_guard_forget(void);

/*
 * Marks the file or pipe as a recording that this process is writing, until it closes a descriptor
 * of it. Fails if another process has done so. `fd` must be open for writing.
 */
struct pk_error *pk_guard_lock(int fd, const char *name);

/* Whether another process has locked it. */
bool pk_guard_is_locked(int fd);

/* Fails if so. */
struct pk_error *pk_guard_check_unlocked(int fd, const char *name);
