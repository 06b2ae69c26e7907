/* One run in pkmerge's spool file, and reading it. */
#pragma once

#include "format/stream.h"
#include "format/writer/copier.h"

struct pk_part {
    uint64_t id[2];
    uint64_t wall_ns, start_ns;
    uint64_t offset;      /* of its first chunk */
    uint64_t definitions; /* a hash of them all, if ids are all that a join needs; else 0 */
};

struct pk_part_reader {
    struct pk_source source;
    struct pk_reader *reader;
};

/* Call the deinit after a failure too. */
struct pk_error *pk_part_open(struct pk_part_reader *part, int spool_fd, uint64_t offset,
                              uint32_t want);
void pk_part_deinit(struct pk_part_reader *part);

/* Reads the description of the spool's next part. */
struct pk_error *pk_part_find_next(struct pk_part_reader *spool, struct pk_part *part, bool *found);

enum {
    PK_MOST_PARTS = 8 /* joined at once, each with its dictionary in memory */
};

/* Writes parts of one run as one, in time order, with the records that they share once. */
struct pk_error *pk_parts_join(int spool_fd, const struct pk_part *parts, size_t count,
                               struct pk_writer *writer);
