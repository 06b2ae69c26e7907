#include "readers/jit/code_history.h"

#include <assert.h>

#include "format/command/output.h"

enum {
    GRANULE_BITS = 12,
    LARGE_GRANULE_BITS = 22,
    MAX_FUNCTION_BYTES = 1 << 28,
    MOST_NAMES_LISTED = 3,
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
    pk_map_deinit(&history->choices);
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
    history->has_rules |= pk_is_python_trampoline(&version->function);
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

/* Goes through the functions that have held an address, newest first. */
struct walk {
    uint64_t address;
    const struct entry *small, *large;
};

static struct walk begin_walk(const struct pk_code_history *history, uint64_t address)
{
    return (struct walk){
        address, pk_map_get_pointer(&history->newest, granule_key(address, GRANULE_BITS)),
        pk_map_get_pointer(&history->newest, granule_key(address, LARGE_GRANULE_BITS))};
}

/* NULL after the oldest. */
static inline const struct pk_code_version *next_older(struct walk *walk)
{
    while (walk->small || walk->large) {
        const struct entry **newer = walk->large ? &walk->large : &walk->small;
        if (walk->small && walk->small->order > (*newer)->order)
            newer = &walk->small;
        assert(*newer);
        const struct pk_code_version *version = (*newer)->version;
        *newer = (*newer)->older;
        if (walk->address - version->function.start < version->function.size)
            return version;
    }
    return NULL;
}

static const struct pk_code_version *find_version(struct walk walk, uint64_t time_ns,
                                                  uint64_t *until_ns)
{
    static const struct pk_code_version none;
    const struct pk_code_version *found = &none;
    for (const struct pk_code_version *version; (version = next_older(&walk));) {
        if (found != &none)
            *until_ns = PK_MIN(*until_ns, found->time_ns);
        found = version;
        if (version->time_ns <= time_ns)
            break;
    }
    return found;
}

const struct pk_code_version *pk_code_history_version(const struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns)
{
    return find_version(begin_walk(history, address), time_ns, &(uint64_t){0});
}

/* The functions at an address that have one time. */
struct candidates {
    const char *names[MOST_NAMES_LISTED]; /* distinct, newest first */
    size_t name_count;
    bool has_more;
    uint64_t start, end; /* what all of them hold */
};

static void add_candidate(struct candidates *candidates, const struct pk_function *function)
{
    candidates->start = PK_MAX(candidates->start, function->start);
    candidates->end = PK_MIN(candidates->end, function->start + function->size);
    for (size_t i = 0; i < candidates->name_count; i++)
        if (!strcmp(candidates->names[i], function->name))
            return;
    if (candidates->name_count < MOST_NAMES_LISTED)
        candidates->names[candidates->name_count++] = function->name;
    else
        candidates->has_more = true;
}

static const struct pk_code_version *choice_of(struct pk_code_history *history,
                                               const struct candidates *candidates)
{
    uint64_t key =
        pk_hash_u64(pk_hash_u64(candidates->start) + candidates->end) + candidates->has_more;
    for (size_t i = 0; i < candidates->name_count; i++)
        key = pk_hash_u64(key) + (uintptr_t)candidates->names[i];
    struct pk_code_version *choice = pk_map_get_pointer(&history->choices, key);
    if (choice)
        return choice;
    PK_CLEANUP(pk_output_deinit) struct pk_output name = PK_OUTPUT_IN_MEMORY;
    for (size_t i = 0; i < candidates->name_count; i++)
        pk_output_printf(&name, "%s%s", i ? " | " : "[one of] ", candidates->names[i]);
    pk_output_text(&name, candidates->has_more ? " | ..." : "");
    choice = pk_arena_alloc(&history->arena, sizeof *choice);
    *choice = (struct pk_code_version){
        .function = {candidates->start, (uint32_t)(candidates->end - candidates->start),
                     .name = pk_arena_strdup(&history->arena, pk_output_string(&name))}};
    pk_map_put_pointer(&history->choices, key, choice);
    return choice;
}

const struct pk_code_version *pk_code_history_certain(struct pk_code_history *history,
                                                      uint64_t address, uint64_t time_ns,
                                                      uint64_t *until_ns)
{
    struct walk walk = begin_walk(history, address);
    const struct pk_code_version *found = find_version(walk, time_ns, until_ns);
    if (!found->function.size || (found->time_ns && found->time_ns <= time_ns))
        return found;
    struct candidates candidates = {.end = UINT64_MAX};
    for (const struct pk_code_version *version;
         !candidates.has_more && (version = next_older(&walk));)
        if (version->time_ns == found->time_ns)
            add_candidate(&candidates, &version->function);
    return candidates.name_count > 1 ? choice_of(history, &candidates) : found;
}

const struct pk_source_link *pk_code_version_source(const struct pk_code_version *version,
                                                    uint64_t address)
{
    size_t rank = version->line_count;
    while (rank && version->lines[rank - 1].offset > address - version->function.start)
        rank--;
    return rank ? &version->lines[rank - 1].source : NULL;
}
