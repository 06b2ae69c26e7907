#include "recorder/rings/twins.h"

#include "recorder/rings/layout.h"

enum {
    MEMORY_NS = 500000000
};

void pk_twins_deinit(struct pk_twins *twins)
{
    pk_map_deinit(&twins->role_of_id);
    pk_map_deinit(&twins->speakers);
    pk_map_deinit(&twins->earlier);
}

void pk_twins_add_event(struct pk_twins *twins, uint64_t id, uint32_t role)
{
    pk_map_put(&twins->role_of_id, id, role);
}

static bool speaks(struct pk_twins *twins, uint64_t id, uint32_t tid)
{
    uint64_t key = pk_pair((uint32_t)pk_map_get(&twins->role_of_id, id), tid);
    uint64_t speaker = pk_map_get(&twins->speakers, key);
    if (!speaker) {
        uint64_t earlier = pk_map_get(&twins->earlier, key);
        speaker = earlier ? earlier : id;
        pk_map_put(&twins->speakers, key, speaker);
    }
    return speaker == id;
}

/* An inherited event writes the id of the one that was opened, so twins differ in their ids. */
bool pk_twins_keep(struct pk_twins *twins, const struct perf_event_header *record)
{
    if (!twins->role_of_id.count || record->type == PERF_RECORD_LOST)
        return true;
    if (record->type == PERF_RECORD_SAMPLE) {
        const struct pk_sample_head *sample = (const void *)record;
        return speaks(twins, sample->id, (uint32_t)sample->tid);
    }
    return speaks(twins, pk_record_trailer(record)->id, pk_record_trailer(record)->tid);
}

void pk_twins_age(struct pk_twins *twins, uint64_t now_ns)
{
    if (now_ns - twins->forgotten_ns < MEMORY_NS)
        return;
    twins->forgotten_ns = now_ns;
    pk_map_deinit(&twins->earlier);
    twins->earlier = twins->speakers;
    twins->speakers = (struct pk_map){0};
}
