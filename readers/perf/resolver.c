#include "readers/perf/resolver.h"

#include <elf.h>

enum {
    MEMO_COUNT = 1 << 14,
    /* A space's tag leaves room in its low bits for what is asked of an address. */
    TAG_STEP = 16,
    ASKED_JUMP = 15,
};

/* One remembered answer: an address under a caller gives a stack, two addresses a jump. */
struct pk_perf_memo {
    uint64_t tag, address, other;
    uint32_t id;
};

/* One question to the resolver. */
struct query {
    struct pk_perf_resolver *resolver;
    struct pk_perf_space *space;
    uint64_t time_ns;
    bool names_vary; /* the answer may be another at another time */
};

void pk_perf_resolver_init(struct pk_perf_resolver *resolver, struct pk_writer *writer,
                           struct pk_namer *namer, uint16_t machine)
{
    *resolver = (struct pk_perf_resolver){
        .writer = writer,
        .namer = namer,
        .wide = machine == EM_X86_64 || machine == EM_AARCH64 || machine == EM_PPC64,
        .memos = pk_alloc(MEMO_COUNT, sizeof *resolver->memos),
        .next_tag = TAG_STEP,
        .oldest_tag = TAG_STEP,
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
    resolver->oldest_tag = resolver->next_tag;
}

void pk_perf_resolver_new_segment(struct pk_perf_resolver *resolver)
{
    pk_perf_resolver_kernel_changed(resolver);
    pk_rows_clear(&resolver->placed);
    pk_map_clear(&resolver->instance_counts);
    resolver->instances.count = 0;
}

static struct query begin_query(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                                uint64_t time_ns)
{
    if (space->tag < resolver->oldest_tag) {
        space->tag = resolver->next_tag;
        resolver->next_tag += TAG_STEP;
    }
    return (struct query){resolver, space, time_ns, false};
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

static void place(const struct query *query, struct pk_perf_mapping *mapping)
{
    struct pk_perf_resolver *resolver = query->resolver;
    uint32_t object = pk_namer_object(resolver->namer, mapping->binary, 0);
    struct pk_placement placement = {mapping->bias, query->space->number, object};
    mapping->instance = instance_of(resolver, mapping->binary, placement);
    mapping->names_vary =
        pk_writer_dictionary(resolver->writer)->objects[object].kind == PK_OBJECT_JIT;
    mapping->placed_tag = query->space->tag;
}

static uint32_t frame_of(struct query *query, struct pk_perf_link link)
{
    struct pk_perf_resolver *resolver = query->resolver;
    bool kernel = link.side == PK_SIDE_KERNEL;
    struct pk_perf_mapping *mapping =
        link.side == PK_SIDE_OTHER
            ? NULL
            : pk_perf_space_find(kernel ? &resolver->kernel : query->space, link.address);
    struct pk_site site = {.offset = link.address, .role = link.role};
    if (mapping) {
        if (mapping->placed_tag != query->space->tag)
            place(query, mapping);
        site.binary = mapping->binary;
        site.offset -= mapping->bias;
        site.instance = mapping->instance;
        query->names_vary |= mapping->names_vary;
    } else {
        site.binary = pk_namer_unmapped(resolver->namer, kernel);
    }
    return pk_namer_frame(resolver->namer, &site, query->time_ns);
}

/* The slot for `key`. Its id is 0 unless it held the answer. */
static inline struct pk_perf_memo *recall(const struct query *query, struct pk_perf_memo key)
{
    uint64_t hash = pk_hash_u64(key.address + (key.other << 24) + (key.tag << 44));
    struct pk_perf_memo *memo = &query->resolver->memos[hash % MEMO_COUNT];
    if (memo->address != key.address || memo->other != key.other || memo->tag != key.tag)
        *memo = key;
    return memo;
}

static uint32_t remember(struct query *query, struct pk_perf_memo *memo, uint32_t id)
{
    memo->id = query->names_vary ? 0 : id;
    query->names_vary = false;
    return id;
}

uint32_t pk_perf_resolver_stack(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                                const struct pk_perf_chain *chain, uint64_t time_ns)
{
    struct pk_writer *writer = resolver->writer;
    struct query query = begin_query(resolver, space, time_ns);
    uint32_t stack = 0;
    if (chain->truncated)
        stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_TRUNCATED), 0);
    for (size_t i = chain->links.count; i--;) {
        struct pk_perf_link link = chain->links.items[i];
        uint64_t tag = space->tag | link.side << 2 | link.role;
        struct pk_perf_memo *memo =
            recall(&query, (struct pk_perf_memo){tag, link.address, stack, 0});
        stack = memo->id ? memo->id
                         : remember(&query, memo,
                                    pk_writer_stack(writer, frame_of(&query, link), stack));
    }
    return stack;
}

/* A branch does not say whose its addresses are. */
static uint32_t branch_frame(struct query *query, uint64_t address)
{
    bool kernel = !pk_perf_space_find(query->space, address) &&
                  (query->resolver->wide ? address >> 63 : address);
    return frame_of(query, (struct pk_perf_link){address, kernel ? PK_SIDE_KERNEL : PK_SIDE_USER,
                                                 PK_ROLE_BRANCH});
}

uint32_t pk_perf_resolver_jump(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                               uint64_t from, uint64_t to, uint64_t time_ns)
{
    struct query query = begin_query(resolver, space, time_ns);
    struct pk_perf_memo *memo =
        recall(&query, (struct pk_perf_memo){space->tag | ASKED_JUMP, from, to, 0});
    if (memo->id)
        return memo->id;
    uint32_t from_frame = branch_frame(&query, from);
    uint32_t to_frame = branch_frame(&query, to);
    return remember(&query, memo, pk_writer_jump(resolver->writer, from_frame, to_frame));
}
