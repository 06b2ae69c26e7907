/* Turns the addresses of a space into stacks and jumps of the writer's dictionary. */
#pragma once

#include "format/support/intern.h"
#include "readers/perf/chain.h"

struct pk_perf_resolver {
    struct pk_writer *writer;
    struct pk_namer *namer;
    bool wide; /* the recorded machine's addresses have 64 bits */
    struct pk_perf_space kernel;
    struct pk_perf_mapping unmapped[2]; /* for user and kernel addresses that none holds */

    uint32_t epoch; /* changes when what is remembered lapses */
    struct pk_perf_memo *memos;
    size_t memo_count, memo_misses;

    /* The segment's placements: their instances by row, and how many each object has. */
    struct pk_rows placed;
    pk_u32_vec instances;
    struct pk_map instance_counts;
};

void pk_perf_resolver_init(struct pk_perf_resolver *resolver, struct pk_writer *writer,
                           struct pk_namer *namer, uint16_t machine);
void pk_perf_resolver_deinit(struct pk_perf_resolver *resolver);

/* Call when the writer's ids have lapsed. */
void pk_perf_resolver_new_segment(struct pk_perf_resolver *resolver);

/* Call when kernel addresses change their meaning, which they do in every space. */
void pk_perf_resolver_kernel_changed(struct pk_perf_resolver *resolver);

/* A hint that a stack of this one address will be asked for soon. It hides a cache miss. */
void pk_perf_resolver_expect(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                             uint64_t address);

/* A truncated chain gets the root [truncated]. */
uint32_t pk_perf_resolver_stack(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                                const struct pk_perf_chain *chain, uint64_t time_ns);

uint32_t pk_perf_resolver_jump(struct pk_perf_resolver *resolver, struct pk_perf_space *space,
                               uint64_t from, uint64_t to, uint64_t time_ns);
