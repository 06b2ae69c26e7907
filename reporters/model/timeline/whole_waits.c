#include "reporters/model/timeline/whole_waits.h"

void pk_whole_waits_deinit(struct pk_whole_waits *waits)
{
    pk_map_deinit(&waits->number_of_thread);
    pk_vec_free(&waits->latest);
}

void pk_whole_waits_add(struct pk_whole_waits *waits, const struct pk_feed *feed,
                        const struct pk_moment *moment, uint64_t end_ns)
{
    struct pk_whole_wait piece = {end_ns, moment->period, moment->lane, moment->node,
                                  moment->flags & PK_SAMPLE_RUNNABLE};
    struct pk_timeline_thread task = pk_feed_task(feed, pk_feed_lane(feed, moment->lane).task);
    uint64_t thread = pk_pair(task.run, (uint32_t)task.tid);
    uint64_t number = pk_map_get(&waits->number_of_thread, thread);
    if (!number) {
        pk_vec_push(&waits->latest, piece);
        pk_map_put(&waits->number_of_thread, thread, waits->latest.count);
        return;
    }
    struct pk_whole_wait *latest = &waits->latest.items[number - 1];
    if (moment->flags & PK_SAMPLE_CONTINUED && latest->end_ns == end_ns - piece.length_ns &&
        latest->lane == piece.lane && latest->node == piece.node)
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
