#include "readers/process/prefetched_memory.h"

#include <string.h>
#include <sys/uio.h>

#include "format/support/map.h"

enum {
    BLOCK_BYTES = 512, /* divides a page, so a block is there whole or not at all */
    MOST_BLOCKS = 512,
    LONGEST_READ_BLOCKS = 2, /* a longer one is not prefetched */
};

struct pk_prefetched_memory {
    int32_t pid;
    struct pk_memory direct;
    struct pk_map slots; /* by a block's address, its index plus 1 */
    size_t count;
    uint64_t blocks[MOST_BLOCKS]; /* their addresses */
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
        prefetched->blocks[prefetched->count] = address;
        slot = ++prefetched->count;
        pk_map_put(&prefetched->slots, address, slot);
    }
    prefetched->used[slot - 1] = true;
    return prefetched->bytes[slot - 1];
}

static size_t read_blocks(void *context, uint64_t address, void *buffer, size_t size)
{
    struct pk_prefetched_memory *prefetched = context;
    if (size > (size_t)LONGEST_READ_BLOCKS * BLOCK_BYTES ||
        prefetched->count + LONGEST_READ_BLOCKS >= MOST_BLOCKS)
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

static int by_address(const void *left, const void *right)
{
    return PK_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The kernel looks up and pins the pages of each range anew, so neighbours are joined. */
static ssize_t fetch(struct pk_prefetched_memory *prefetched, int32_t tid, size_t count)
{
    uint64_t *blocks = prefetched->blocks;
    struct iovec ranges[MOST_BLOCKS];
    size_t range_count = 0;
    qsort(blocks, count, sizeof *blocks, by_address);
    for (size_t i = 0; i < count; i++)
        if (i && blocks[i] == blocks[i - 1] + BLOCK_BYTES)
            ranges[range_count - 1].iov_len += BLOCK_BYTES;
        else
            ranges[range_count++] = (struct iovec){(void *)(uintptr_t)blocks[i], BLOCK_BYTES};
    return process_vm_readv(tid, &(struct iovec){prefetched->bytes, count * BLOCK_BYTES}, 1, ranges,
                            range_count, 0);
}

struct pk_memory pk_prefetched_memory_begin(struct pk_prefetched_memory *prefetched, int32_t pid,
                                            int32_t tid, size_t budget)
{
    size_t wanted = 0;
    for (size_t i = 0; pid == prefetched->pid && i < prefetched->count; i++)
        if (prefetched->used[i])
            prefetched->blocks[wanted++] = prefetched->blocks[i];
    ssize_t got = wanted ? fetch(prefetched, tid, wanted) : 0;
    prefetched->pid = pid;
    prefetched->direct = pk_memory_of_process(tid, 0);
    prefetched->count = got > 0 ? (size_t)got / BLOCK_BYTES : 0;
    memset(prefetched->used, 0, sizeof prefetched->used);
    pk_map_clear(&prefetched->slots);
    for (size_t i = 0; i < prefetched->count; i++)
        pk_map_put(&prefetched->slots, prefetched->blocks[i], i + 1);
    return (struct pk_memory){read_blocks, prefetched, budget};
}
