/*
 * The control flow that branch records show. Between two taken branches, each instruction ran once
 * and each conditional branch fell through. So the records also count what they do not list.
 */
#pragma once

#include <math.h>

#include "reporters/model/blocks/sites.h"

/* A path is rare, and may be an error of the hardware, if another is this many times as common. */
#define PK_RARE 10U

/* Code that ran straight through, from a branch's target to the next taken branch. */
struct pk_flow_range {
    uint64_t start, end; /* offsets of instructions */
    uint64_t source;     /* of the branch that led here; PK_NO_OFFSET in another function */
    uint32_t function;
    uint32_t block; /* the index of the block that it is part of, until blocks are ranked */
};

struct pk_loop {
    uint64_t iterations; /* executions of its header; 0 for no loop */
    uint64_t entries;
};

/* The mean for an entry. Unknown if none was recorded. */
static inline double pk_loop_trips(struct pk_loop loop)
{
    return loop.entries ? (double)loop.iterations / (double)loop.entries : NAN;
}

/* Code that no range starts or ends inside of. It lasts until the next stretch. */
struct pk_stretch {
    struct pk_code_place place;
    uint64_t executions;
    uint64_t arrivals, departures; /* the ranges that start and end with it */
    bool is_named;                 /* else its "function" is all the unnamed code of an object */

    /* Of the branch that ends it. */
    enum pk_instruction_kind kind; /* PK_INSTRUCTION_PLAIN when unknown */
    uint64_t target;               /* an offset in the function that it was seen to go to */
    bool has_target, has_other_targets;
    uint64_t repeats;    /* times that it was also the branch before */
    struct pk_loop loop; /* that it closes, by going to `loop_target` */
    uint64_t loop_target;
};

/* Zeroed, it is empty. */
struct pk_flow {
    struct pk_rows ranges;               /* struct pk_flow_range */
    pk_u64_vec counts;                   /* by range, from 1 */
    bool misses_none;                    /* as software records do */
    struct pk_map unnamed;               /* such functions */
    PK_VEC(struct pk_stretch) stretches; /* in order of place, once finished */
};

void pk_flow_deinit(struct pk_flow *flow);

void pk_flow_add(struct pk_flow *flow, struct pk_flow_range range, uint64_t count, bool is_named);

/* Cuts the ranges into stretches. `sites` are sorted. */
void pk_flow_finish(struct pk_flow *flow, const struct pk_branch_sites *sites);

static inline struct pk_flow_range pk_flow_range(const struct pk_flow *flow, size_t id)
{
    return ((const struct pk_flow_range *)flow->ranges.items)[id];
}

/* The stretch that holds an offset of a function, or NULL. */
struct pk_stretch *pk_flow_find(const struct pk_flow *flow, uint32_t function, uint64_t offset);

/* What the records say of one instruction. */
struct pk_insn_flow {
    uint64_t executions, taken;
    bool is_conditional;
    struct pk_loop loop;
    uint64_t loop_target;
};

struct pk_insn_flow pk_flow_at(const struct pk_flow *flow, const struct pk_branch_sites *sites,
                               uint32_t function, uint64_t offset);
