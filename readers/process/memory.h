/* Reads the memory of another process. What comes back is untrusted, and may be changing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads up to `size` bytes, and returns how many were there before the first that was not. */
typedef size_t pk_memory_source(void *context, uint64_t address, void *buffer, size_t size);

struct pk_memory {
    pk_memory_source *source;
    void *context;
    size_t budget; /* bytes that may still be read; every read costs some, so every loop ends */
};

/* Of a process on this machine, which is never written to. Any of its live threads' ids will do. */
struct pk_memory pk_memory_of_process(int32_t tid, size_t budget);

/* Returns how many bytes were read. */
size_t pk_memory_read_some(struct pk_memory *memory, uint64_t address, void *buffer, size_t size);

/* All of the bytes, or false with the buffer zeroed. */
bool pk_memory_read(struct pk_memory *memory, uint64_t address, void *buffer, size_t size);

/* Each is 0 when it cannot be read. */
uint64_t pk_memory_u64(struct pk_memory *memory, uint64_t address);
uint32_t pk_memory_u32(struct pk_memory *memory, uint64_t address);

/* A string that ends in a NUL within `size` bytes, or false with the buffer empty. */
bool pk_memory_text(struct pk_memory *memory, uint64_t address, char *buffer, size_t size);
