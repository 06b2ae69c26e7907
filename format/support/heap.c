#include "format/support/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "format/support/memory.h"

enum {
    HUGE_BYTES = 32 << 20,
    MALLOC_STEP = 128 << 10, /* glibc's default padding, and its first threshold for mappings */
};

/*
 * Page faults are a quarter of a report's time, so the heap's first bytes come in huge pages, for
 * all threads. Past them a large table is a mapping of its own, which grows without a copy.
 */
void pk_heap_init(void)
{
    mallopt(M_MMAP_THRESHOLD, MALLOC_STEP);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_BYTES);
    mallopt(M_TOP_PAD, HUGE_BYTES);
    char *start = sbrk(0);
    free(pk_alloc(1, 1)); /* makes the heap, with that padding */
    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
    mallopt(M_TOP_PAD, MALLOC_STEP);
}
