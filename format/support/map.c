#include "format/support/map.h"

#include <assert.h>
#include <string.h>

/*
 * A probe reads before it writes. On a fresh page from calloc() that would fault twice, and the
 * second fault interrupts every other thread. The compiler makes calloc() of a plain memset().
 */
void *pk_try_alloc_slots(size_t count, size_t size)
{
    void *slots = reallocarray(NULL, count, size);
    if (slots)
        pk_zero(slots, count * size);
    return slots;
}

static bool grow(struct pk_map *map)
{
    struct pk_map grown = {.count = map->count, .capacity = PK_MAX(map->capacity * 2, 16U)};
    grown.slots = pk_try_alloc_slots(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *pk_map_find(&grown, map->slots[i].key) = map->slots[i];
    assert(grown.count < grown.capacity && !(grown.capacity & (grown.capacity - 1)));
    free(map->slots);
    *map = grown;
    return true;
}

bool pk_map_try_put(struct pk_map *map, uint64_t key, uint64_t value)
{
    assert(value);
    if (map->count * 8 >= map->capacity * 5 && !grow(map))
        return false;
    struct pk_map_slot *slot = pk_map_find(map, key);
    map->count += !slot->value;
    *slot = (struct pk_map_slot){key, value};
    return true;
}

void pk_map_remove(struct pk_map *map, uint64_t key)
{
    if (!pk_map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(pk_map_find(map, key) - map->slots);
    /* Pull back each later entry whose probe sequence passes the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t home = pk_hash_u64(map->slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    assert(map->count);
    map->slots[hole].value = 0;
    map->count--;
}

void pk_map_clear(struct pk_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void pk_map_deinit(struct pk_map *map)
{
    free(map->slots);
    *map = (struct pk_map){0};
}
