#include "recorder/rings/queue.h"

#include <assert.h>
#include <sys/mman.h>

#include "format/command/command.h"
#include "format/command/thread.h"

enum {
    WORTHWHILE_BYTES = 1 << 20,
    ROUND_INTERVAL_NS = PK_ROUND_INTERVAL_MS * 1000000,
    HURRIED_INTERVAL_NS = PK_HURRIED_INTERVAL_MS * 1000000,
    HURRY_NS = 1000000000,
    /* Rounds that brought less than this are joined, which bounds their number. */
    SMALL_ROUND_BYTES = 16 << 10,
    HUGE_PAGE_BYTES = 2 << 20,
    BACKLOG_BYTES = 4 << 20,
    BACKLOG_KEPT_NS = 1000000000,
};

static const size_t EIGHTHS_OF_LIMIT[] = {[PK_PRIORITY_STACK] = 4,
                                          [PK_PRIORITY_SAMPLE] = 8,
                                          [PK_PRIORITY_SHORTENED] = 9,
                                          [PK_PRIORITY_SIDEBAND] = 10};

void pk_load_deinit(struct pk_load *load)
{
    pk_vec_free(&load->records);
    pk_vec_free(&load->rounds);
    pk_vec_free(&load->changes);
    pk_vec_free(&load->events);
    pk_vec_free(&load->unsampled);
}

void pk_queue_init(struct pk_queue *queue, size_t limit_bytes)
{
    *queue = (struct pk_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .wake = PTHREAD_COND_INITIALIZER,
                               .limit_bytes = limit_bytes};
}

void pk_queue_deinit(struct pk_queue *queue)
{
    pk_load_deinit(&queue->load);
}

static size_t limit_for(const struct pk_queue *queue, enum pk_priority priority)
{
    return priority == PK_PRIORITY_FINAL ? SIZE_MAX
                                         : queue->limit_bytes / 8 * EIGHTHS_OF_LIMIT[priority];
}

/* Many CPUs fill memory faster than it can be faulted in by small pages, or moved as it grows. */
static void make_room_for_backlog(struct pk_queue *queue)
{
    pk_u8_vec *records = &queue->load.records;
    size_t capacity =
        (limit_for(queue, PK_PRIORITY_SIDEBAND) / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
    uint8_t *items = records->capacity < capacity ? aligned_alloc(HUGE_PAGE_BYTES, capacity) : NULL;
    if (!items)
        return;
    madvise(items, capacity, MADV_HUGEPAGE);
    memcpy(items, records->items, records->count);
    free(records->items);
    records->items = items;
    records->capacity = capacity;
    queue->backlog_ns = pk_monotonic_ns();
}

bool pk_queue_add(struct pk_queue *queue, enum pk_priority priority, const struct pk_bytes *parts,
                  size_t count)
{
    PK_LOCKED(&queue->lock);
    bool room = queue->load.records.count < limit_for(queue, priority);
    if (room && queue->load.records.count > BACKLOG_BYTES)
        make_room_for_backlog(queue);
    for (size_t i = 0; room && i < count; i++)
        pk_vec_append(&queue->load.records, parts[i].data, parts[i].size);
    return room;
}

size_t pk_queue_size(struct pk_queue *queue)
{
    PK_LOCKED(&queue->lock);
    return queue->load.records.count;
}

void pk_queue_hurry(struct pk_queue *queue, uint64_t time_ns)
{
    PK_LOCKED(&queue->lock);
    queue->hurried_until_ns = PK_MAX(queue->hurried_until_ns, time_ns + HURRY_NS);
}

bool pk_queue_is_hurried(struct pk_queue *queue, uint64_t time_ns)
{
    PK_LOCKED(&queue->lock);
    return time_ns < queue->hurried_until_ns;
}

/* Returns whether the load is now worth taking. */
static bool add_round(struct pk_queue *queue, uint64_t time_ns, uint64_t waited_ns)
{
    PK_LOCKED(&queue->lock);
    struct pk_load *load = &queue->load;
    size_t count = load->rounds.count;
    assert(!count || load->rounds.items[count - 1].size <= load->records.count);
    if (count > 1 && load->records.count - load->rounds.items[count - 2].size < SMALL_ROUND_BYTES)
        load->rounds.count--;
    pk_vec_push(&load->rounds, {load->records.count, time_ns, waited_ns});
    uint64_t interval_ns =
        time_ns < queue->hurried_until_ns ? HURRIED_INTERVAL_NS : ROUND_INTERVAL_NS;
    if (load->records.count < WORTHWHILE_BYTES && time_ns < queue->ready_ns + interval_ns)
        return false;
    queue->ready_ns = time_ns;
    return queue->ready = true;
}

/* The taker may get this CPU at once, so the lock is free by then. */
void pk_queue_end_round(struct pk_queue *queue, uint64_t time_ns, uint64_t waited_ns)
{
    if (add_round(queue, time_ns, waited_ns))
        pthread_cond_signal(&queue->wake);
}

void pk_queue_close(struct pk_queue *queue)
{
    PK_LOCKED(&queue->lock);
    queue->load.last = queue->ready = true;
    pthread_cond_signal(&queue->wake);
}

uint64_t pk_queue_change_window(struct pk_queue *queue, bool open)
{
    PK_LOCKED(&queue->lock);
    /* Read under the lock, the time is later than any round that has been taken. */
    uint64_t time_ns = pk_monotonic_ns();
    pk_vec_push(&queue->load.changes, {time_ns, open});
    return time_ns;
}

void pk_queue_add_event(struct pk_queue *queue, struct pk_late_event event)
{
    PK_LOCKED(&queue->lock);
    pk_vec_push(&queue->load.events, event);
}

void pk_queue_add_unsampled(struct pk_queue *queue, const pk_unsampled_time_vec *unsampled,
                            uint64_t time_ns)
{
    PK_LOCKED(&queue->lock);
    pk_vec_each(share, unsampled) {
        share->time_ns = time_ns;
        pk_vec_push(&queue->load.unsampled, *share);
    }
}

static bool backlog_is_over(struct pk_queue *queue, size_t last_size)
{
    uint64_t now_ns = pk_monotonic_ns();
    PK_LOCKED(&queue->lock);
    if (last_size > queue->limit_bytes / 8)
        queue->backlog_ns = now_ns;
    return now_ns > queue->backlog_ns + BACKLOG_KEPT_NS;
}

void pk_queue_take(struct pk_queue *queue, struct pk_load *load)
{
    assert(!load->last);
    /* A buffer that a backlog made large is given back. */
    if (load->records.capacity > queue->limit_bytes && backlog_is_over(queue, load->records.count))
        pk_vec_free(&load->records);
    struct pk_load spent = *load;
    spent.records.count = spent.rounds.count = spent.changes.count = spent.events.count = 0;
    spent.unsampled.count = 0;
    PK_LOCKED(&queue->lock);
    while (!queue->ready)
        pthread_cond_wait(&queue->wake, &queue->lock);
    *load = queue->load;
    queue->load = spent;
    queue->ready = false;
}
