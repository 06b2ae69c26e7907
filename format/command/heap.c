#include "format/command/heap.h"

#include <malloc.h>

/*
 * Page faults are a quarter of a report's time, so what one stage or thread frees is kept for the
 * next, and a large array has its own mapping, which grows without a copy. Huge pages would not do:
 * a hypervisor takes free ones back, and they are then slower.
 */
void pk_heap_init(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    mallopt(M_TOP_PAD, 1 << 20);
}

void pk_heap_keep_small(void)
{
    mallopt(M_TRIM_THRESHOLD, 1 << 20);
}
