#include "readers/jit/code_history.h"

enum {
    GRANULE_BITS = 12,
    LARGE_GRANULE_BITS = 22,
    MAX_FUNCTION_BYTES = 1 << 28,
};

/* A function, in the list of one of the granules that it touches. */
struct entry {
    const struct pk_code_version *version;
    size_t order; /* rises as functions are added */
    const struct entry *older;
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

struct pk_code_version *pk_code_history_add(struct pk_code_history *history, uint64_t start,
                                            uint64_t size, struct pk_bytes name, uint64_t time_ns)
{
    if (!size || size > MAX_FUNCTION_BYTES || start + size < start || !name.size)
        return NULL;
    struct pk_code_version *version = pk_arena_alloc(&history->arena, sizeof *version);
    *version = (struct pk_code_version){
        {start, (uint32_t)size, .name = pk_arena_copy(&history->arena, name.data, name.size)},
        .time_ns = time_ns};
    /* Large functions have granules of their own, so that none is in more than 65 lists. */
    unsigned bits = size >> GRANULE_BITS < 64 ? GRANULE_BITS : LARGE_GRANULE_BITS;
    for (uint64_t granule = start >> bits; granule <= (start + size - 1) >> bits; granule++) {
        uint64_t key = granule_key(granule << bits, bits);
        struct entry *entry = pk_arena_alloc(&history->arena, sizeof *entry);
        *entry =
            (struct entry){version, history->arena.used, pk_map_get_pointer(&history->newest, key)};
        pk_map_put_pointer(&history->newest, key, entry);
    }
    return version;
}

const struct pk_code_version *pk_code_history_version(const struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns)
{
    static const struct pk_code_version none;
    const struct entry *small =
        pk_map_get_pointer(&history->newest, granule_key(address, GRANULE_BITS));
    const struct entry *large =
        pk_map_get_pointer(&history->newest, granule_key(address, LARGE_GRANULE_BITS));
    const struct pk_code_version *found = &none;
    while (small || large) {
        const struct entry **newer =
            !large || (small && small->order > large->order) ? &small : &large;
        const struct pk_code_version *version = (*newer)->version;
        *newer = (*newer)->older;
        if (address - version->function.start >= version->function.size)
            continue;
        found = version;
        if (version->time_ns <= time_ns)
            break;
    }
    return found;
}

const struct pk_source_link *pk_code_version_source(const struct pk_code_version *version,
                                                    uint64_t address)
{
    size_t rank = version->line_count;
    while (rank && version->lines[rank - 1].offset > address - version->function.start)
        rank--;
    return rank ? &version->lines[rank - 1].source : NULL;
}
