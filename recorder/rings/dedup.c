#include "recorder/rings/dedup.h"

#include "recorder/rings/layout.h"

enum {
    MEMORY_NS = 500000000
};

void pk_dedup_deinit(struct pk_dedup *dedup)
{
    pk_map_deinit(&dedup->role_of_id);
    pk_map_deinit(&dedup->speakers);
    pk_map_deinit(&dedup->earlier);
}

void pk_dedup_add_event(struct pk_dedup *dedup, uint64_t id, uint32_t role)
{
    pk_map_put(&dedup->role_of_id, id, role);
}

static bool speaks(struct pk_dedup *dedup, uint64_t id, uint32_t tid)
{
    uint32_t role = (uint32_t)pk_map_get(&dedup->role_of_id, id);
    if (!role) /* such as an event of a whole CPU */
        return true;
    uint64_t key = pk_pair(role, tid);
    uint64_t speaker = pk_map_get(&dedup->speakers, key);
    if (!speaker) {
        uint64_t earlier = pk_map_get(&dedup->earlier, key);
        speaker = earlier ? earlier : id;
        pk_map_put(&dedup->speakers, key, speaker);
    }
    return speaker == id;
}

/* An inherited event writes the id of the one that was opened, so duplicates differ in their ids.
 */
bool pk_dedup_keep(struct pk_dedup *dedup, const struct perf_event_header *record)
{
    if (!dedup->role_of_id.count || record->type == PERF_RECORD_LOST)
        return true;
    if (record->type == PERF_RECORD_SAMPLE) {
        const struct pk_sample_head *sample = (const void *)record;
        return speaks(dedup, sample->id, (uint32_t)sample->tid);
    }
    return speaks(dedup, pk_record_trailer(record)->id, pk_record_trailer(record)->tid);
}

void pk_dedup_age(struct pk_dedup *dedup, uint64_t now_ns)
{
    if (now_ns - dedup->forgotten_ns < MEMORY_NS)
        return;
    dedup->forgotten_ns = now_ns;
    pk_map_deinit(&dedup->earlier);
    dedup->earlier = dedup->speakers;
    dedup->speakers = (struct pk_map){0};
}
