/* Makes one stream, on a thread, of a pkkeep folder or of a recording that is followed. */
#pragma once

#include "readers/input/folder_files.h"

struct pk_feed_options {
    const char *name;
    const struct pk_kept_folder *folder; /* or NULL for `fd`. It must outlast the feed */
    int fd;                              /* the caller's, likewise */
    const pk_range_vec *wall_limits; /* files with none of these Unix times are left out; or NULL */
    bool follows;
};

struct pk_feed;

/* The stream comes from `*fd`, which stays the feed's. Destroy `*feed` after a failure too. */
struct pk_error *pk_feed_start(const struct pk_feed_options *options, struct pk_feed **feed,
                               int *fd);

/* Stops it. Returns a copy of its failure or damage. This and the next take NULL. */
struct pk_error *pk_feed_finish(struct pk_feed *feed);
void pk_feed_destroy(struct pk_feed *feed);

/* Says that only the part that is there so far has been read. */
void pk_note_still_written(const char *name);
