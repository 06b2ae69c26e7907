#include "readers/perf/records/deferred.h"

/* A thread may stay in the kernel for good, and the records after its sample must be held. */
#define LONGEST_HOLD_NS UINT64_C(10000000000)

enum {
    HEAD_WORDS = 2,
    FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
    DEFER_BITS_SHIFT = 38, /* defer_callchain, then defer_output */
};

void pk_perf_deferred_deinit(struct pk_perf_deferred *deferred)
{
    pk_vec_free(&deferred->words);
    pk_map_deinit(&deferred->chains);
    pk_map_deinit(&deferred->awaited);
    pk_vec_free(&deferred->joined);
}

bool pk_perf_defers(const struct perf_event_attr *attr)
{
    uint64_t flags;
    memcpy(&flags, (const char *)attr + FLAGS_OFFSET, sizeof flags);
    return flags >> DEFER_BITS_SHIFT & 3;
}

static bool find_cookie(const struct pk_perf_sample *sample, uint64_t *cookie)
{
    size_t count = sample->chain.count;
    if (count < 2 ||
        pk_perf_word(sample->chain, count - 2, sample->swap) != PK_PERF_CONTEXT_DEFERRED)
        return false;
    *cookie = pk_perf_word(sample->chain, count - 1, sample->swap);
    return true;
}

/* Each event of a thread may be sent the same chain. */
static void keep_chain(struct pk_perf_deferred *deferred, struct pk_cursor body)
{
    uint64_t head[HEAD_WORDS];
    head[0] = pk_cursor_u64(&body);
    head[1] = pk_cursor_u64(&body);
    const uint8_t *addresses = pk_cursor_array(&body, head[1], sizeof(uint64_t));
    if (body.failed || pk_map_get(&deferred->chains, head[0]))
        return;
    pk_vec_append(&deferred->words, head, HEAD_WORDS);
    pk_map_put(&deferred->chains, head[0], deferred->words.count);
    for (size_t i = 0; i < head[1]; i++)
        pk_vec_push(&deferred->words, pk_perf_word((struct pk_perf_words){addresses, 0}, i, false));
    pk_map_remove(&deferred->awaited, head[0]);
}

void pk_perf_deferred_notice(struct pk_perf_deferred *deferred, struct pk_perf_record record,
                             const struct perf_event_attr *attr)
{
    struct pk_perf_sample sample;
    uint64_t cookie;
    if (record.type == PK_PERF_RECORD_DEFERRED)
        keep_chain(deferred, record.body);
    if (record.type != PERF_RECORD_SAMPLE ||
        !pk_perf_sample_parse_head(&record, attr, pk_perf_head_size(attr), &sample) ||
        !pk_perf_sample_parse_rest(&record, attr, &sample) || !find_cookie(&sample, &cookie) ||
        !sample.stamp.time_ns || pk_map_get(&deferred->chains, cookie))
        return;
    uint64_t first_ns = pk_map_get(&deferred->awaited, cookie) ?: PK_NO_TIME;
    pk_map_put(&deferred->awaited, cookie, PK_MIN(first_ns, sample.stamp.time_ns));
}

uint64_t pk_perf_deferred_hold(struct pk_perf_deferred *deferred, uint64_t until_ns)
{
    struct pk_map kept = {0};
    uint64_t held_ns = until_ns;
    for (size_t i = 0; deferred->awaited.count && i < deferred->awaited.capacity; i++) {
        struct pk_map_slot slot = deferred->awaited.slots[i];
        if (!slot.value || (slot.value < until_ns && until_ns - slot.value > LONGEST_HOLD_NS))
            continue;
        pk_map_put(&kept, slot.key, slot.value);
        held_ns = PK_MIN(held_ns, slot.value - 1);
    }
    pk_map_deinit(&deferred->awaited);
    deferred->awaited = kept;
    return held_ns;
}

void pk_perf_deferred_join(struct pk_perf_deferred *deferred, struct pk_perf_sample *sample)
{
    uint64_t cookie;
    size_t at = find_cookie(sample, &cookie) ? pk_map_get(&deferred->chains, cookie) : 0;
    if (!at || !deferred->words.items[at - 1])
        return;
    /* The words stay in the recording's byte order. */
    pk_u64_vec *joined = &deferred->joined;
    uint64_t context = (uint64_t)PERF_CONTEXT_USER;
    joined->count = 0;
    for (size_t i = 0; i < sample->chain.count - 2; i++)
        pk_vec_push(joined, pk_perf_word(sample->chain, i, false));
    pk_vec_push(joined, sample->swap ? __builtin_bswap64(context) : context);
    pk_vec_append(joined, deferred->words.items + at, deferred->words.items[at - 1]);
    sample->chain = (struct pk_perf_words){(const uint8_t *)joined->items, joined->count};
}

static void compact(struct pk_perf_deferred *deferred)
{
    uint64_t *words = deferred->words.items;
    size_t kept = 0;
    for (size_t at = 0, size; at < deferred->words.count; at += size) {
        uint64_t cookie = words[at];
        size = HEAD_WORDS + words[at + 1];
        if (pk_map_get(&deferred->chains, cookie) != at + HEAD_WORDS)
            continue;
        memmove(words + kept, words + at, size * sizeof *words);
        pk_map_put(&deferred->chains, cookie, kept + HEAD_WORDS);
        kept += size;
    }
    deferred->words.count = kept;
    deferred->words_released = 0;
}

void pk_perf_deferred_release(struct pk_perf_deferred *deferred, struct pk_cursor body)
{
    uint64_t cookie = pk_cursor_u64(&body);
    size_t at = pk_map_get(&deferred->chains, cookie);
    if (!at)
        return;
    pk_map_remove(&deferred->chains, cookie);
    deferred->words_released += HEAD_WORDS + deferred->words.items[at - 1];
    if (deferred->words_released > deferred->words.count / 2)
        compact(deferred);
}
