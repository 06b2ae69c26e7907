#include "readers/perf/queue.h"

#include <errno.h>

#include "format/support/output.h"
#include "format/support/source.h"

enum {
    BLOCK_SIZE = 256 << 10,
    SPOOL_WINDOW_SIZE = 128 << 10, /* holds any record */
};

/* A block of memory that stretches share, or one spooled stretch's window on the spool. */
struct block {
    size_t stretches;
    uint64_t spool_at, spool_end; /* what is yet to be read */
    bool window;
    _Alignas(struct pk_perf_queued) char bytes[];
};

/* Records in ascending order, back to back. */
struct stretch {
    uint64_t time_ns; /* of the first */
    uint64_t arrival;
    char *at, *end;
    struct block *block;
};

typedef PK_VEC(struct stretch) stretch_heap;

struct pk_perf_queue {
    stretch_heap heap;
    struct stretch open; /* the one being added to; not in the heap */
    uint64_t open_last_ns;
    PK_VEC(struct block *) spare;
    size_t block_count, memory_limit;
    struct pk_output spool;
    uint64_t spool_size;
    size_t spooled_stretches;
};

static size_t stored_size(const struct pk_perf_queued *record)
{
    return sizeof *record + ((record->size + (size_t)7) & ~(size_t)7);
}

static bool precedes(const struct stretch *a, const struct stretch *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->arrival < b->arrival);
}

static void heap_add(stretch_heap *heap, struct stretch stretch)
{
    size_t at = heap->count;
    pk_vec_push(heap, stretch);
    for (; at && precedes(&stretch, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = stretch;
}

static void heap_replace_first(stretch_heap *heap, struct stretch stretch)
{
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && precedes(&heap->items[child + 1], &heap->items[child]))
            child++;
        if (!precedes(&heap->items[child], &stretch))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = stretch;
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
    if (--block->stretches)
        return;
    if (block->window) {
        queue->spooled_stretches--;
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
        leave_block(queue, stretch->block);
    if (queue->open.block)
        leave_block(queue, queue->open.block);
    pk_vec_each(block, &queue->spare)
        free(*block);
    pk_vec_free(&queue->spare);
    pk_vec_free(&queue->heap);
    pk_close_at(&queue->spool.fd);
    pk_output_deinit(&queue->spool);
    free(queue);
}

/* Moves the open stretch to the heap, and begins an empty one after it. */
static void close_stretch(struct pk_perf_queue *queue)
{
    struct stretch *open = &queue->open;
    if (!open->block || open->at == open->end)
        return;
    open->time_ns = ((const struct pk_perf_queued *)open->at)->time_ns;
    open->block->stretches++;
    heap_add(&queue->heap, *open);
    open->at = open->end;
    open->arrival++;
    queue->open_last_ns = 0;
}

static bool begins_with_record(const struct stretch *stretch)
{
    size_t left = (size_t)(stretch->end - stretch->at);
    return left >= sizeof(struct pk_perf_queued) &&
           left >= stored_size((const struct pk_perf_queued *)stretch->at);
}

static struct pk_error *slide_window(struct pk_perf_queue *queue, struct stretch *stretch)
{
    struct block *window = stretch->block;
    size_t kept = (size_t)(stretch->end - stretch->at);
    size_t size = PK_MIN(window->spool_end - window->spool_at, SPOOL_WINDOW_SIZE - kept);
    memmove(window->bytes, stretch->at, kept);
    ssize_t got = pread(queue->spool.fd, window->bytes + kept, size, (off_t)window->spool_at);
    if (got != (ssize_t)size)
        return pk_fail_errno(got < 0 ? errno : EIO, "cannot read a temporary file");
    window->spool_at += size;
    stretch->at = window->bytes;
    stretch->end = window->bytes + kept + size;
    return NULL;
}

static struct pk_error *merge(struct pk_perf_queue *queue, stretch_heap *heap, uint64_t until_ns,
                              pk_perf_visitor *visit, void *context)
{
    while (heap->count && heap->items[0].time_ns <= until_ns) {
        struct stretch first = heap->items[0];
        const struct pk_perf_queued *record = (const struct pk_perf_queued *)first.at;
        first.at += stored_size(record);
        bool has_next = begins_with_record(&first);
        PK_TRY(visit(context, record, has_next ? (const struct pk_perf_queued *)first.at : NULL));
        if (!has_next && first.block->window)
            PK_TRY(slide_window(queue, &first));
        if (first.at == first.end) {
            leave_block(queue, first.block);
            first = heap->items[--heap->count];
        } else {
            first.time_ns = ((const struct pk_perf_queued *)first.at)->time_ns;
        }
        heap_replace_first(heap, first);
    }
    return NULL;
}

struct pk_error *pk_perf_queue_drain(struct pk_perf_queue *queue, uint64_t until_ns,
                                     pk_perf_visitor *visit, void *context)
{
    close_stretch(queue);
    return merge(queue, &queue->heap, until_ns, visit, context);
}

static struct pk_error *spool_record(void *context, const struct pk_perf_queued *record,
                                     const struct pk_perf_queued *next)
{
    (void)next;
    struct pk_perf_queue *queue = context;
    pk_output_bytes(&queue->spool, record, stored_size(record));
    queue->spool_size += stored_size(record);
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

static struct pk_error *add_spooled_stretch(struct pk_perf_queue *queue, uint64_t spool_at)
{
    struct block *window = block_create(SPOOL_WINDOW_SIZE, true);
    struct stretch stretch = {0, queue->open.arrival++, window->bytes, window->bytes, window};
    window->stretches = 1;
    window->spool_at = spool_at;
    window->spool_end = queue->spool_size;
    queue->spooled_stretches++;
    struct pk_error *error = slide_window(queue, &stretch);
    if (!error)
        stretch.time_ns = ((const struct pk_perf_queued *)stretch.at)->time_ns;
    heap_add(&queue->heap, stretch);
    return error;
}

/* Merges the stretches that are in memory into one in the spool. */
static struct pk_error *spool(struct pk_perf_queue *queue)
{
    PK_TRY(open_spool(queue));
    PK_CLEANUP(pk_vec_free) stretch_heap in_memory = {0};
    size_t count = queue->heap.count;
    queue->heap.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct stretch stretch = queue->heap.items[i];
        heap_add(stretch.block->window ? &queue->heap : &in_memory, stretch);
    }
    if (!in_memory.count)
        return NULL;
    uint64_t spool_at = queue->spool_size;
    PK_TRY(merge(queue, &in_memory, UINT64_MAX, spool_record, queue));
    PK_TRY(pk_error_wrap(pk_output_flush(&queue->spool), "ordering records in TMPDIR"));
    return add_spooled_stretch(queue, spool_at);
}

static struct pk_error *open_block(struct pk_perf_queue *queue)
{
    close_stretch(queue);
    size_t memory = queue->block_count * BLOCK_SIZE + queue->heap.count * sizeof(struct stretch);
    if (memory >= queue->memory_limit)
        PK_TRY(spool(queue));
    if (queue->open.block)
        leave_block(queue, queue->open.block);
    struct block *block = queue->spare.count ? queue->spare.items[--queue->spare.count]
                                             : block_create(BLOCK_SIZE, false);
    block->stretches = 1;
    queue->block_count++;
    queue->open.block = block;
    queue->open.at = queue->open.end = block->bytes;
    return NULL;
}

struct pk_error *pk_perf_queue_push(struct pk_perf_queue *queue, const struct pk_perf_queued *head,
                                    const void *record)
{
    struct stretch *open = &queue->open;
    size_t size = stored_size(head);
    if (!open->block || size > (size_t)(open->block->bytes + BLOCK_SIZE - open->end))
        PK_TRY(open_block(queue));
    else if (head->time_ns < queue->open_last_ns)
        close_stretch(queue);
    memset(open->end + size - 8, 0, 8);
    memcpy(open->end, head, sizeof *head);
    memcpy(open->end + sizeof *head, record, head->size);
    open->end += size;
    queue->open_last_ns = head->time_ns;
    return NULL;
}
