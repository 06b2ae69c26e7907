/*
 * A perf.data file mapped into memory, so that its records are decoded where they lie. Only the
 * rounds that still wait for their turn, and a few megabytes ahead, take up memory.
 */
#pragma once

#include "format/command/jobs.h"
#include "format/support/source.h"

/* Zeroed, it maps nothing. It must not move once it does. */
struct pk_perf_file_map {
    struct pk_job job; /* maps the pages up to `prepared`, and drops those up to `releasing` */
    const struct pk_source *source;
    struct pk_bytes bytes;
    uint64_t released, releasing, prepared;
    uint64_t last_round, round; /* where they begin */
};

/* Maps nothing unless `source` reads a whole regular file. */
void pk_perf_file_map_init(struct pk_perf_file_map *map, const struct pk_source *source);
void pk_perf_file_map_deinit(struct pk_perf_file_map *map);

/*
 * At least `wanted` bytes from the source's offset, which last as long as the map. Empty when they
 * must be read instead: those of another source, at the end, or in a round too large to keep.
 */
struct pk_bytes pk_perf_file_map_peek(struct pk_perf_file_map *map, const struct pk_source *source,
                                      size_t wanted);

/* A round has ended near the source's offset, and the one before it has been decoded. */
void pk_perf_file_map_end_round(struct pk_perf_file_map *map);
