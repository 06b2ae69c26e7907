/*
 * tracefs through a mount of our own that is attached nowhere, so that no mount table shows it.
 * libtracefs mounts tracefs for good unless it is told where to look: give it only these handles.
 */
#pragma once

#include <glob.h>
#include <tracefs.h>

#include "format/support/memory.h"

struct pk_tracefs {
    int fd;
    char path[32];
    struct tracefs_instance *top; /* NULL until it is open */
};

/* `tracefs` is zeroed. */
struct pk_error *pk_tracefs_open(struct pk_tracefs *tracefs);
void pk_tracefs_close(struct pk_tracefs *tracefs);

/* A locked descriptor of the folder, or -1. `flags` is 0 or LOCK_NB. */
int pk_tracefs_lock(const struct pk_tracefs *tracefs, const char *folder, int flags);

/* Likewise, the lock that a pkrec holds while it adds to tracefs or sweeps up after others. */
int pk_tracefs_lock_setup(const struct pk_tracefs *tracefs, int flags);

/* Adds the paths that match `pattern` to `found`, which starts zeroed, as from tracefs's root. */
void pk_tracefs_glob(const struct pk_tracefs *tracefs, const char *pattern, glob_t *found);

/* Calls `remove` with the name of each folder that matches and that nobody has locked. */
void pk_tracefs_remove_unlocked(const struct pk_tracefs *tracefs, const char *pattern,
                                bool (*remove)(const struct pk_tracefs *tracefs, const char *name));

/* A file's text for the caller to free; "" when it is empty or cannot be read. */
char *pk_tracefs_read(struct tracefs_instance *instance, const char *file);

/* Replaces a value, or a list with an item on each line. Returns 0 or an errno. */
int pk_tracefs_write(struct tracefs_instance *instance, const char *file, const char *lines);

PK_DEFINE_CLEANUP(struct tracefs_instance, tracefs_instance_free)
