#include "readers/elf/code_history.h"

enum {
    GRANULE_BITS = 12,
    LARGE_GRANULE_BITS = 22,
    MAX_FUNCTION_BYTES = 1 << 28,
};

/* A function, in the list of one of the granules that it touches. */
struct version {
    struct pk_function function;
    uint64_t time_ns;
    size_t order; /* rises as functions are added */
    const struct version *older;
};

void pk_code_history_deinit(struct pk_code_history *history)
{
    pk_map_deinit(&history->newest);
    pk_arena_deinit(&history->arena);
}

static uint64_t granule_key(uint64_t address, unsigned bits)
{
    return address >> bits << bits | bits;
}

void pk_code_history_add(struct pk_code_history *history, uint64_t start, uint64_t size,
                         struct pk_bytes name, uint64_t time_ns)
{
    if (!size || size > MAX_FUNCTION_BYTES || start + size < start || !name.size)
        return;
    struct pk_function function = {start, (uint32_t)size,
                                   .name = pk_arena_copy(&history->arena, name.data, name.size)};
    /* Large functions have granules of their own, so that none is in more than 65 lists. */
    unsigned bits = size >> GRANULE_BITS < 64 ? GRANULE_BITS : LARGE_GRANULE_BITS;
    for (uint64_t granule = start >> bits; granule <= (start + size - 1) >> bits; granule++) {
        uint64_t key = granule_key(granule << bits, bits);
        struct version *version = pk_arena_alloc(&history->arena, sizeof *version);
        *version = (struct version){function, time_ns, history->arena.used,
                                    pk_map_get_pointer(&history->newest, key)};
        pk_map_put_pointer(&history->newest, key, version);
    }
}

struct pk_function pk_code_history_find(const struct pk_code_history *history, uint64_t address,
                                        uint64_t time_ns)
{
    const struct version *small =
        pk_map_get_pointer(&history->newest, granule_key(address, GRANULE_BITS));
    const struct version *large =
        pk_map_get_pointer(&history->newest, granule_key(address, LARGE_GRANULE_BITS));
    struct pk_function found = {0};
    while (small || large) {
        const struct version **newer =
            !large || (small && small->order > large->order) ? &small : &large;
        const struct version *version = *newer;
        *newer = version->older;
        if (address - version->function.start >= version->function.size)
            continue;
        found = version->function;
        if (version->time_ns <= time_ns)
            break;
    }
    return found;
}
