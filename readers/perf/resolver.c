#include "readers/perf/resolver.h"

#include <elf.h>

#include "format/support/hash.h"

enum {
    FEWEST_MEMOS = 1 << 10,
    MOST_MEMOS = 1 << 18,
};

#define JUMP UINT32_MAX /* in place of a caller */

/*
 * One remembered answer: a place under a caller gives a stack, two places give a jump. A place's
 * key is its offset plus a hash of its binary, so every process that runs a file shares them.
 */
struct pk_perf_memo {
    uint64_t key;
    uint32_t caller, id;
};

void pk_perf_resolver_init(struct pk_perf_resolver *resolver, struct pk_writer *writer,
                           struct pk_namer *namer, uint16_t machine)
{
    *resolver = (struct pk_perf_resolver){
        .writer = writer,
        .namer = namer,
        .wide = machine == EM_X86_64 || machine == EM_AARCH64 || machine == EM_PPC64,
        .unmapped = {{.binary = pk_namer_unmapped(namer, false)},
                     {.binary = pk_namer_unmapped(namer, true)}},
        .epoch = 1,
        .memos = pk_alloc(FEWEST_MEMOS, sizeof *resolver->memos),
        .memo_count = FEWEST_MEMOS,
    };
}

void pk_perf_resolver_deinit(struct pk_perf_resolver *resolver)
{
    pk_perf_space_deinit(&resolver->kernel);
    pk_rows_deinit(&resolver->placed);
    pk_vec_free(&resolver->instances);
    pk_map_deinit(&resolver->instance_counts);
    free(resolver->memos);
}

void pk_perf_resolver_kernel_changed(struct pk_perf_resolver *resolver)
{
    resolver->epoch++;
}

void pk_perf_resolver_new_segment(struct pk_perf_resolver *resolver)
{
    pk_perf_resolver_kernel_changed(resolver);
    pk_rows_clear(&resolver->placed);
    pk_map_clear(&resolver->instance_counts);
    resolver->instances.count = 0;
}

/* The instance that stands for this object at this bias in this space. Places it the first time. */
static uint32_t instance_of(struct pk_perf_resolver *resolver, struct pk_binary *binary,
                            struct pk_placement placement)
{
    uint32_t row = pk_rows_intern(&resolver->placed, &placement, sizeof placement);
    if (row < resolver->instances.count)
        return resolver->instances.items[row];
    uint64_t key = pk_pair(placement.space, placement.object);
    uint32_t instance = (uint32_t)pk_map_get(&resolver->instance_counts, key);
    pk_map_put(&resolver->instance_counts, key, instance + (uint64_t)1);
    pk_vec_extend(&resolver->instances, row + (size_t)1);
    resolver->instances.items[row] = instance;
    placement.object = pk_namer_object(resolver->namer, binary, instance);
    if (placement.bias)
        pk_writer_placement(resolver->writer, &placement);
    return instance;
}

static void place(struct pk_perf_resolver *resolver, struct pk_perf_mapping *mapping,
                  uint32_t space)
{
    uint32_t object = pk_namer_object(resolver->namer, mapping->binary, 0);
    mapping->instance =
        instance_of(resolver, mapping->binary, (struct pk_placement){mapping->bias, space, object});
    mapping->names_vary =
        pk_writer_dictionary(resolver->writer)->objects[object].kind == PK_OBJECT_JIT;
    mapping->placed_for = pk_pair(resolver->epoch, space);
    uint64_t identity[] = {(uintptr_t)mapping->binary, pk_pair(resolver->epoch, mapping->instance)};
    mapping->key_base = XXH3_64bits(identity, sizeof identity) - mapping->bias;
}

/* Offsets in the kernel, and outside all mappings, are addresses: the same in every space. */
static inline struct pk_perf_mapping *
mapping_of(struct pk_perf_resolver *resolver, struct pk_perf_space *space, struct pk_perf_link link)
{
    if (link.side != PK_SIDE_USER)
        space = &resolver->kernel;
    struct pk_perf_mapping *mapping =
        link.side == PK_SIDE_OTHER ? NULL : pk_perf_space_find(space, link.address);
    uint32_t number = mapping ? space->number : 0;
    if (!mapping)
        mapping = &resolver->unmapped[link.side == PK_SIDE_KERNEL];
    if (mapping->placed_for != pk_pair(resolver->epoch, number))
        place(resolver, mapping, number);
    return mapping;
}

static inline uint64_t key_of(const struct pk_perf_mapping *mapping, struct pk_perf_link link)
{
    return mapping->key_base + link.address + link.role * UINT64_C(0x9e3779b97f4a7c15);
}

static uint32_t frame_of(struct pk_perf_resolver *resolver, const struct pk_perf_mapping *mapping,
                         struct pk_perf_link link, uint64_t time_ns)
{
    struct pk_site site = {mapping->binary, link.address - mapping->bias, mapping->instance,
                           link.role};
    return pk_namer_frame(resolver->namer, &site, time_ns);
}

static inline struct pk_perf_memo *memo_for(const struct pk_perf_resolver *resolver, uint64_t key,
                                            uint32_t caller)
{
    return &resolver
                ->memos[pk_hash_u64(key + ((uint64_t)caller << 32)) & (resolver->memo_count - 1)];
}

/* 0 when it is not remembered. */
static inline uint32_t recall(const struct pk_perf_resolver *resolver, uint64_t key,
                              uint32_t caller)
{
    const struct pk_perf_memo *memo = memo_for(resolver, key, caller);
    return memo->key == key && memo->caller == caller ? memo->id : 0;
}

static void grow_memos(struct pk_perf_resolver *resolver)
{
    PK_AUTO_FREE struct pk_perf_memo *old = resolver->memos;
    size_t old_count = resolver->memo_count;
    resolver->memo_count *= 4;
    resolver->memos = pk_alloc(resolver->memo_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        *memo_for(resolver, old[i].key, old[i].caller) = old[i];
}

static void remember(struct pk_perf_resolver *resolver, struct pk_perf_memo memo)
{
    if (resolver->memo_count < MOST_MEMOS && ++resolver->memo_misses > resolver->memo_count / 2)
        grow_memos(resolver);
    *memo_for(resolver, memo.key, memo.caller) = memo;
}

void pk_perf_resolver_expect(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                             uint64_t address)
{
    const struct pk_perf_mapping *mapping =
        pk_perf_space_find(address >> 63 ? &resolver->kernel : space, address);
    struct pk_perf_link leaf = {.address = address, .role = PK_ROLE_LEAF};
    if (mapping)
        __builtin_prefetch(memo_for(resolver, key_of(mapping, leaf), 0));
}

uint32_t pk_perf_resolver_stack(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                                const struct pk_perf_chain *chain, uint64_t time_ns)
{
    struct pk_writer *writer = resolver->writer;
    uint32_t stack = 0;
    if (chain->truncated)
        stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_TRUNCATED), 0);
    for (size_t i = chain->links.count; i--;) {
        struct pk_perf_link link = chain->links.items[i];
        const struct pk_perf_mapping *mapping = mapping_of(resolver, space, link);
        uint64_t key = key_of(mapping, link);
        uint32_t caller = stack;
        if ((stack = recall(resolver, key, caller)))
            continue;
        stack = pk_writer_stack(writer, frame_of(resolver, mapping, link, time_ns), caller);
        if (!mapping->names_vary)
            remember(resolver, (struct pk_perf_memo){key, caller, stack});
    }
    return stack;
}

/* A branch does not say whose its addresses are. */
static inline struct pk_perf_link branch_end(const struct pk_perf_resolver *resolver,
                                             struct pk_perf_space *space, uint64_t address)
{
    bool kernel = (resolver->wide ? address >> 63 : address) && !pk_perf_space_find(space, address);
    return (struct pk_perf_link){address, kernel ? PK_SIDE_KERNEL : PK_SIDE_USER, PK_ROLE_BRANCH};
}

uint32_t pk_perf_resolver_jump(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                               uint64_t from, uint64_t to, uint64_t time_ns)
{
    struct pk_perf_link source = branch_end(resolver, space, from);
    struct pk_perf_link target = branch_end(resolver, space, to);
    const struct pk_perf_mapping *source_mapping = mapping_of(resolver, space, source);
    const struct pk_perf_mapping *target_mapping = mapping_of(resolver, space, target);
    uint64_t key = pk_hash_u64(key_of(source_mapping, source)) + key_of(target_mapping, target);
    uint32_t jump = recall(resolver, key, JUMP);
    if (jump)
        return jump;
    uint32_t from_frame = frame_of(resolver, source_mapping, source, time_ns);
    uint32_t to_frame = frame_of(resolver, target_mapping, target, time_ns);
    jump = pk_writer_jump(resolver->writer, from_frame, to_frame);
    if (!source_mapping->names_vary && !target_mapping->names_vary)
        remember(resolver, (struct pk_perf_memo){key, JUMP, jump});
    return jump;
}
