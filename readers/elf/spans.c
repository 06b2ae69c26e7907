#include "readers/elf/spans.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

void pk_spans_add(pk_span_vec *spans, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        pk_vec_push(spans,
                    (struct pk_span){start, (uint32_t)PK_MIN(end - start, UINT32_MAX), value});
}

static void sort_by_digit(const struct pk_span *from, struct pk_span *to, size_t count,
                          unsigned shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: the addresses of one file differ in three or four bytes. */
void pk_spans_sort(pk_span_vec *spans)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < spans->count; i++) {
        differing |= spans->items[i].start ^ spans->items[0].start;
        sorted &= spans->items[i - 1].start <= spans->items[i].start;
    }
    if (sorted)
        return;
    PK_AUTO_FREE struct pk_span *spare = pk_alloc(spans->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        struct pk_span *unsorted = spans->items;
        sort_by_digit(unsorted, spare, spans->count, shift);
        spans->items = spare;
        spare = unsorted;
    }
    spans->capacity = spans->count;
}

size_t pk_spans_rank(const pk_span_vec *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t left = spans->count; left;) {
        size_t half = left / 2;
        bool later = spans->items[low + half].start <= address;
        low += later ? left - half : 0;
        left = half;
    }
    return low;
}

const struct pk_span *pk_spans_find(const pk_span_vec *spans, uint64_t address)
{
    size_t rank = pk_spans_rank(spans, address);
    for (size_t back = 1; back <= PK_MIN(rank, (size_t)PK_SPANS_NESTING); back++)
        if (pk_span_holds(&spans->items[rank - back], address))
            return &spans->items[rank - back];
    return NULL;
}
