/*
 * kbuffer decodes the entries, one at a time so that each length is checked before it is followed.
 * Its own iterator believes them all, and can read outside the page or go round in circles.
 */
#include "readers/ftrace/raw/pages.h"

#include <kbuffer.h>

enum {
    MIN_ENTRY_BYTES = 8, /* and kbuffer reads no more of one */
    STAMP_BITS = 59,
    COMMIT_SIZE_BITS = 27,
    COMMIT_HAS_LOSS_COUNT = 30, /* bits */
    COMMIT_FOLLOWS_LOSS = 31,
};

struct lane {
    const void *page;
    struct pk_cursor events; /* the rest of the page */
    uint64_t clock_ns;
    struct pk_page_event next;
};

struct pk_page_merge {
    struct pk_trace_abi abi;
    struct kbuffer *kbuffer;
    pk_page_supplier *supplier;
    void *context;
    struct lane *lanes;
    size_t lane_count;
    PK_VEC(struct lane *) heap; /* the lanes that have a next event, the earliest first */
    bool top_was_given;
    uint64_t damage_offset;
};

struct pk_page_merge *pk_page_merge_create(size_t lane_count, struct pk_trace_abi abi,
                                           pk_page_supplier *supplier, void *context)
{
    struct pk_page_merge *merge = PK_NEW(struct pk_page_merge);
    *merge = (struct pk_page_merge){.abi = abi,
                                    .supplier = supplier,
                                    .context = context,
                                    .lanes = pk_alloc(lane_count + 1, sizeof *merge->lanes),
                                    .lane_count = lane_count,
                                    .damage_offset = PK_NO_OFFSET};
    merge->kbuffer = kbuffer_alloc(abi.long_size == 4 ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8,
                                   abi.big_endian ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);
    pk_must(merge->kbuffer);
    for (size_t i = 0; i < lane_count; i++)
        merge->lanes[i].next.lane = i;
    return merge;
}

void pk_page_merge_destroy(struct pk_page_merge *merge)
{
    if (!merge)
        return;
    kbuffer_free(merge->kbuffer);
    free(merge->lanes);
    pk_vec_free(&merge->heap);
    free(merge);
}

/* The layout is that of the kernel's events/header_page. */
static void open_page(struct lane *lane, const struct pk_trace_page *page, struct pk_trace_abi abi)
{
    struct pk_integer_type word = {.size = abi.long_size};
    struct pk_cursor cursor = pk_cursor_over(page->bytes.data, page->bytes.size, page->offset);
    cursor.swap = abi.big_endian;
    lane->page = page->bytes.data;
    lane->clock_ns = pk_cursor_u64(&cursor);
    uint64_t commit = pk_cursor_integer(&cursor, word);
    lane->events = pk_cursor_split(&cursor, commit & ((1U << COMMIT_SIZE_BITS) - 1));
    lane->next.follows_loss |= commit >> COMMIT_FOLLOWS_LOSS & 1;
    if (commit >> COMMIT_HAS_LOSS_COUNT & 1)
        lane->next.lost += pk_cursor_integer(&cursor, word);
}

/* Reads one entry of the page, and returns its payload if it is an event. */
static struct pk_bytes read_entry(struct kbuffer *kbuffer, struct lane *lane)
{
    struct pk_cursor *cursor = &lane->events;
    struct kbuffer_raw_info entry = {.next = (void *)cursor->at};
    kbuffer_raw_get(kbuffer, (void *)lane->page, &entry);
    if (entry.type == KBUFFER_TYPE_TIME_STAMP)
        lane->clock_ns = (lane->clock_ns >> STAMP_BITS << STAMP_BITS) | entry.delta;
    else
        lane->clock_ns += entry.delta;
    uint64_t size = (uintptr_t)entry.next - (uintptr_t)cursor->at;
    if (entry.type == KBUFFER_TYPE_PADDING && !entry.delta) /* it fills the page */
        size = pk_cursor_left(cursor);
    else if (entry.length < 0 || size < MIN_ENTRY_BYTES)
        size = UINT64_MAX;
    if (!pk_cursor_take(cursor, size) || entry.type >= KBUFFER_TYPE_PADDING)
        return (struct pk_bytes){0};
    return (struct pk_bytes){(const char *)cursor->at - entry.length, (size_t)entry.length};
}

static struct pk_error *find_event(struct pk_page_merge *merge, struct lane *lane)
{
    lane->next.payload.size = 0;
    while (!lane->next.payload.size) {
        if (pk_cursor_left(&lane->events) >= MIN_ENTRY_BYTES) {
            lane->next.payload = read_entry(merge->kbuffer, lane);
            continue;
        }
        if (lane->events.failed) {
            merge->damage_offset = PK_MIN(merge->damage_offset, pk_cursor_offset(&lane->events));
            lane->next.follows_loss = true;
        }
        struct pk_trace_page page = {0};
        PK_TRY(merge->supplier(merge->context, lane->next.lane, &page));
        if (!page.bytes.size)
            return NULL;
        open_page(lane, &page, merge->abi);
    }
    lane->next.previous_ns = lane->next.time_ns;
    lane->next.time_ns = lane->clock_ns;
    return NULL;
}

static bool is_earlier(const struct lane *a, const struct lane *b)
{
    return a->next.time_ns != b->next.time_ns ? a->next.time_ns < b->next.time_ns : a < b;
}

static void sift_down(struct pk_page_merge *merge, size_t at)
{
    struct lane **heap = merge->heap.items;
    for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
        child += child + 1 < merge->heap.count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], heap[at]))
            return;
        struct lane *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static struct pk_error *replace_given_event(struct pk_page_merge *merge)
{
    if (!merge->top_was_given)
        return NULL;
    merge->top_was_given = false;
    struct lane *top = merge->heap.items[0];
    top->next.follows_loss = false;
    top->next.lost = 0;
    struct pk_error *error = find_event(merge, top);
    if (!top->next.payload.size)
        merge->heap.items[0] = merge->heap.items[--merge->heap.count];
    sift_down(merge, 0);
    return error;
}

struct pk_error *pk_page_merge_resume(struct pk_page_merge *merge)
{
    PK_TRY(replace_given_event(merge));
    for (struct lane *lane = merge->lanes; lane < merge->lanes + merge->lane_count; lane++) {
        if (lane->next.payload.size)
            continue;
        PK_TRY(find_event(merge, lane));
        if (lane->next.payload.size)
            pk_vec_push(&merge->heap, lane);
    }
    for (size_t at = merge->heap.count / 2; at--;)
        sift_down(merge, at);
    return NULL;
}

struct pk_error *pk_page_merge_next(struct pk_page_merge *merge, uint64_t until_ns,
                                    struct pk_page_event *event)
{
    PK_TRY(replace_given_event(merge));
    merge->top_was_given = merge->heap.count && merge->heap.items[0]->next.time_ns <= until_ns;
    *event = merge->top_was_given ? merge->heap.items[0]->next : (struct pk_page_event){0};
    return NULL;
}

struct pk_error *pk_page_merge_damage(const struct pk_page_merge *merge)
{
    if (merge->damage_offset == PK_NO_OFFSET)
        return NULL;
    return pk_fail_damaged(merge->damage_offset, "a page of trace events is malformed");
}

struct pk_loss pk_page_loss(const struct pk_page_event *event, uint32_t cpu)
{
    return (struct pk_loss){.time_ns = event->time_ns,
                            .since_ns = PK_MIN(event->previous_ns, event->time_ns),
                            .count = event->lost,
                            .kind = PK_LOSS_TRACE,
                            .cpu = cpu,
                            .event = PK_NO_EVENT};
}
