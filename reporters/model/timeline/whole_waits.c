#include "reporters/model/timeline/whole_waits.h"

void pk_whole_waits_deinit(struct pk_whole_waits *waits)
{
    pk_map_deinit(&waits->number_of_thread);
    pk_vec_free(&waits->latest);
}

void pk_whole_waits_add(struct pk_whole_waits *waits, const struct pk_timeline *timeline,
                        const struct pk_timeline_sample *sample, uint64_t end_ns)
{
    struct pk_whole_wait piece = {end_ns, sample->cost.period, sample->track, sample->node,
                                  sample->flags & PK_SAMPLE_RUNNABLE};
    struct pk_timeline_thread task =
        pk_timeline_task(timeline, pk_timeline_track(timeline, sample->track).task);
    uint64_t thread = pk_pair(task.run, (uint32_t)task.tid);
    uint64_t number = pk_map_get(&waits->number_of_thread, thread);
    if (!number) {
        pk_vec_push(&waits->latest, piece);
        pk_map_put(&waits->number_of_thread, thread, waits->latest.count);
        return;
    }
    struct pk_whole_wait *latest = &waits->latest.items[number - 1];
    if (sample->flags & PK_SAMPLE_CONTINUED && latest->end_ns == end_ns - piece.length_ns &&
        latest->track == piece.track && latest->node == piece.node)
        piece.length_ns += latest->length_ns;
    else
        waits->handler(waits->context, latest);
    *latest = piece;
}

void pk_whole_waits_flush(struct pk_whole_waits *waits)
{
    pk_vec_each(wait, &waits->latest)
        waits->handler(waits->context, wait);
    waits->latest.count = 0;
    pk_map_clear(&waits->number_of_thread);
}
