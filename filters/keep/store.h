/*
 * pkkeep's folder: its files' names, the limits on their size and age, and the one writer.
 * Room is made before each write, and always from the oldest file on.
 */
#pragma once

#include "format/support/vec.h"
#include "readers/input/kept_name.h"

struct pk_keep_options {
    const char *path;
    uint64_t max_size, max_age_ns; /* 0 for no limit */
    const char *exec;              /* or NULL */
};

struct pk_kept_file {
    struct pk_kept_name name;
    uint64_t size;
    uint64_t expires_ns; /* on CLOCK_BOOTTIME, which no step of the wall clock moves */
    uint64_t last_ns;    /* of its records, if they are of the current run; else 0 */
    bool awaits_exec;    /* on disk, the owner's execute bit */
    uint64_t last_try;   /* of --exec, counted over all files; 0 before the first */
};

struct pk_store {
    struct pk_keep_options options;
    int folder_fd;
    uint64_t block_size;
    PK_VEC(struct pk_kept_file) files; /* oldest first */
    uint64_t used;                     /* by them and the open one, in whole blocks */
    uint64_t next_number;
    struct pk_kept_file open;
    int fd; /* of the open file, or -1 */
    bool was_full;
};

#define PK_STORE_INIT             \
    {                             \
        .folder_fd = -1, .fd = -1 \
    }

/* Makes the folder if need be, locks it, and lists the files that pkkeep made there. */
struct pk_error *pk_store_open(struct pk_store *store, const struct pk_keep_options *options);
void pk_store_deinit(struct pk_store *store);

/* The most that the files could hold now, under the cap and on the disk. */
uint64_t pk_store_capacity(const struct pk_store *store);

/* Deletes what is past a limit. `latest_ns` is the current run's time, or 0. */
struct pk_error *pk_store_trim(struct pk_store *store, uint64_t latest_ns);

/*
 * An error for which this holds means that deleting every finished file did not make room. The
 * open file is then as it was before the call.
 */
bool pk_store_lacks_room(const struct pk_error *error);

/* Each gives the store an open file: the next one, or a listed one that is unfinished. */
struct pk_error *pk_store_create(struct pk_store *store, uint64_t wall_ns);
struct pk_error *pk_store_reopen(struct pk_store *store, struct pk_kept_file *file);

struct pk_error *pk_store_append(struct pk_store *store, const pk_u8_vec *bytes);
struct pk_error *pk_store_truncate(struct pk_store *store, uint64_t size);

/* Each closes the open file: the first syncs it and gives it its final name. */
struct pk_error *pk_store_finish(struct pk_store *store, uint64_t last_ns);
struct pk_error *pk_store_discard(struct pk_store *store);

/* NULL once it is deleted. Valid until the next call that changes the store. */
struct pk_kept_file *pk_store_find(struct pk_store *store, uint64_t number);

/* For the caller to free. */
char *pk_store_path(const struct pk_store *store, const struct pk_kept_file *file);

/* A descriptor to read it by, or -1. */
int pk_store_read(const struct pk_store *store, const struct pk_kept_file *file);

/* Notes the outcome of --exec, which may have moved the file away. */
void pk_store_after_exec(struct pk_store *store, struct pk_kept_file *file, bool succeeded);
