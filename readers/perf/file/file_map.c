#include "readers/perf/file/file_map.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    STEP_BYTES = 2 << 20,
    MOST_WAITING_BYTES = 16 << 20, /* in this round and the last */
    SHOWN_BYTES = 128 << 10,
};

/* One call maps pages several times as fast as faults do. Either call is only advice. */
static void take_step(struct pk_job *job, size_t core)
{
    (void)core;
    const struct pk_perf_file_map *map = (struct pk_perf_file_map *)job;
    char *file = (char *)map->bytes.data;
    uint64_t start = map->prepared - STEP_BYTES;
    madvise(file + start, PK_MIN(map->bytes.size - start, (size_t)STEP_BYTES), MADV_POPULATE_READ);
    madvise(file + map->released, map->releasing - map->released, MADV_DONTNEED);
}

/* A record that is held back for longer than a round faults its page in again. */
static void begin_step(struct pk_perf_file_map *map, uint64_t offset)
{
    pk_job_wait(&map->job);
    map->released = map->releasing;
    map->releasing = map->last_round - map->last_round % STEP_BYTES;
    map->prepared = PK_MAX(map->prepared, offset - offset % STEP_BYTES) + STEP_BYTES;
    assert(map->released <= map->releasing && map->releasing <= map->bytes.size);
    pk_job_submit(&map->job);
}

void pk_perf_file_map_init(struct pk_perf_file_map *map, const struct pk_source *source)
{
    /* Where address space is limited, the file must not take it all. */
    struct rlimit space;
    if (!source->seekable || source->read || source->origin || getrlimit(RLIMIT_AS, &space) < 0 ||
        space.rlim_cur != RLIM_INFINITY)
        return;
    const char *start = mmap(NULL, source->size, PROT_READ, MAP_PRIVATE, source->fd, 0);
    if (start != MAP_FAILED)
        *map =
            (struct pk_perf_file_map){{.run = take_step}, source, .bytes = {start, source->size}};
}

void pk_perf_file_map_deinit(struct pk_perf_file_map *map)
{
    if (!map->source)
        return;
    pk_job_cancel(&map->job);
    munmap((char *)map->bytes.data, map->bytes.size);
}

struct pk_bytes pk_perf_file_map_peek(struct pk_perf_file_map *map, const struct pk_source *source,
                                      size_t wanted)
{
    uint64_t offset = source->offset;
    if (source != map->source || offset + wanted > map->bytes.size ||
        offset - map->last_round > MOST_WAITING_BYTES)
        return (struct pk_bytes){0};
    /* One step is always in the making, beyond those that are shown. */
    while (map->prepared < PK_MIN(offset + wanted + STEP_BYTES, map->bytes.size))
        begin_step(map, offset);
    if (source->on_progress)
        source->on_progress(offset, source->size);
    return (struct pk_bytes){map->bytes.data + offset,
                             PK_MIN(PK_MAX(wanted, (size_t)SHOWN_BYTES), map->bytes.size - offset)};
}

void pk_perf_file_map_end_round(struct pk_perf_file_map *map)
{
    if (!map->source)
        return;
    map->last_round = map->round;
    map->round = PK_MIN(map->source->offset, map->bytes.size);
}
