#include "readers/process/memory.h"

#include <assert.h>
#include <string.h>
#include <sys/uio.h>

#include "format/support/memory.h"

enum {
    COST_OF_A_READ = 256
};

static size_t read_process(void *context, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv((pid_t)(intptr_t)context, &local, 1, &remote, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

struct pk_memory pk_memory_of_process(int32_t tid, size_t budget)
{
    return (struct pk_memory){read_process, (void *)(intptr_t)tid, budget};
}

size_t pk_memory_read_some(struct pk_memory *memory, uint64_t address, void *buffer, size_t size)
{
    size_t cost = PK_MAX(size, (size_t)COST_OF_A_READ);
    bool affordable = cost <= memory->budget;
    memory->budget -= affordable ? cost : PK_MIN(memory->budget, (size_t)COST_OF_A_READ);
    return affordable && address && size ? memory->source(memory->context, address, buffer, size)
                                         : 0;
}

bool pk_memory_read(struct pk_memory *memory, uint64_t address, void *buffer, size_t size)
{
    if (pk_memory_read_some(memory, address, buffer, size) == size)
        return true;
    memset(buffer, 0, size);
    return false;
}

uint64_t pk_memory_u64(struct pk_memory *memory, uint64_t address)
{
    uint64_t value;
    pk_memory_read(memory, address, &value, sizeof value);
    return value;
}

uint32_t pk_memory_u32(struct pk_memory *memory, uint64_t address)
{
    uint32_t value;
    pk_memory_read(memory, address, &value, sizeof value);
    return value;
}

bool pk_memory_text(struct pk_memory *memory, uint64_t address, char *buffer, size_t size)
{
    assert(size);
    if (memchr(buffer, '\0', pk_memory_read_some(memory, address, buffer, size)))
        return true;
    *buffer = '\0';
    return false;
}
