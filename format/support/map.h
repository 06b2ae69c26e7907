/* A hash table from 64-bit keys to nonzero 64-bit values. A zeroed map is empty. */
#pragma once

#include "format/support/memory.h"

/* To visit every entry, walk `slots[0..capacity)` and pass over values of 0. */
struct pk_map {
    struct pk_map_slot {
        uint64_t key, value;
    } * slots;
    size_t count, capacity;
};

static inline uint64_t pk_hash_u64(uint64_t key)
{
    __uint128_t product = (__uint128_t)(key ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t pk_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The slot that holds `key`, or the free one where it belongs. The map must have slots. */
static inline struct pk_map_slot *pk_map_find(const struct pk_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = pk_hash_u64(key) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

/* 0 when absent. */
static inline uint64_t pk_map_get(const struct pk_map *map, uint64_t key)
{
    return map->count ? pk_map_find(map, key)->value : 0;
}

static inline void *pk_map_get_pointer(const struct pk_map *map, uint64_t key)
{
    return (void *)(uintptr_t)pk_map_get(map, key);
}

/* Zeroed slots for a hash table, or NULL. */
void *pk_try_alloc_slots(size_t count, size_t size);

bool pk_map_try_put(struct pk_map *map, uint64_t key, uint64_t value);

static inline void pk_map_put(struct pk_map *map, uint64_t key, uint64_t value)
{
    pk_must(pk_map_try_put(map, key, value));
}

static inline void pk_map_put_pointer(struct pk_map *map, uint64_t key, const void *pointer)
{
    pk_map_put(map, key, (uintptr_t)pointer);
}

void pk_map_remove(struct pk_map *map, uint64_t key);
void pk_map_clear(struct pk_map *map);
void pk_map_deinit(struct pk_map *map);
