#include "readers/perf/records/queue.h"

#include <assert.h>
#include <errno.h>

#include "format/command/output.h"
#include "format/support/source.h"
#include "readers/foreign/packed.h"

enum {
    BLOCK_SIZE = 256 << 10,
    SPOOL_WINDOW_SIZE = 128 << 10, /* holds any record */
};

/* A block of memory that stretches share, or one spooled stretch's window on the spool. */
struct block {
    size_t stretches;
    uint64_t spool_at, spool_end; /* what is yet to be read */
    struct pk_packed packed;      /* if the stretch is here instead, those two count pieces */
    bool window;
    _Alignas(uint64_t) char bytes[];
};

/* Records in ascending order, back to back. It lies in their block, just before them. */
struct stretch {
    uint64_t time_ns; /* of the first */
    uint64_t arrival;
    char *at, *end;
    struct block *block;
};

typedef PK_VEC(struct stretch *) stretch_heap;

struct pk_perf_queue {
    stretch_heap heap;
    struct block *block;  /* the one being filled, or NULL */
    char *unused;         /* in it */
    struct stretch *open; /* the one being added to, or NULL; it is in the heap */
    uint64_t open_last_ns, arrivals;
    PK_VEC(struct block *) spare;
    size_t block_count, memory_limit;
    struct pk_output spool;
    uint64_t spool_size;
    size_t spooled_stretches;
    bool avoids_disk;
};

static size_t stored_size(size_t record_size)
{
    return sizeof(struct pk_perf_queued) + ((record_size + 7) & ~(size_t)7);
}

static size_t stored_size_of(const struct pk_perf_queued *record)
{
    return stored_size(record->is_in_input ? 0 : record->size);
}

static const struct pk_perf_queued *first_record(const struct stretch *stretch)
{
    return (const struct pk_perf_queued *)stretch->at;
}

static bool precedes(const struct stretch *a, const struct stretch *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->arrival < b->arrival);
}

static void heap_add(stretch_heap *heap, struct stretch *stretch)
{
    size_t at = heap->count;
    pk_vec_push(heap, stretch);
    for (; at && precedes(stretch, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = stretch;
}

static inline void heap_replace_first(stretch_heap *heap, struct stretch *stretch)
{
    struct stretch **items = heap->items;
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && precedes(items[child + 1], items[child]))
            child++;
        if (!precedes(items[child], stretch))
            break;
        items[at] = items[child];
    }
    items[at] = stretch;
}

static struct block *block_create(size_t size, bool window)
{
    struct block *block = malloc(sizeof *block + size);
    pk_must(block);
    *block = (struct block){.window = window};
    return block;
}

static void leave_block(struct pk_perf_queue *queue, struct block *block)
{
    assert(block->stretches);
    if (--block->stretches)
        return;
    if (block->window) {
        queue->spooled_stretches--;
        pk_packed_deinit(&block->packed);
        free(block);
    } else {
        queue->block_count--;
        pk_vec_push(&queue->spare, block);
    }
}

struct pk_perf_queue *pk_perf_queue_create(size_t memory_limit)
{
    struct pk_perf_queue *queue = PK_NEW(struct pk_perf_queue);
    queue->memory_limit = memory_limit;
    queue->spool.fd = -1;
    return queue;
}

void pk_perf_queue_destroy(struct pk_perf_queue *queue)
{
    if (!queue)
        return;
    pk_vec_each(stretch, &queue->heap)
        leave_block(queue, (*stretch)->block);
    if (queue->block)
        leave_block(queue, queue->block);
    assert(!queue->block_count && !queue->spooled_stretches);
    pk_vec_each(block, &queue->spare)
        free(*block);
    pk_vec_free(&queue->spare);
    pk_vec_free(&queue->heap);
    pk_close_at(&queue->spool.fd);
    pk_output_deinit(&queue->spool);
    free(queue);
}

void pk_perf_queue_avoid_disk(struct pk_perf_queue *queue)
{
    queue->avoids_disk = true;
}

bool pk_perf_queue_is_crowded(const struct pk_perf_queue *queue)
{
    return queue->spooled_stretches || queue->block_count * BLOCK_SIZE > queue->memory_limit / 2;
}

/* Makes an empty stretch at `where` in a block. */
static struct stretch *begin_stretch(struct pk_perf_queue *queue, struct block *block, char *where)
{
    assert((uintptr_t)where % _Alignof(struct stretch) == 0);
    struct stretch *stretch = (struct stretch *)where;
    char *records = (char *)(stretch + 1);
    *stretch = (struct stretch){0, queue->arrivals++, records, records, block};
    block->stretches++;
    return stretch;
}

static inline bool begins_with_record(const struct stretch *stretch)
{
    size_t left = (size_t)(stretch->end - stretch->at);
    return left >= sizeof(struct pk_perf_queued) && left >= stored_size_of(first_record(stretch));
}

/* A piece holds whole records. */
static void unpack_next_piece(struct stretch *stretch)
{
    struct block *window = stretch->block;
    stretch->at = stretch->end = (char *)(stretch + 1);
    if (window->spool_at == window->spool_end)
        return;
    stretch->end += pk_packed_get(&window->packed, window->spool_at, stretch->at);
    pk_packed_drop(&window->packed, window->spool_at++);
}

static struct pk_error *slide_window(struct pk_perf_queue *queue, struct stretch *stretch)
{
    struct block *window = stretch->block;
    if (window->packed.pieces.count) {
        unpack_next_piece(stretch);
        return NULL;
    }
    char *records = (char *)(stretch + 1);
    size_t kept = (size_t)(stretch->end - stretch->at);
    assert(window->window && window->spool_at <= window->spool_end && kept < SPOOL_WINDOW_SIZE);
    size_t size = PK_MIN(window->spool_end - window->spool_at, SPOOL_WINDOW_SIZE - kept);
    memmove(records, stretch->at, kept);
    ssize_t got = pread(queue->spool.fd, records + kept, size, (off_t)window->spool_at);
    if (got != (ssize_t)size)
        return pk_fail_errno(got < 0 ? errno : EIO, "cannot read a temporary file");
    window->spool_at += size;
    stretch->at = records;
    stretch->end = records + kept + size;
    return NULL;
}

/* Stops early, and leaves that stretch first in the heap, when one has no whole record left. */
static size_t take_batch(stretch_heap *heap, uint64_t until_ns,
                         const struct pk_perf_queued **records)
{
    size_t count = 0;
    while (count < PK_PERF_BATCH && heap->items[0]->time_ns <= until_ns) {
        struct stretch *first = heap->items[0];
        records[count++] = first_record(first);
        first->at += stored_size_of(first_record(first));
        if (!begins_with_record(first))
            break;
        first->time_ns = first_record(first)->time_ns;
        heap_replace_first(heap, first);
    }
    return count;
}

static struct pk_error *refill_or_drop_first(struct pk_perf_queue *queue, stretch_heap *heap)
{
    struct stretch *first = heap->items[0];
    if (first->block->window)
        PK_TRY(slide_window(queue, first));
    if (first->at == first->end) {
        heap_replace_first(heap, heap->items[--heap->count]);
        leave_block(queue, first->block);
    } else {
        first->time_ns = first_record(first)->time_ns;
        heap_replace_first(heap, first);
    }
    return NULL;
}

static struct pk_error *merge(struct pk_perf_queue *queue, stretch_heap *heap, uint64_t until_ns,
                              pk_perf_visitor *visit, void *context)
{
    queue->open = NULL;
    while (heap->count && heap->items[0]->time_ns <= until_ns) {
        const struct pk_perf_queued *records[PK_PERF_BATCH];
        struct pk_error *error = visit(context, records, take_batch(heap, until_ns, records));
        if (!begins_with_record(heap->items[0]))
            error = pk_error_worst(error, refill_or_drop_first(queue, heap));
        PK_TRY(error);
    }
    return NULL;
}

struct pk_error *pk_perf_queue_drain(struct pk_perf_queue *queue, uint64_t until_ns,
                                     pk_perf_visitor *visit, void *context)
{
    return merge(queue, &queue->heap, until_ns, visit, context);
}

static struct pk_error *spool_records(void *context, const struct pk_perf_queued *const *records,
                                      size_t count)
{
    struct pk_perf_queue *queue = context;
    for (size_t i = 0; i < count; i++) {
        pk_output_bytes(&queue->spool, records[i], stored_size_of(records[i]));
        queue->spool_size += stored_size_of(records[i]);
    }
    return NULL;
}

/* A fresh file when nothing is left in the last, so that an endless input does not fill TMPDIR. */
static struct pk_error *open_spool(struct pk_perf_queue *queue)
{
    if (queue->spooled_stretches)
        return NULL;
    pk_close_at(&queue->spool.fd);
    queue->spool.fd = -1;
    queue->spool_size = 0;
    return pk_temporary_file(&queue->spool.fd);
}

static struct pk_error *add_spooled_stretch(struct pk_perf_queue *queue, struct block *window)
{
    struct stretch *stretch = begin_stretch(queue, window, window->bytes);
    queue->spooled_stretches++;
    struct pk_error *error = slide_window(queue, stretch);
    if (!error)
        stretch->time_ns = first_record(stretch)->time_ns;
    heap_add(&queue->heap, stretch);
    return error;
}

static struct pk_error *spool_to_disk(struct pk_perf_queue *queue, stretch_heap *stretches)
{
    PK_TRY(open_spool(queue));
    uint64_t spool_at = queue->spool_size;
    PK_TRY(merge(queue, stretches, UINT64_MAX, spool_records, queue));
    PK_TRY(pk_error_wrap(pk_output_flush(&queue->spool), "ordering records in TMPDIR"));
    struct block *window = block_create(sizeof(struct stretch) + SPOOL_WINDOW_SIZE, true);
    window->spool_at = spool_at;
    window->spool_end = queue->spool_size;
    return add_spooled_stretch(queue, window);
}

/* Until its stretch begins, a window gathers the next piece, whose size is spool_at. */
static void end_piece(struct block *window)
{
    pk_packed_add(&window->packed, (struct pk_bytes){window->bytes, window->spool_at});
    window->spool_at = 0;
    window->spool_end++;
}

static struct pk_error *pack_records(void *context, const struct pk_perf_queued *const *records,
                                     size_t count)
{
    struct block *window = context;
    for (size_t i = 0; i < count; i++) {
        size_t size = stored_size_of(records[i]);
        if (window->spool_at + size > PK_PIECE_SIZE)
            end_piece(window);
        memcpy(window->bytes + window->spool_at, records[i], size);
        window->spool_at += size;
    }
    return NULL;
}

static struct pk_error *spool_to_memory(struct pk_perf_queue *queue, stretch_heap *stretches)
{
    struct block *window = block_create(sizeof(struct stretch) + PK_PIECE_SIZE, true);
    struct pk_error *error = merge(queue, stretches, UINT64_MAX, pack_records, window);
    end_piece(window);
    return pk_error_worst(error, add_spooled_stretch(queue, window));
}

/* Merges the stretches that are in memory into one in the spool. */
static struct pk_error *spool(struct pk_perf_queue *queue)
{
    PK_CLEANUP(pk_vec_free) stretch_heap in_memory = {0};
    size_t count = queue->heap.count;
    queue->heap.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct stretch *stretch = queue->heap.items[i];
        heap_add(stretch->block->window ? &queue->heap : &in_memory, stretch);
    }
    if (!in_memory.count)
        return NULL;
    struct pk_error *error =
        queue->avoids_disk ? spool_to_memory(queue, &in_memory) : spool_to_disk(queue, &in_memory);
    /* Without a file they stay where they were. */
    pk_vec_each(stretch, &in_memory)
        heap_add(&queue->heap, *stretch);
    return error;
}

static struct pk_error *open_block(struct pk_perf_queue *queue)
{
    if (queue->block_count * BLOCK_SIZE >= queue->memory_limit)
        PK_TRY(spool(queue));
    if (queue->block)
        leave_block(queue, queue->block);
    queue->block = queue->spare.count ? queue->spare.items[--queue->spare.count]
                                      : block_create(BLOCK_SIZE, false);
    queue->block->stretches = 1; /* for as long as it is being filled */
    queue->block_count++;
    queue->unused = queue->block->bytes;
    return NULL;
}

static inline bool has_room(const struct pk_perf_queue *queue, size_t size)
{
    return queue->block && size <= (size_t)(queue->block->bytes + BLOCK_SIZE - queue->unused);
}

/* Begins a stretch that has room for a record of `size` stored bytes. */
static __attribute__((noinline)) struct pk_error *open_stretch(struct pk_perf_queue *queue,
                                                               uint64_t time_ns, size_t size)
{
    if (!has_room(queue, sizeof(struct stretch) + size))
        PK_TRY(open_block(queue));
    assert(has_room(queue, sizeof(struct stretch) + size));
    queue->open = begin_stretch(queue, queue->block, queue->unused);
    queue->open->time_ns = time_ns;
    heap_add(&queue->heap, queue->open);
    return NULL;
}

struct pk_error *pk_perf_queue_add(struct pk_perf_queue *queue, uint64_t time_ns, size_t size,
                                   struct pk_perf_queued **record)
{
    size = stored_size(size);
    if (!queue->open || time_ns < queue->open_last_ns || !has_room(queue, size))
        PK_TRY(open_stretch(queue, time_ns, size));
    struct pk_perf_queued *added = (struct pk_perf_queued *)queue->open->end;
    queue->unused = queue->open->end += size;
    queue->open_last_ns = time_ns;
    memset((char *)added + size - sizeof(uint64_t), 0, sizeof(uint64_t));
    added->time_ns = time_ns;
    *record = added;
    return NULL;
}
