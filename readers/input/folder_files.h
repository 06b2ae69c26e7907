/* The files of a pkkeep folder, as they were at one moment. */
#pragma once

#include "format/command/options.h"
#include "format/support/source.h"
#include "readers/input/kept_name.h"

struct pk_folder_file {
    struct pk_kept_name name;
    uint64_t open_size; /* if that is of an open file */
};

/* Of the last record. */
struct pk_folder_end {
    struct pk_range wall_span; /* Unix time, from the first file on; zeros if it is unknown */
    uint64_t run_id[2];
    uint64_t steady_ns; /* its Unix time, had the clock made no step since the run began */
    uint64_t most_back_ns, most_ahead_ns; /* how far steps have taken the clock from that */
};

struct pk_kept_folder {
    int fd;
    PK_VEC(struct pk_folder_file) files; /* by number */
    bool has_end;
    struct pk_folder_end end;
};

/* `*folder` is NULL if the directory has no such files. `fd` stays the caller's. */
struct pk_error *pk_kept_list(int fd, struct pk_kept_folder **folder);
void pk_kept_destroy(struct pk_kept_folder *folder);
PK_DEFINE_CLEANUP(struct pk_kept_folder, pk_kept_destroy)

/* Opens it under the name that it has by now. `*fd` is -1 if it has been deleted. */
struct pk_error *pk_kept_open(const struct pk_kept_folder *folder,
                              const struct pk_folder_file *file, int *fd);

/* A source on that descriptor, which ends where the file did when it was listed. Returns whether it
 * has grown since. */
bool pk_kept_source(const struct pk_folder_file *file, int fd, struct pk_source *source);

/* Whether the names let it hold any of these ranges of Unix time. Needs the end. */
bool pk_kept_may_hold(const struct pk_kept_folder *folder, const struct pk_folder_file *file,
                      const pk_range_vec *limits);

/* Sets folder->end, once. Reads the headers of the last file. */
struct pk_error *pk_kept_find_end(struct pk_kept_folder *folder);
