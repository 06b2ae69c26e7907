#include "readers/process/prefetched_memory.h"

#include <string.h>
#include <sys/uio.h>

#include "format/support/map.h"

enum {
    BLOCK_BYTES = 512, /* divides a page, so a block is there whole or not at all */
    MOST_BLOCKS = 512,
};

struct pk_prefetched_memory {
    int32_t pid;
    struct pk_memory direct;
    struct pk_map slots; /* by a block's address, its index plus 1 */
    size_t count;
    struct iovec blocks[MOST_BLOCKS];
    bool used[MOST_BLOCKS];
    char bytes[MOST_BLOCKS][BLOCK_BYTES];
};

struct pk_prefetched_memory *pk_prefetched_memory_create(void)
{
    return PK_NEW(struct pk_prefetched_memory);
}

void pk_prefetched_memory_destroy(struct pk_prefetched_memory *prefetched)
{
    if (prefetched)
        pk_map_deinit(&prefetched->slots);
    free(prefetched);
}

static size_t read_direct(const struct pk_prefetched_memory *prefetched, uint64_t address,
                          void *buffer, size_t size)
{
    return prefetched->direct.source(prefetched->direct.context, address, buffer, size);
}

/* There must be room for another. NULL if it cannot be read. */
static const char *block_at(struct pk_prefetched_memory *prefetched, uint64_t address)
{
    size_t slot = pk_map_get(&prefetched->slots, address);
    if (!slot) {
        if (!read_direct(prefetched, address, prefetched->bytes[prefetched->count], BLOCK_BYTES))
            return NULL;
        prefetched->blocks[prefetched->count] =
            (struct iovec){(void *)(uintptr_t)address, BLOCK_BYTES};
        slot = ++prefetched->count;
        pk_map_put(&prefetched->slots, address, slot);
    }
    prefetched->used[slot - 1] = true;
    return prefetched->bytes[slot - 1];
}

static size_t read_blocks(void *context, uint64_t address, void *buffer, size_t size)
{
    struct pk_prefetched_memory *prefetched = context;
    if (size > BLOCK_BYTES || prefetched->count + 2 > MOST_BLOCKS)
        return read_direct(prefetched, address, buffer, size);
    size_t done = 0;
    while (done < size) {
        size_t within = (address + done) % BLOCK_BYTES;
        const char *block = block_at(prefetched, address + done - within);
        if (!block)
            break;
        size_t part = PK_MIN(size - done, BLOCK_BYTES - within);
        memcpy((char *)buffer + done, block + within, part);
        done += part;
    }
    return done;
}

struct pk_memory pk_prefetched_memory_begin(struct pk_prefetched_memory *prefetched, int32_t pid,
                                            int32_t tid, size_t budget)
{
    size_t wanted = 0;
    for (size_t i = 0; pid == prefetched->pid && i < prefetched->count; i++)
        if (prefetched->used[i])
            prefetched->blocks[wanted++] = prefetched->blocks[i];
    struct iovec local = {prefetched->bytes, wanted * BLOCK_BYTES};
    ssize_t got = wanted ? process_vm_readv(tid, &local, 1, prefetched->blocks, wanted, 0) : 0;
    prefetched->pid = pid;
    prefetched->direct = pk_memory_of_process(tid, 0);
    prefetched->count = got > 0 ? (size_t)got / BLOCK_BYTES : 0;
    memset(prefetched->used, 0, sizeof prefetched->used);
    pk_map_clear(&prefetched->slots);
    for (size_t i = 0; i < prefetched->count; i++)
        pk_map_put(&prefetched->slots, (uintptr_t)prefetched->blocks[i].iov_base, i + 1);
    return (struct pk_memory){read_blocks, prefetched, budget};
}
