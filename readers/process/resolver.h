/* Turns the addresses of a space into stacks and jumps of the writer's dictionary. */
#pragma once

#include "format/support/intern.h"
#include "readers/process/callchain.h"
#include "readers/process/space.h"

struct pk_stack_step {
    struct pk_callchain_link link;
    uint32_t stack;
};

/* A thread's last stack, root first. Its next one mostly begins the same. Zeroed, it is empty. */
struct pk_last_stack {
    PK_VEC(struct pk_stack_step) steps;
    uint64_t made_for; /* the resolver's epoch, and the count of the space's changes */
    uint32_t root;     /* the stack before the first step */
};

/* An address, as far as its space has a say in what it means. It lasts for the segment. */
struct pk_resolved_ip {
    struct pk_mapped_ip ip;
    const struct pk_known_frames *frames;
};

struct pk_resolver {
    struct pk_writer *writer;
    struct pk_namer *namer;
    bool wide; /* the recorded machine's addresses have 64 bits */
    struct pk_space kernel;
    struct pk_mapping unmapped[2]; /* for user and kernel addresses that none holds */

    uint32_t epoch; /* changes when what is remembered lapses */

    /* The segment's placements: their instances by row, and how many each object has. */
    struct pk_rows placed;
    pk_u32_vec instances;
    struct pk_map instance_counts;
};

void pk_resolver_init(struct pk_resolver *resolver, struct pk_writer *writer,
                      struct pk_namer *namer, uint16_t machine);
void pk_resolver_deinit(struct pk_resolver *resolver);

/* Call when the writer's ids have lapsed. */
void pk_resolver_new_segment(struct pk_resolver *resolver);

/* Call when kernel addresses change their meaning, which they do in every space. */
void pk_resolver_kernel_changed(struct pk_resolver *resolver);

/*
 * The stack of one address, in two steps. The first begins to fetch what the second needs, which
 * hides a cache miss if other work comes between them.
 */
void pk_resolver_locate(struct pk_resolver *resolver, struct pk_space *space,
                        struct pk_callchain_link leaf, struct pk_resolved_ip *resolved_ip);
uint32_t pk_resolver_lone_stack(struct pk_resolver *resolver,
                                const struct pk_resolved_ip *resolved_ip, uint64_t time_ns);

/* A truncated chain gets the root [truncated]. A last stack serves one space. */
uint32_t pk_resolver_stack(struct pk_resolver *resolver, struct pk_space *space,
                           struct pk_last_stack *last_stack, const struct pk_callchain *chain,
                           uint64_t time_ns);

uint32_t pk_resolver_jump(struct pk_resolver *resolver, struct pk_space *space, uint64_t from,
                          uint64_t to, uint64_t time_ns);
