#include "readers/process/resolver.h"

#include <elf.h>

void pk_resolver_init(struct pk_resolver *resolver, struct pk_writer *writer,
                      struct pk_namer *namer, uint16_t machine)
{
    *resolver = (struct pk_resolver){
        .writer = writer,
        .namer = namer,
        .wide = machine == EM_X86_64 || machine == EM_AARCH64 || machine == EM_PPC64,
        .unmapped = {{.binary = pk_namer_unmapped(namer, false)},
                     {.binary = pk_namer_unmapped(namer, true)}},
        .epoch = 1,
    };
}

void pk_resolver_deinit(struct pk_resolver *resolver)
{
    pk_space_deinit(&resolver->kernel);
    pk_rows_deinit(&resolver->placed);
    pk_vec_free(&resolver->instances);
    pk_map_deinit(&resolver->instance_counts);
}

void pk_resolver_kernel_changed(struct pk_resolver *resolver)
{
    resolver->epoch++;
}

void pk_resolver_new_segment(struct pk_resolver *resolver)
{
    pk_resolver_kernel_changed(resolver);
    pk_rows_clear(&resolver->placed);
    pk_map_clear(&resolver->instance_counts);
    resolver->instances.count = 0;
}

/* The instance that stands for this object at this bias in this space. Places it the first time. */
static uint32_t instance_of(struct pk_resolver *resolver, struct pk_binary *binary,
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

static void where(struct pk_resolver *resolver, struct pk_mapping *mapping, uint32_t space)
{
    /* The kernel's space has no number and needs no placements, so its object can wait. */
    if (space) {
        uint32_t object = pk_namer_object(resolver->namer, mapping->binary, 0);
        struct pk_placement placement = {mapping->bias, space, object};
        mapping->instance = instance_of(resolver, mapping->binary, placement);
        mapping->names_vary =
            pk_writer_dictionary(resolver->writer)->objects[object].kind == PK_OBJECT_JIT;
    }
    mapping->frames = pk_namer_known_frames(resolver->namer, mapping->binary, mapping->instance);
    mapping->placed_for = pk_pair(resolver->epoch, space);
}

/* Offsets in the kernel, and outside all mappings, are addresses: the same in every space. */
static inline struct pk_mapping *mapping_of(struct pk_resolver *resolver, struct pk_space *space,
                                            struct pk_callchain_link link)
{
    if (link.side != PK_SIDE_USER)
        space = &resolver->kernel;
    struct pk_mapping *mapping =
        link.side == PK_SIDE_OTHER ? NULL : pk_space_find(space, link.address);
    uint32_t number = mapping ? space->number : 0;
    if (!mapping)
        mapping = &resolver->unmapped[link.side == PK_SIDE_KERNEL];
    if (mapping->placed_for != pk_pair(resolver->epoch, number))
        where(resolver, mapping, number);
    return mapping;
}

static inline void find_spot(const struct pk_mapping *mapping, struct pk_callchain_link link,
                             struct pk_resolved_ip *resolved_ip)
{
    resolved_ip->ip.binary = mapping->binary;
    resolved_ip->ip.offset = link.address - mapping->bias;
    resolved_ip->ip.instance = mapping->instance;
    resolved_ip->ip.role = link.role;
    resolved_ip->frames = mapping->frames;
}

static inline uint32_t frame_at(struct pk_resolver *resolver,
                                const struct pk_resolved_ip *resolved_ip, uint64_t time_ns)
{
    return pk_known_frame(resolved_ip->frames, pk_mapped_ip_inside(&resolved_ip->ip),
                          resolved_ip->ip.role == PK_ROLE_RETURN)
               ?: pk_namer_frame(resolver->namer, &resolved_ip->ip, time_ns);
}

void pk_resolver_locate(struct pk_resolver *resolver, struct pk_space *space,
                        struct pk_callchain_link leaf, struct pk_resolved_ip *resolved_ip)
{
    find_spot(mapping_of(resolver, space, leaf), leaf, resolved_ip);
    __builtin_prefetch(pk_known_frame_home(resolved_ip->frames, resolved_ip->ip.offset));
}

uint32_t pk_resolver_lone_stack(struct pk_resolver *resolver,
                                const struct pk_resolved_ip *resolved_ip, uint64_t time_ns)
{
    return pk_writer_stack(resolver->writer, frame_at(resolver, resolved_ip, time_ns), 0);
}

static inline bool same_link(const struct pk_callchain_link *a, const struct pk_callchain_link *b)
{
    return a->address == b->address && a->side == b->side && a->role == b->role;
}

/* Cuts the last stack back to the steps that the chain begins with too. */
static void retrace(struct pk_last_stack *last_stack, const struct pk_callchain *chain,
                    uint64_t made_for, uint32_t root)
{
    size_t count = chain->links.count;
    size_t most =
        last_stack->made_for == made_for && last_stack->root == root ? last_stack->steps.count : 0;
    size_t shared = 0;
    while (shared < PK_MIN(most, count) && same_link(&last_stack->steps.items[shared].link,
                                                     &chain->links.items[count - 1 - shared]))
        shared++;
    last_stack->steps.count = shared;
    last_stack->made_for = made_for;
    last_stack->root = root;
}

/* Clears `*lasts` if the link may mean another frame at another time. */
static inline uint32_t frame_of(struct pk_resolver *resolver, struct pk_space *space,
                                struct pk_callchain_link link, uint64_t time_ns, bool *lasts)
{
    if (link.side == PK_SIDE_RUNTIME)
        return pk_namer_runtime_frame(resolver->namer, (const void *)(uintptr_t)link.address);
    const struct pk_mapping *mapping = mapping_of(resolver, space, link);
    struct pk_resolved_ip resolved_ip;
    find_spot(mapping, link, &resolved_ip);
    *lasts &= !mapping->names_vary;
    return frame_at(resolver, &resolved_ip, time_ns);
}

uint32_t pk_resolver_stack(struct pk_resolver *resolver, struct pk_space *space,
                           struct pk_last_stack *last_stack, const struct pk_callchain *chain,
                           uint64_t time_ns)
{
    struct pk_writer *writer = resolver->writer;
    uint32_t stack = 0;
    if (chain->truncated)
        stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_TRUNCATED), 0);
    retrace(last_stack, chain, pk_pair(resolver->epoch, space->changes), stack);
    if (last_stack->steps.count)
        stack = last_stack->steps.items[last_stack->steps.count - 1].stack;
    pk_vec_reserve(&last_stack->steps, chain->links.count);
    bool lasts = true;
    for (size_t i = chain->links.count - last_stack->steps.count; i--;) {
        struct pk_callchain_link link = chain->links.items[i];
        stack = pk_writer_stack(writer, frame_of(resolver, space, link, time_ns, &lasts), stack);
        if (lasts)
            last_stack->steps.items[last_stack->steps.count++] =
                (struct pk_stack_step){link, stack};
    }
    return stack;
}

/* A branch does not say whose its addresses are. */
static inline uint32_t branch_end(struct pk_resolver *resolver, struct pk_space *space,
                                  uint64_t address, uint64_t time_ns)
{
    bool kernel = (resolver->wide ? address >> 63 : address) && !pk_space_find(space, address);
    struct pk_callchain_link link = {address, kernel ? PK_SIDE_KERNEL : PK_SIDE_USER,
                                     PK_ROLE_BRANCH};
    struct pk_resolved_ip resolved_ip;
    find_spot(mapping_of(resolver, space, link), link, &resolved_ip);
    return frame_at(resolver, &resolved_ip, time_ns);
}

uint32_t pk_resolver_jump(struct pk_resolver *resolver, struct pk_space *space, uint64_t from,
                          uint64_t to, uint64_t time_ns)
{
    uint32_t source = branch_end(resolver, space, from, time_ns);
    return pk_writer_jump(resolver->writer, source, branch_end(resolver, space, to, time_ns));
}
