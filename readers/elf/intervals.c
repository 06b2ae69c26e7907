#include "readers/elf/intervals.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

void pk_intervals_add(pk_interval_vec *intervals, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        pk_vec_push(intervals,
                    (struct pk_interval){start, (uint32_t)PK_MIN(end - start, UINT32_MAX), value});
}

static void sort_by_digit(const struct pk_interval *from, struct pk_interval *to, size_t count,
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
void pk_intervals_sort(pk_interval_vec *intervals)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < intervals->count; i++) {
        differing |= intervals->items[i].start ^ intervals->items[0].start;
        sorted &= intervals->items[i - 1].start <= intervals->items[i].start;
    }
    if (sorted)
        return;
    PK_AUTO_FREE struct pk_interval *spare = pk_alloc(intervals->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        struct pk_interval *unsorted = intervals->items;
        sort_by_digit(unsorted, spare, intervals->count, shift);
        intervals->items = spare;
        spare = unsorted;
    }
    intervals->capacity = intervals->count;
}

size_t pk_intervals_rank(const pk_interval_vec *intervals, uint64_t address)
{
    size_t low = 0;
    for (size_t left = intervals->count; left;) {
        size_t half = left / 2;
        bool later = intervals->items[low + half].start <= address;
        low += later ? left - half : 0;
        left = half;
    }
    return low;
}

const struct pk_interval *pk_intervals_find(const pk_interval_vec *intervals, uint64_t address)
{
    size_t rank = pk_intervals_rank(intervals, address);
    for (size_t back = 1; back <= PK_MIN(rank, (size_t)PK_INTERVALS_NESTING); back++)
        if (pk_interval_holds(&intervals->items[rank - back], address))
            return &intervals->items[rank - back];
    return NULL;
}
